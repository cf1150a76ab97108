"""Resample an array along its own axes, as one banded matrix product for each."""

from dataclasses import dataclass

import numpy as np

from wholeheart.threads import in_threads

SLAB_VOXELS = 1 << 20  # So many can be worked on as floats.
_BAND_VOXELS = 16  # Narrower bands multiply fewer zeros, but take more calls.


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
        lows = np.maximum(np.floor(centres - reach) + 1, 0).astype(int).tolist()
        highs = np.minimum(np.ceil(centres + reach), length).astype(int).tolist()
        overlap = np.clip(reach - abs(centres[:, None] - np.arange(lows[0], highs[-1])), 0, 1)
        weights = (overlap / overlap.sum(1, keepdims=True)).astype(np.float32)
        bands, size = [], max(int(_BAND_VOXELS / max(step, 0.25)), 8)
        for first in range(0, len(kept), size):
            made = slice(first, min(first + size, len(kept)))
            read = slice(lows[first] - lows[0], highs[made.stop - 1] - lows[0])
            bands.append((made, read, np.ascontiguousarray(weights[made, read])))
        return cls(slice(kept[0], kept[-1] + 1), slice(lows[0], highs[-1]), bands)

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
    array = array[across.used, down.used, along.used]
    planes = np.empty((len(array), down.count, along.count), np.float32)
    slab = max(SLAB_VOXELS // array[0].size, 1)  # Never a float copy of the whole scan.

    def stretch_slab(first: int) -> None:
        part = np.ascontiguousarray(array[first : first + slab], np.float32)
        if steps[1] > 1:  # Rows are the slower way, so they are done where there are fewer.
            planes[first : first + slab] = along.along_rows(down.down_columns(part))
        else:
            planes[first : first + slab] = down.down_columns(along.along_rows(part))

    in_threads(stretch_slab, range(0, len(array), slab))
    values = across.down_columns(planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])
    if values.shape == shape:
        return values
    result = np.full(shape, fill, np.float32)
    result[across.inside, down.inside, along.inside] = values
    return result
