"""Epicardial fat: the fat inside the pericardium."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wholeheart.analysis.calcium.agatston import at_standard_thickness, telling_slices, voxel_of
from wholeheart.core.structures import BLOOD, is_any
from wholeheart.core.volume import Volume

_FAT_HU = (-190, -30)
_LUNG_HU = -300


@dataclass(frozen=True)
class EpicardialFat:
    volume_ml: float
    mean_hu: float | None


def measure_fat(
    scan: Volume, heart: Volume, labels: Volume, thickness_mm: float | None = None
) -> EpicardialFat:
    """The voxels of -190 to -30 HU in `heart`. It and `labels` lie on the grid of `scan`."""
    box = heart.used_box(margin=3)
    scan, heart, labels = (volume.crop(box).aligned() for volume in (scan, heart, labels))
    slice_mm = voxel_of(scan.grid)[1]
    telling = np.s_[telling_slices(slice_mm), :, :]
    calm = at_standard_thickness(scan.array, slice_mm, thickness_mm)[telling]
    heart, labels = heart.crop(telling), labels.crop(telling)
    # Noise would put specks of muscle among the fat's values.
    calm = ndimage.uniform_filter(calm, (1, 3, 3), output=np.float32)
    is_fat = (calm >= _FAT_HU[0]) & (calm <= _FAT_HU[1]) & (heart.array > 0)
    # Every edge between muscle and lung passes through them too.
    is_fat &= ndimage.minimum_filter(calm, (1, 3, 3)) > _LUNG_HU
    is_fat &= ~is_any(labels.array, BLOOD)
    mean_hu = round(float(calm[is_fat].mean()), 1) if is_fat.any() else None
    return EpicardialFat(round(int(np.count_nonzero(is_fat)) * heart.grid.voxel_ml, 1), mean_hu)
