"""Any label map, brought onto a small grid that suits its heart and rid of specks."""

from typing import NamedTuple

import cc3d
import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.structures import BLOOD, CHAMBERS, VENTRICLES, is_any
from wholeheart.core.volume import Grid, Volume

_ADULT_CHAMBERS_ML = 350.0
_SURVEY_MM = 2.0
_SPECK_ADULT_ML = 0.5


class Pieces(NamedTuple):
    """Blood pools, and a number for each connected piece of them."""

    labels: Volume
    numbers: np.ndarray


def scale_of(labels: Volume) -> float:
    """The heart's length as a share of an adult's."""
    chambers_ml = np.count_nonzero(is_any(labels.array, CHAMBERS)) * labels.grid.voxel_ml
    if not chambers_ml:
        raise InputError(
            "The label map holds no heart chamber (values 1 to 4). Give the labels of a heart."
        )
    return float(np.cbrt(chambers_ml / _ADULT_CHAMBERS_ML))


def small_pools(labels: Volume, voxel_adult_mm: float) -> Volume:
    """The blood pools on every few voxels, counted from the map's first.

    So no stray voxel decides which are taken, as it would if a box around the labels came first.
    """
    survey = _thinned(labels, _SURVEY_MM)
    scale = scale_of(survey.with_array(cc3d.dust(survey.array, 2, connectivity=6)))
    pools = in_pieces(_thinned(labels, voxel_adult_mm * scale), scale).labels
    pools = pools.trimmed(margin=2)
    # Or the last digits would tell which box came first, and break ties between routes.
    return Volume(pools.array, Grid(pools.grid.shape, pools.grid.affine.round(7)))


def in_pieces(pools: Volume, scale: float) -> Pieces:
    """Without specks, and without the bubbles that they or a slip of the brush leave in a pool."""
    array = pools.array.copy()
    numbers = cc3d.connected_components(array, connectivity=6)
    filled = np.flatnonzero(array)
    pieces, values = numbers.ravel()[filled], array.ravel()[filled]
    kept = np.bincount(pieces, minlength=1) * pools.grid.voxel_ml >= _SPECK_ADULT_ML * scale**3
    for ventricle in VENTRICLES:  # Unlike a vessel, a ventricle is in one piece.
        if (own := pieces[values == ventricle]).size:
            kept[own[own != np.bincount(own).argmax()]] = False
    array.ravel()[filled[~kept[pieces]]] = 0

    # A bubble would halve the ball that fits in a vessel.
    flat, strides = array.ravel(), np.array(array.strides)
    holes = 1 + np.flatnonzero((flat[1:] == 0) & (flat[:-1] > 0))
    around = flat.take(holes[:, None] + np.append(strides, -strides), mode="clip")
    bubbles = holes[(around == around[:, -1:]).all(1)]
    for own in (flat, numbers.ravel()):
        own[bubbles] = own[bubbles - 1]
    return Pieces(pools.with_array(array), numbers)


def _thinned(labels: Volume, spacing_mm: float) -> Volume:
    """Every voxel, two in three, or every second, third and so on."""
    ratios = spacing_mm / labels.grid.spacing
    steps = np.where(ratios < 1.75, np.rint(2 * ratios) / 2, np.rint(ratios)).clip(1)
    labels = labels.crop(tuple(slice(None, None, int(step)) for step in steps))
    box = labels.used_box(margin=6)
    labels = labels.crop(tuple(slice(own.start - own.start % 3, own.stop) for own in box))
    array, uneven = np.asarray(labels.array, np.uint8), steps % 1 > 0
    for axis in np.flatnonzero(uneven):
        array = array.compress(np.arange(array.shape[axis]) % 3 < 2, axis)
    array = np.ascontiguousarray(array * is_any(array, BLOOD))
    axes = labels.grid.axes * np.where(uneven, 1.5, 1)
    return Volume(array, Grid.from_axes(array.shape, axes, labels.grid.to_patient(-0.25 * uneven)))
