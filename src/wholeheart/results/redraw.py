"""Chambers with walls, from blood pools that a person drew or corrected."""

from dataclasses import replace

import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.structures import CHAMBERS, Label, is_any
from wholeheart.core.volume import Grid, Volume, resample_labels
from wholeheart.core.walls import chambers_with_walls
from wholeheart.results.maps import Maps

_VOXELS_ACROSS = 45  # Of a cube as large as the chambers: about 2 mm each for an adult.


def with_chambers_redrawn(maps: Maps, *, walled: bool = False) -> Maps:
    """`walled`: the labels' chambers have their walls already."""
    if walled:
        near = maps.labels.part
        near = near.with_array(near.array * is_any(near.array, CHAMBERS))
        return replace(maps, chambers=near.padded_to(maps.grid))
    heart = maps.heart if maps.heart.part.array.any() else None
    return replace(maps, chambers=_with_walls(maps.with_veins, heart))


def _with_walls(labels: Volume, heart: Volume | None) -> Volume:
    """Put walls on the blood pools, which keep every voxel that lies in `heart`."""
    inner = labels.part.with_array(is_any(labels.part.array, (*CHAMBERS, Label.Myo)))
    box = inner.padded_to(labels.grid).used_box(margin=6)
    near = labels.crop(box)
    pools = is_any(near.array, CHAMBERS)
    if not pools.any():
        return near.with_array(pools.view(np.uint8)).padded_to(labels.grid)
    # Walls grow voxel by voxel, so they need a grid of cubes that is scaled to the heart.
    spacing = 10 * np.cbrt(pools.sum() * near.grid.voxel_ml) / _VOXELS_ACROSS
    coarse = resample_labels(near, Grid.covering(near.grid.corners, spacing))
    walled = chambers_with_walls(coarse.array, grown(coarse.array > 0))
    walls = resample_labels(coarse.with_array(walled), near.grid).array
    chambers = np.select([pools, is_any(near.array, (0, Label.Myo))], [near.array, walls])
    if heart is not None:
        chambers *= heart.crop(box).array
    return near.with_array(chambers).padded_to(labels.grid)
