"""The lungs' arteries and veins, where a scan's thin slices show more than the network's voxels.

A branch is named after the trunk that it joins, whichever chamber that trunk meets.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from wholeheart.core.growing import grow
from wholeheart.core.masks import grown
from wholeheart.core.structures import Label
from wholeheart.core.threads import in_threads
from wholeheart.core.volume import Box, Grid, Volume, bounding_box
from wholeheart.methods.prediction import LEAST_STEP_HU, Prediction

_VESSELS = (Label.PA, Label.PV)
_LUNG_HU = -250
_EDGE_SHARE = 0.4  # Of the way from muscle to blood, as radiologists draw it.
_FEWEST_VOXELS = 100
_SURE = 0.98  # One vessel's share of the two scores.
_FINER = 1.7  # Than the network's voxels.
# From blood down to muscle, as shares of the step between them.
_FLOODS = (1.05, 0.97, 0.9, 0.83, 0.75, 0.65, 0.5, 0.2, -0.2)


def shows_lung_vessels(prediction: Prediction, scan: Volume) -> bool:
    return prediction.is_angiogram and scan.grid.spacing.max() <= prediction.image.grid.spacing[0]


def with_branches_followed(prediction: Prediction, scan: Volume) -> Prediction:
    """Rename each branch after the thick, sure trunk that its brightest path leads to.

    The network's name stays where no path leads to one. This reuses the prediction's scores.
    """
    in_threads(partial(_follow, prediction, scan), _sides(prediction))
    return replace(prediction)  # Without the labels that it has cached.


def _follow(prediction: Prediction, scan: Volume, side: Box) -> None:
    levels = _levels(prediction, side)
    if len(levels) < len(_VESSELS):
        return
    blood, muscle = min(levels.values())
    artery, vein = (prediction.scores[vessel][side] for vessel in _VESSELS)
    box = bounding_box((artery + vein > 0.5) & ~prediction.heart[side], margin=2)
    artery, vein, image = artery[box], vein[box], prediction.image.crop(side).crop(box)
    either = artery + vein
    bright = image.array > (blood + muscle) / 2

    grid = Grid.covering(image.grid.corners, image.grid.spacing[0] / _FINER)
    names = np.zeros(grid.shape, np.uint8)
    for vessel, score in zip(_VESSELS, (artery, vein), strict=True):
        sure = bright & (score > _SURE * either) & (score > 0.5)
        trunk = ~grown(~sure)
        # A starved tree has no thick part, and must not be taken over by the other.
        seeds = trunk if trunk.sum() >= _FEWEST_VOXELS else sure
        names[image.with_array(seeds).resample(grid).array > 0.7] = vessel
    hu = scan.resample(grid).array
    inside = image.with_array(either).resample(grid).array > 0.05
    for share in _FLOODS:
        names = grow(names, inside & (hu > muscle + share * (blood - muscle)))

    as_artery, as_vein = (
        Volume(names == int(vessel), grid).resample(image.grid).array for vessel in _VESSELS
    )
    # Swapping the scores keeps the network's doubt.
    wrong = ((as_artery - as_vein) * (artery - vein) < 0) & ~prediction.heart[side][box]
    artery[wrong], vein[wrong] = vein[wrong], artery[wrong]


def lung_vessel_edges(prediction: Prediction) -> np.ndarray:
    """The Hounsfield units at which vessels end in the lungs, and 0 elsewhere.

    So a twig that is too thin to near its trunk's brightness is left out, as radiologists leave it.
    """
    hu, labels = prediction.image.array, prediction.labels
    edges = np.zeros(hu.shape, np.float32)
    aired = grown(hu < _LUNG_HU, 2) & ~grown(prediction.heart)
    for side in _sides(prediction):
        for vessel, (blood, muscle) in _levels(prediction, side).items():
            own = labels[side] == int(vessel)
            near = (own | (grown(own) & (labels[side] == 0))) & aired[side]
            edges[side][near] = muscle + _EDGE_SHARE * (blood - muscle)
    return edges


def _sides(prediction: Prediction) -> list[Box]:
    """Each lung may have filled by itself."""
    middle = max(round(prediction.image.grid.to_index(prediction.site.centre)[2]), 0)
    return [np.s_[:, :, :middle], np.s_[:, :, middle:]]


def _levels(prediction: Prediction, side: Box) -> dict[Label, tuple[float, float]]:
    """The Hounsfield units of blood and muscle, for each tree that contrast has reached."""
    hu, labels = prediction.image.array, prediction.labels
    muscle, levels = hu[labels == int(Label.Myo)], {}
    for vessel in _VESSELS:
        blood = hu[side][(labels[side] == int(vessel)) & ~prediction.heart[side]]
        if min(len(blood), len(muscle)) >= _FEWEST_VOXELS:
            levels[vessel] = float(np.percentile(blood, 85)), max(float(np.median(muscle)), 0)
    return {vessel: own for vessel, own in levels.items() if own[0] - own[1] > LEAST_STEP_HU}
