"""A 3D network's probabilities on a grid scaled to the heart."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.masks import grown, largest_component, reachable, without_holes
from wholeheart.core.structures import ARTERIES, CHAMBERS, HEART, Label
from wholeheart.core.volume import Grid, Volume
from wholeheart.methods.inference.framing import heart_scale, with_positions
from wholeheart.methods.inference.model import Description, Model
from wholeheart.methods.inference.outputs import best_of, by_structure, drawn_as, to_probabilities
from wholeheart.methods.locate import Site, no_heart
from wholeheart.methods.tidy import absorb_islands, drop_strays

CONTRAST_HU = 110
ANGIOGRAM_HU = 200
LEAST_STEP_HU = 90  # Between blood and wall, for the image to have a say.


@dataclass(frozen=True)
class Prediction:
    """`scores` holds each `Label`'s probability on the grid of `image`, and `masks` the rest's."""

    image: Volume
    scores: np.ndarray
    masks: dict[str, np.ndarray]
    heart: np.ndarray
    site: Site
    description: Description

    @cached_property
    def labels(self) -> np.ndarray:
        return best_of(self.scores)

    @cached_property
    def brightest_pool_hu(self) -> float:
        pools = [self.image.array[self.labels == int(label)] for label in CHAMBERS + ARTERIES]
        return max((float(np.median(pool)) for pool in pools if len(pool) > 100), default=0.0)

    @property
    def has_contrast(self) -> bool:
        return self.brightest_pool_hu > CONTRAST_HU

    @property
    def is_angiogram(self) -> bool:
        """Whether blood stands out enough for the image to show its edges."""
        return self.brightest_pool_hu > ANGIOGRAM_HU


def predict(
    model: Model, name: str, scan: Volume, site: Site, frame: Callable[[Site], Grid]
) -> Prediction:
    """Run a network on the grid that `frame` puts around `site`; again if `site` was well off."""
    description = model.description
    for _ in range(2):
        image = scan.resample(frame(site), OUTSIDE_HU)
        scores, masks = probabilities(model, name, image, site)
        heart = without_holes(largest_component(masks[HEART.name] > 0.5))
        if heart.sum() * image.grid.voxel_ml < 0.25 * site.volume_ml:
            raise no_heart("the likeliest place does not look like one up close")
        guess, site = site, Site.of(image.with_array(heart))
        if _agree(guess, site):
            break
    masks[HEART.name] = confined_to(heart, masks[HEART.name])
    for label, drawn in enumerate(drawn_as(description.labels, walled=description.walled)):
        if drawn != label:  # Training merged the two.
            scores[drawn] += scores[label]
            scores[label] = 0
    if description.chambers_leave_heart:
        drop_strays(scores, reachable(heart | (scores[1 : Label.Ao].sum(0) > 0.5), heart))
    else:
        drop_strays(scores, heart)
    absorb_islands(scores, best_of(scores))
    return Prediction(image, scores, masks, heart, site, description)


def probabilities(
    model: Model, name: str, image: Volume, site: Site
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Those of each `Label`, and of each mask, from one pass of the network `name`."""
    adult_spacing = image.grid.spacing[0] / heart_scale(site.volume_ml)
    inputs = with_positions(image.array, image.grid.to_index(site.centre), adult_spacing)
    channels = to_probabilities(model.networks[name](inputs[None])[0], model.description)
    _extend_past(channels, image.array > OUTSIDE_HU)
    return by_structure(channels, model.description)


def confined_to(heart: np.ndarray, heart_score: np.ndarray) -> np.ndarray:
    """The score, made to agree with the tidied mask but still soft at its edge."""
    return np.where(heart, np.maximum(heart_score, 0.51), heart_score * grown(heart))


def _extend_past(scores: np.ndarray, seen: np.ndarray) -> None:
    """Clear what lies beyond the scan, but for one voxel that repeats the scan's last.

    That lets a structure which is cut off reach the last slice.
    """
    if seen.all():
        return
    for number in np.flatnonzero(~seen.all((1, 2))):
        scores[:, number] *= seen[number].astype(np.float32)
    for axis in range(3):
        known, values = np.moveaxis(seen, axis, 0), np.moveaxis(scores, axis + 1, 1)
        for here, there in ((slice(1, None), slice(-1)), (slice(-1), slice(1, None))):
            edge = ~known[here] & known[there]
            first, second, third = np.unravel_index(np.flatnonzero(edge), edge.shape)
            values[:, here][:, first, second, third] = values[:, there][:, first, second, third]
            known[here] |= edge


def _agree(guess: Site, found: Site) -> bool:
    """Whether the first guess was as close as those that the network was trained on."""
    offset = np.linalg.norm(guess.centre - found.centre) / heart_scale(found.volume_ml)
    return bool(offset < 14 and 0.72 < guess.volume_ml / found.volume_ml < 1.4)
