"""The organs of a result that a person may have corrected."""

import numpy as np

from wholeheart.io.regions import Region, find_regions
from wholeheart.io.result_folder import ResultFolder
from wholeheart.masks import grown
from wholeheart.structures import CHAMBERS, Label, is_any
from wholeheart.volume import Grid, Volume, bounding_box, resample_labels
from wholeheart.walls import chambers_with_walls

_VOXELS_ACROSS = 45  # Of a cube as large as the chambers: about 2 mm each for an adult.


def regions_of(folder: ResultFolder) -> tuple[list[Region], list[str]]:
    """The folder's organs, and a sentence if its chambers had to follow corrected labels."""
    if not folder.chambers_are_stale:
        return find_regions(folder.heart, folder.chambers, folder.labels), []
    if folder.record.walled:
        return find_regions(folder.heart, folder.labels, folder.labels), []
    chambers = redraw_chambers(folder.labels, folder.heart if folder.heart.array.any() else None)
    return find_regions(folder.heart, chambers, folder.labels), [
        "labels.nii.gz was corrected and chambers.nii.gz was not, so the chambers were drawn again "
        "from the labels. The atria now include their veins inside the heart."
    ]


def redraw_chambers(labels: Volume, heart: Volume | None) -> Volume:
    """Put walls on the blood pools, which keep every voxel that lies in `heart`."""
    chambers = np.zeros(labels.grid.shape, np.uint8)
    box = bounding_box(is_any(labels.array, (*CHAMBERS, Label.Myo)), margin=6)
    near = labels.crop(box)
    pools = is_any(near.array, CHAMBERS)
    if not pools.any():
        return labels.with_array(chambers)
    # Walls grow voxel by voxel, so they need a grid of cubes that is scaled to the heart.
    spacing = 10 * np.cbrt(pools.sum() * near.grid.voxel_ml) / _VOXELS_ACROSS
    coarse = resample_labels(near, Grid.covering(near.grid.corners, spacing))
    walled = chambers_with_walls(coarse.array, grown(coarse.array > 0))
    walls = resample_labels(coarse.with_array(walled), near.grid).array
    chambers[box] = np.select([pools, is_any(near.array, (0, Label.Myo))], [near.array, walls])
    if heart is not None:
        chambers[box] *= heart.array[box]
    return labels.with_array(chambers)
