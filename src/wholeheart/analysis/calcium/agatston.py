"""The Agatston score's own rules."""

import numpy as np
from scipy import ndimage

from wholeheart.core.volume import Grid

THRESHOLD_HU = 130
SLICE_MM = 3.0
_SMALLEST_MM2 = 1.0
_WEIGHT_STEPS_HU = (THRESHOLD_HU, 200, 300, 400)
_SLICES_AT_ONCE = 32
_IN_PLANE = np.zeros((3, 3, 3), bool)
_IN_PLANE[1] = True


def score(hu: np.ndarray, mask: np.ndarray, pixel_mm2: float, slice_mm: float) -> np.ndarray:
    """What each voxel of `mask` adds to the score. It counts in a slice's patch of at least 1 mm².

    Each patch adds its area times 1 to 4 for its peak, in proportion to its slice's share of 3 mm.

    >>> score(np.full((2, 2, 5), 250), np.ones((2, 2, 5), bool), pixel_mm2=1, slice_mm=1.5).sum()
    np.float64(20.0)
    """
    patches, count = ndimage.label(mask, _IN_PLANE)
    areas = np.bincount(patches[mask], minlength=count + 1) * pixel_mm2
    peaks = np.zeros(count + 1)
    np.maximum.at(peaks, patches[mask], hu[mask])
    weights = np.digitize(peaks, _WEIGHT_STEPS_HU) * (areas >= _SMALLEST_MM2 - 1e-6)
    return weights[patches] * (pixel_mm2 * slice_mm / SLICE_MM)


def voxel_of(grid: Grid) -> tuple[float, float]:
    """A pixel's area, and the distance between slices."""
    pixel_mm2 = float(np.linalg.norm(np.cross(*grid.axes.T[1:])))
    return pixel_mm2, 1000 * grid.voxel_ml / pixel_mm2


def is_standard(slice_mm: float) -> bool:
    """Scanners score on slices of 2.5 or 3 mm."""
    return 2.45 < slice_mm < SLICE_MM + 0.05


def telling_slices(slice_mm: float) -> slice:
    """Enough of them for a statistic, once each is the average over 3 mm."""
    every = max(int(SLICE_MM / 4 / slice_mm), 1)
    return slice(every // 2, None, every)


def at_standard_thickness(
    hu: np.ndarray, slice_mm: float, thickness_mm: float | None = None
) -> np.ndarray:
    """Each slice as it would look if it were 3 mm thick. Thicker ones stay as they are.

    They lie `slice_mm` apart. If their `thickness_mm` is more, they are averages already.
    """
    thickness_mm = max(thickness_mm or 0, slice_mm)
    if thickness_mm >= SLICE_MM or is_standard(thickness_mm):
        return hu
    count = 1 + (SLICE_MM - thickness_mm) / slice_mm
    overlap = np.clip((count + 1) / 2 - abs(np.arange(-int(count), int(count) + 1)), 0, 1)
    weights = ndimage.convolve1d(np.eye(len(hu), dtype=np.float32), overlap / overlap.sum(), axis=0)
    averages = np.empty(hu.shape, np.float32)
    for first in range(0, len(hu), _SLICES_AT_ONCE):  # Ten times as quick as convolving them.
        made = slice(first, first + _SLICES_AT_ONCE)
        read = slice(max(first - int(count), 0), made.stop + int(count))
        averages[made] = np.tensordot(weights[made, read], hu[read].astype(np.float32), 1)
    return averages
