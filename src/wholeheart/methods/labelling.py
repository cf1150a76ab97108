"""What every method returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from wholeheart.core.growing import grow
from wholeheart.core.regions import Region, likely_part
from wholeheart.core.structures import (
    ATRIA,
    HEART,
    LABELLED,
    VEINS,
    VENTRICLES,
    Label,
    is_any,
    renumber,
    structure_named,
)
from wholeheart.core.volume import Grid, Volume, bounding_box, most_likely, resample_labels
from wholeheart.core.walls import chambers_with_walls
from wholeheart.methods.inference.model import Description
from wholeheart.methods.prediction import Prediction
from wholeheart.methods.tidy import merge_veins
from wholeheart.results.corrections import with_veins_of
from wholeheart.results.hints import hint_of
from wholeheart.results.maps import Maps

_LEAST_WINNING_SCORE = 0.1


@dataclass(frozen=True)
class Labelling:
    """`labels`, `chambers` and `heart` are uint8 on the scan's grid, as their files hold them."""

    labels: Volume
    chambers: Volume
    heart: Volume
    # On the method's own grid, with the veins apart; None if it does not look for vessels.
    with_veins: Volume | None
    confidence: dict[str, float]  # The mean probability that the model gave each structure.
    has_contrast: bool
    extras: dict[str, Region] = field(default_factory=dict)  # The model's own structures.
    expected_dice: dict[str, float] = field(default_factory=dict)  # If the model has a fit for it.
    hints: dict[str, Volume] = field(default_factory=dict)

    @classmethod
    def of(cls, prediction: Prediction, grid: Grid, labels: Volume | None = None) -> "Labelling":
        """Bring `prediction` onto the scan's `grid`, but for `labels` if they are there already."""
        own, with_veins = prediction.image.grid, prediction.image.with_array(prediction.labels)
        scores = merge_veins(prediction.scores, with_veins, has_contrast=prediction.has_contrast)
        masks = {name: prediction.masks[name] for name in prediction.description.contoured}
        heart = prediction.masks[HEART.name]
        return cls(
            labels=labels or most_likely(scores, own, grid),
            chambers=_chambers(prediction, grid),
            heart=most_likely([1 - heart, heart], own, grid),
            with_veins=with_veins,
            confidence=confidence_of(scores, masks | {HEART.name: heart}),
            has_contrast=prediction.has_contrast,
            extras=_regions(masks, own, grid),
            hints={
                name: hint_of(Volume(prediction.masks[name], own))
                for name in prediction.description.hints
            },
        )

    def only_learnt(self, model: Description) -> "Labelling":
        """Clear whatever the later stages, or the stand-in for the whole heart, have added."""
        unlearnt, heart = model.unlearnt, self.heart
        nothing = heart.crop((slice(0, 0),) * 3).padded_to(heart.grid)
        return replace(
            self,
            labels=without(self.labels, unlearnt),
            heart=nothing if HEART.name in unlearnt else heart,
            confidence={name: c for name, c in self.confidence.items() if name not in unlearnt},
            expected_dice={n: d for n, d in self.expected_dice.items() if n not in unlearnt},
        )

    def maps(self) -> Maps:
        """With the veins told from their atria on the scan's grid."""
        apart = self.labels
        if self.with_veins is not None and is_any(self.with_veins.array, VEINS).any():
            own = self.with_veins.crop(bounding_box(is_any(self.with_veins.array, VEINS), margin=4))
            # Spread out, so that a vein keeps the rim that the finer grid gives it.
            spread = grow(
                own.array * is_any(own.array, ATRIA + VEINS), np.ones(own.grid.shape, bool), 2
            )
            near = self.labels.grid.crop(self.labels.grid.box_around(own.grid.corners))
            veins = resample_labels(own.with_array(spread * is_any(spread, VEINS)), near)
            apart = with_veins_of(self.labels, veins)
        return Maps(self.labels, apart, self.chambers, self.heart)


def without(labels: Volume, names: Collection[str]) -> Volume:
    cleared: dict = {label: 0 for label in Label if label.name in names}
    if not cleared:
        return labels
    return labels.part.with_array(renumber(labels.part.array, cleared)).padded_to(labels.grid)


def _regions(masks: dict[str, np.ndarray], own: Grid, grid: Grid) -> dict[str, Region]:
    regions = {}
    for name, score in masks.items():
        if region := Region.of(structure_named(name), likely_part(Volume(score, own), grid), grid):
            regions[region.structure.name] = region
    return regions


def _chambers(prediction: Prediction, grid: Grid) -> Volume:
    own, inside = prediction.image.grid, prediction.heart
    if prediction.description.walled:
        learnt = prediction.scores[1 : Label.Myo]
        return most_likely([1 - learnt.sum(0), *learnt], own, grid)
    if HEART.name in prediction.description.unlearnt:  # Its stand-in must not trim a ventricle.
        inside = inside | is_any(prediction.labels, (*VENTRICLES, Label.Myo))
    return resample_labels(Volume(chambers_with_walls(prediction.labels, inside), own), grid)


def confidence_of(
    scores: Sequence[np.ndarray] | np.ndarray, masks: dict[str, np.ndarray]
) -> dict[str, float]:
    """Each found structure's mean probability over its voxels, from `scores` by label."""
    won = {name: score[score > 0.5] for name, score in masks.items()}
    for structure, score in zip(LABELLED, scores[1:], strict=False):
        box = bounding_box(score > _LEAST_WINNING_SCORE)
        best = reduce(np.maximum, (other[box] for other in scores))
        won[structure.name] = score[box][(score[box] == best) & (best > 0)]
    return {name: round(float(values.mean()), 3) for name, values in won.items() if values.size}
