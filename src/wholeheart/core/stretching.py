"""Resample or blur an array along its own axes, as one banded matrix product for each."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wholeheart.core.threads import in_threads

SLAB_VOXELS = 1 << 20  # So many can be worked on as floats.
_BAND_VOXELS = 16  # Narrower bands multiply fewer zeros, but take more calls.
_THIN_SLICES = 4  # For each of the result's.


@dataclass(frozen=True)
class _Axis:
    """The `used` voxels of the source make those `inside` the target, one band at a time."""

    inside: slice
    used: slice
    bands: list[tuple[slice, slice, np.ndarray]]  # Within those two, with their weights.

    @classmethod
    def of(cls, length: int, start: float, step: float, count: int) -> "_Axis | None":
        centres = start + step * np.arange(count)
        kept = np.flatnonzero(abs(centres - (length - 1) / 2) <= length / 2 + 1e-3)
        if not kept.size:
            return None
        # A box as wide as the wider of the two voxels; at one voxel it is linear interpolation.
        centres, reach = centres[kept], (max(step, 1.0) + 1) / 2
        low = max(int(np.floor(centres[0] - reach)) + 1, 0)
        high = min(int(np.ceil(centres[-1] + reach)), length)
        taps = np.floor(centres - reach).astype(int) + np.c_[1 : int(2 * reach) + 2]
        overlap = np.clip(reach - abs(centres - taps), 0, 1) * ((taps >= low) & (taps < high))
        weights = np.zeros((len(centres), high - low + 1), np.float32)  # The last takes the zeros.
        columns = np.where(overlap > 0, taps - low, -1)
        weights[np.arange(len(centres)), columns] = overlap / overlap.sum(0)
        return cls(slice(kept[0], kept[-1] + 1), slice(low, high), _bands(weights, step))

    @classmethod
    def blurring(cls, length: int, sigma: float) -> "_Axis":
        return cls(slice(0, length), slice(0, length), _bands(gaussian_matrix(length, sigma), 1))

    @property
    def count(self) -> int:
        return self.inside.stop - self.inside.start

    def down_columns(self, array: np.ndarray) -> np.ndarray:
        """Along the last axis but one."""
        result = np.empty((*array.shape[:-2], self.count, array.shape[-1]), np.float32)
        for made, read, weights in self.bands:
            np.matmul(weights, array[..., read, :], out=result[..., made, :])
        return result

    def along_rows(self, array: np.ndarray) -> np.ndarray:
        rows = array.reshape(-1, array.shape[-1])
        result = np.empty((len(rows), self.count), np.float32)
        for made, read, weights in self.bands:
            np.matmul(rows[:, read], weights.T, out=result[:, made])
        return result.reshape(*array.shape[:-1], -1)


def stretch(
    array: np.ndarray, starts: np.ndarray, steps: np.ndarray, shape: tuple[int, ...], fill: float
) -> np.ndarray:
    """Float32 of `shape`, whose voxel i lies at `starts + steps * i` in `array`.

    >>> row, starts, steps = np.array([[[0, 2, 4, 6]]]), np.array([0, 0, 0.5]), np.array([1, 1, 2])
    >>> stretch(row, starts, steps, (1, 1, 3), fill=9)
    array([[[1., 5., 9.]]], dtype=float32)
    """
    across, down, along = map(_Axis.of, array.shape, starts, steps, shape)
    if not (across and down and along):
        return np.full(shape, fill, np.float32)
    values = _apply(array[across.used, down.used, along.used], across, down, along)
    if values.shape == shape:
        return values
    result = np.full(shape, fill, np.float32)
    result[across.inside, down.inside, along.inside] = values
    return result


def blur(array: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """SciPy's `gaussian_filter`, cut off at three sigmas, as float32 and several times faster.

    >>> blur(np.ones((2, 2, 2), bool), np.ones(3)).round(3).min()
    np.float32(1.0)
    """
    return _apply(array, *map(_Axis.blurring, array.shape, sigmas))


def gaussian_matrix(length: int, sigma: float) -> np.ndarray:
    """What blurs a column of `length` values, which are mirrored at its ends."""
    reach = int(3 * sigma + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-9)) ** 2)
    sources = sliding_window_view(np.pad(np.arange(length), reach, "symmetric"), len(kernel))
    weights = np.zeros((length, length))
    np.add.at(weights, (np.arange(length)[:, None], sources), kernel / kernel.sum())
    return weights


def _apply(array: np.ndarray, across: _Axis, down: _Axis, along: _Axis) -> np.ndarray:
    if len(array) > _THIN_SLICES * across.count:
        return _apply_to_thin(array, across, down, along)
    planes = np.empty((len(array), down.count, along.count), np.float32)
    slab = max(SLAB_VOXELS // array[0].size, 1)  # Never a float copy of the whole scan.

    def fill(first: int) -> None:
        part = np.ascontiguousarray(array[first : first + slab], np.float32)
        planes[first : first + slab] = _in_plane(part, down, along)

    in_threads(fill, range(0, len(array), slab))
    return across.down_columns(planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


def _apply_to_thin(array: np.ndarray, across: _Axis, down: _Axis, along: _Axis) -> np.ndarray:
    """Slices are merged first, so that time and memory follow the result's few."""
    result = np.empty((across.count, down.count, along.count), np.float32)
    rows = [(read.start, row) for _, read, weights in across.bands for row in weights]

    def fill(number: int) -> None:
        first, weights = rows[number]
        used = np.flatnonzero(weights)
        part = np.ascontiguousarray(array[first + used[0] : first + used[-1] + 1], np.float32)
        merged = weights[used] @ part.reshape(len(part), -1)
        result[number] = _in_plane(merged.reshape(part.shape[1:]), down, along)

    in_threads(fill, range(len(result)))
    return result


def _in_plane(part: np.ndarray, down: _Axis, along: _Axis) -> np.ndarray:
    if down.count < part.shape[-2]:  # Rows are the slower way, so do them where they are fewer.
        return along.along_rows(down.down_columns(part))
    return down.down_columns(along.along_rows(part))


def _bands(weights: np.ndarray, step: float) -> list[tuple[slice, slice, np.ndarray]]:
    """Runs of rows, each with the columns that are not all zero there."""
    bands, size = [], max(int(_BAND_VOXELS / max(step, 0.25)), 8)
    for first in range(0, len(weights), size):
        made = slice(first, first + size)
        columns = np.flatnonzero(weights[made].any(0))
        read = slice(columns[0], columns[-1] + 1)
        bands.append((made, read, weights[made, read].astype(np.float32)))
    return bands
