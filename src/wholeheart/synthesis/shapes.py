"""Drawing on isotropic arrays. Positions and sizes are in voxels, in array order."""

from itertools import pairwise

import edt
import numpy as np
from numpy.typing import ArrayLike

from wholeheart.core.structures import is_any
from wholeheart.core.volume import Grid, Volume, bounding_box

Random = np.random.Generator
UP, BACK, LEFT = np.eye(3)


def draw_tube(mask: np.ndarray, path: np.ndarray) -> None:
    """Add a tube to `mask`. Each row of `path` is a point on its centre line, then its radius."""
    for start, end in pairwise(path):
        reach = max(start[3], end[3]) + 1
        low = np.clip(np.minimum(start, end)[:3] - reach, 0, mask.shape).astype(int)
        high = np.clip(np.maximum(start, end)[:3] + reach + 1, 0, mask.shape).astype(int)
        box = tuple(map(slice, low, high))
        offsets = [axis - origin for axis, origin in zip(np.ogrid[box], start[:3], strict=True)]
        step = end - start
        along = sum(o * s for o, s in zip(offsets, step[:3], strict=True))
        along = np.clip(along / max(step[:3] @ step[:3], 1e-6), 0, 1)
        squared = sum((o - along * s) ** 2 for o, s in zip(offsets, step[:3], strict=True))
        mask[box] |= squared <= (start[3] + along * step[3]) ** 2


def distance_to(mask: np.ndarray, coarseness: int = 1) -> np.ndarray:
    """Each voxel's distance to the mask; `coarseness` trades accuracy for speed."""
    if not mask.any():
        return np.full(mask.shape, 1e4, np.float32)
    if coarseness == 1:
        return edt.edt(np.ascontiguousarray(~mask))
    fine = Volume(mask, Grid.upright(mask.shape, 1.0))
    coarse = fine.resample(Grid.covering(fine.grid.corners, coarseness))
    distance = distance_to(coarse.array > 0.3) * coarseness
    return coarse.with_array(distance).resample(fine.grid).array


def close(mask: np.ndarray, radius: float) -> np.ndarray:
    """Fill the hollows into which a ball of `radius` does not fit."""
    room = int(radius) + 2  # For the ball to roll all round.
    far = distance_to(np.pad(mask, room), 2) > radius
    return mask | (distance_to(far, 2) > radius)[room:-room, room:-room, room:-room]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> np.ndarray:
    """A random field of about unit spread, with features `size` voxels across."""
    grid = Grid.upright(shape, 1.0)
    knots = Grid.covering(grid.corners, size)
    values = rng.standard_normal(knots.shape, np.float32) * 1.8
    return Volume(values, knots).resample(grid).array


def voxels_of(mask: np.ndarray) -> np.ndarray:
    """`np.argwhere`, several times faster for a sparse mask."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))


def centroid(mask: np.ndarray) -> np.ndarray:
    return voxels_of(mask).mean(0)


def extreme(voxels: np.ndarray, direction: np.ndarray, depth: float = 4) -> np.ndarray:
    """The middle of the `voxels` that reach furthest in a direction."""
    reach = voxels @ direction
    return voxels[reach >= reach.max() - depth].mean(0)


def nearest(voxels: np.ndarray, point: np.ndarray) -> np.ndarray:
    return voxels[np.square(voxels - point).sum(1).argmin()].astype(float)


def tube_through(shape: tuple[int, ...], *paths: ArrayLike) -> np.ndarray:
    """Smooth tubes through points, each followed by its radius."""
    from scipy.interpolate import PchipInterpolator

    mask = np.zeros(shape, bool)
    for path in map(np.asarray, paths):
        curve = PchipInterpolator(np.arange(len(path)), path)
        draw_tube(mask, curve(np.linspace(0, len(path) - 1, 3 * len(path) - 2)))
    return mask


def add_tube(
    tissue: np.ndarray, value: int, *paths: ArrayLike, over: tuple[int, ...] = (0,)
) -> None:
    """Draw `tube_through`, on the tissues `over` only."""
    mask = tube_through(tissue.shape, *paths)
    box = bounding_box(mask)
    tissue[box][mask[box] & is_any(tissue[box], over)] = value
