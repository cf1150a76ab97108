"""Where a scan shows something: its grid, less padding and all beyond its field of view."""

from dataclasses import dataclass, field

import numpy as np

from wholeheart.core.volume import Grid, Volume

_FAINTEST_HU = -900  # Padding is stored as air or less, give or take the ringing of a codec.
_SLICES, _ROWS = 24, 96  # So many are enough to follow the outline to a voxel.


@dataclass(frozen=True, eq=False)
class Extent:
    """A convex part of a scan, as every field of view is, however it was turned or resampled.

    Each row of `planes` is an outward normal and an offset: a point lies beyond it where
    `normal @ point + offset > 0`. The grid's own sides are not among them. Padding and the air
    around a body look alike, so the planes may also skim the skin.

    >>> hu = np.full((8, 40, 40), -1024, np.int16)
    >>> hu[:, :, :20] = np.arange(20)
    >>> scan = Volume(hu, Grid.upright(hu.shape, 1.0))
    >>> int(Extent.of(scan).beyond(scan.grid)[0, 0].argmax())
    19
    """

    planes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))

    @classmethod
    def of(cls, scan: Volume) -> "Extent":
        from scipy.spatial import ConvexHull, QhullError

        scan = scan.aligned()
        points = _outline(scan.array)
        if len(points) < 4:
            return cls()
        try:
            planes = ConvexHull(scan.grid.to_patient(points)).equations
        except QhullError:  # All that it shows lies in one plane.
            return cls()
        planes = np.unique(planes.round(5), axis=0)
        voxel_mm = _voxel_across(planes, scan.grid)
        cuts = _heights(planes, scan.grid.corners).max(0) > 2 * voxel_mm
        # The last voxel is often blended with the padding.
        planes[:, 3] += 0.5 * voxel_mm
        return cls(planes[cuts])

    def near(self, points: np.ndarray, margin_mm: float = 0.0) -> "Extent":
        """With only the planes that come within `margin_mm` of cutting the points' hull."""
        return Extent(self.planes[_heights(self.planes, points).max(0) > -margin_mm])

    def beyond(self, grid: Grid, margin_mm: float = 0.0) -> np.ndarray:
        """The voxels of `grid` that lie outside, or within `margin_mm` of it."""
        planes = self.near(grid.corners, margin_mm).planes
        steps = planes[:, :3] @ grid.axes
        starts = _heights(planes, grid.to_patient([(0, 0, 0)]))[0] + margin_mm
        # Each row is inside from the last plane that it enters by to the first that it leaves by.
        first, last = np.zeros(grid.shape[:2]), np.full(grid.shape[:2], grid.shape[2] - 1.0)
        slices, rows = np.ix_(*map(np.arange, grid.shape[:2]))
        for start, (across, down, along) in zip(starts, steps, strict=True):
            along = along if abs(along) > 1e-6 else 1e-6
            crossing = -(start + across * slices) / along - down / along * rows
            if along < 0:
                np.maximum(first, crossing, out=first)
            else:
                np.minimum(last, crossing, out=last)
        columns = np.arange(grid.shape[2], dtype=np.float32)
        low, high = first.astype(np.float32)[..., None], last.astype(np.float32)[..., None]
        return (columns < low) | (columns > high)

    def blank(self, volume: Volume, fill: float, margin_mm: float = 0.0) -> Volume:
        """With `fill` in the voxels that lie outside."""
        if not len(self.near(volume.grid.corners, margin_mm).planes):
            return volume
        filled = volume.array.dtype.type(fill)
        return volume.with_array(
            np.where(self.beyond(volume.grid, margin_mm), filled, volume.array)
        )

    def cuts(self, mask: Volume, margin_mm: float) -> bool:
        """Whether a mask comes within `margin_mm` of the edge."""
        return bool(mask.array[self.beyond(mask.grid, margin_mm)].any())


def padding_value(array: np.ndarray) -> int | None:
    """Padding that is not dark: 0, which most tools resample with, or the top of the scale."""
    corners = array[:, [0, 1, -2, -1]][:, :, [0, 1, -2, -1]]
    values = (0, max(int(corners.max()), 3000))
    return next((value for value in values if np.mean(corners == value) >= 0.2), None)


def _outline(array: np.ndarray) -> np.ndarray:
    """The indices of the first and last voxel that shows something, in some rows and columns."""
    padding = padding_value(array)

    def shown(values: np.ndarray) -> np.ndarray:
        is_tissue = values > _FAINTEST_HU
        return is_tissue if padding is None else is_tissue & (values != padding)

    stride = max(min(array.shape[1:]) // _ROWS, 1)
    used = np.flatnonzero(shown(array[:, :: 3 * stride, :: 3 * stride]).any((1, 2)))
    points = [np.zeros((0, 3), int)]
    for number in np.unique(np.linspace(used[0], used[-1], _SLICES).round()) if used.size else ():
        for plane, order in ((array[int(number)], (0, 1, 2)), (array[int(number)].T, (0, 2, 1))):
            lines = np.unique([*range(0, len(plane), stride), len(plane) - 1])
            seen = shown(plane[lines])
            for ends in (seen.argmax(1), seen.shape[1] - 1 - seen[:, ::-1].argmax(1)):
                found = np.column_stack([np.full(len(lines), number), lines, ends])
                points.append(found[seen.any(1)][:, order])
    return np.vstack(points)


def _heights(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far each point (a row) lies beyond each plane (a column)."""
    return points @ planes[:, :3].T + planes[:, 3]


def _voxel_across(planes: np.ndarray, grid: Grid) -> np.ndarray:
    return np.linalg.norm(planes[:, :3] @ grid.axes, axis=1)
