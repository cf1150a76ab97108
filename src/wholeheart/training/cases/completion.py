"""Fill in what a case's labels leave out: the heart's outline, and a starting model's labels."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wholeheart.cases.datasets import LabelledScan
from wholeheart.core.errors import InputError, NoHeartError
from wholeheart.core.regions import likely_part
from wholeheart.core.structures import CHAMBERS, HEART, VENTRICLES, Label, is_any
from wholeheart.core.volume import Grid, Volume, bounding_box
from wholeheart.methods.inference.model import Model
from wholeheart.methods.inference.outputs import drawn_as
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.registry import run_method
from wholeheart.results.hints import probability_of
from wholeheart.training.cases.scope import CHAMBER_NAMES, Scope

DRAWN = 5  # As `Completed.anchors`: better than an outline from all four chambers.
# Usual shares of the whole heart's volume. They need only put every heart on a like scale.
_POOL_SHARE, _WALLED_SHARE, _MUSCLE_SHARE = 0.135, 0.19, 0.22
_VOXELS_ACROSS = 32


@dataclass(frozen=True)
class Completed:
    """`outline` is above a half in the heart. It rests on `anchors` chambers, or was `DRAWN`."""

    labels: Volume
    labelled: frozenset[str]
    outline: Volume
    anchors: int
    own: dict[str, Volume]


def complete(
    case: LabelledScan, structures: frozenset[str], scope: Scope, teacher: Model | None
) -> Completed:
    labelled = structures & scope.learnt
    table = np.array(drawn_as(labelled, walled=scope.walled), np.uint8)
    if scope.walled:
        table[Label.Myo] = table[Label.LV]
    labels = case.labels.with_array(table[case.labels.array])
    heart = case.heart if HEART.name in labelled else None
    own = {name: mask for name, mask in case.own.items() if name in labelled and mask.array.size}
    if teacher and scope.kept:
        with suppress(NoHeartError):
            found = run_method(case.scan.volume, teacher)
            _add_kept(labels, found, labelled, scope)
            labelled |= scope.kept
            heart = found.heart if HEART.name in scope.kept else heart
            own |= {name: part.mask for name, part in found.extras.items() if name in scope.kept}
            for name in sorted(scope.kept & found.hints.keys()):
                mask = likely_part(probability_of(found.hints[name]), labels.grid)
                if mask.array.any():
                    own[name] = mask
    if heart is not None and heart.array.any():
        outline = heart.crop(bounding_box(heart.array, margin=2))
        return Completed(labels, labelled, outline, DRAWN, own)
    labelled -= {HEART.name}
    outline = stand_in(labels, labelled, walled=scope.walled)
    return Completed(labels, labelled, outline, len(labelled & CHAMBER_NAMES), own)


def stand_in(labels: Volume, labelled: frozenset[str], *, walled: bool) -> Volume:
    """A smooth hull of the chambers, as large as a whole heart with such chambers would be."""
    shares = dict.fromkeys(CHAMBERS, _WALLED_SHARE if walled else _POOL_SHARE)
    shares[Label.Myo] = _MUSCLE_SHARE
    if not is_any(labels.array, tuple(shares)).any():
        shares = dict.fromkeys(Label, _POOL_SHARE)
    mask = is_any(labels.array, tuple(shares))
    if not mask.any():
        raise InputError(
            "Its labels are empty of chambers and vessels. Label them, or leave it out."
        )
    share = sum(part for label, part in shares.items() if label.name in labelled)
    size = 10 * np.cbrt(np.count_nonzero(mask) * labels.grid.voxel_ml / share)
    corners = labels.grid.crop(bounding_box(mask)).corners
    room = np.vstack([corners - size / 2, corners + size / 2])
    grid = Grid.covering(room, max(size / _VOXELS_ACROSS, np.ptp(room, 0).max() / 200))
    filled = labels.with_array(mask).resample(grid, fill=-1).array
    field = ndimage.gaussian_filter(filled.clip(0), size / 8 / grid.spacing[0])
    seen = np.sort(field[(filled >= 0) & (field > 0)])
    level = seen[-min(round((size / grid.spacing[0]) ** 3) + 1, len(seen))]
    muscle = labels.with_array(is_any(labels.array, (*VENTRICLES, Label.Myo))).resample(grid)
    return Volume(np.maximum(field / level / 2, muscle.array) * (filled >= 0), grid)


def _add_kept(labels: Volume, found: Labelling, labelled: frozenset[str], scope: Scope) -> None:
    """People's labels stand: the model's go in the background, and its veins in their atria."""
    theirs = found.maps().with_veins.array
    before = drawn_as(labelled, walled=scope.walled)
    for label in Label:
        if label.name in scope.kept:
            labels.array[(theirs == int(label)) & (labels.array == before[label])] = label
