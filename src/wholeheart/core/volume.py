"""An array with its geometry, and the resampling between geometries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from wholeheart.core.masks import runs_in
from wholeheart.core.stretching import SLAB_VOXELS, stretch
from wholeheart.core.threads import in_threads

Box = tuple[slice, ...]

# Array axes that run to the head, the back and the left: how slices are usually shown.
UPRIGHT_AXES = np.eye(3)[:, ::-1]
_FINEST_MM, _LONGEST_MM, _FARTHEST_MM = 1e-3, 1e4, 1e6
_UNIT_CUBE = np.array(list(product((0, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie: `affine` maps an array index to patient (LPS) millimetres.

    >>> Grid.upright((10, 20, 20), spacing=2.0).voxel_ml
    0.008
    """

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def from_axes(cls, shape: ArrayLike, axes: ArrayLike, origin: ArrayLike) -> "Grid":
        """`axes` has one column for each array axis: the step between its voxels."""
        affine = np.eye(4)
        affine[:3, :3] = axes
        affine[:3, 3] = origin
        return cls(tuple(int(n) for n in np.asarray(shape)), affine)

    @classmethod
    def upright(cls, shape: ArrayLike, spacing: ArrayLike, origin: ArrayLike = 0.0) -> "Grid":
        """A grid of axial slices; `shape` and `spacing` are in (z, y, x) order."""
        return cls.from_axes(shape, UPRIGHT_AXES * np.asarray(spacing), origin)

    @classmethod
    def covering(cls, points: np.ndarray, spacing: float, multiple: int = 1) -> "Grid":
        """The upright grid centred on `points` that holds them, in multiples of `multiple`."""
        low, high = points.min(0), points.max(0)
        counts = np.maximum(np.ceil((high - low) / spacing / multiple - 1e-3), 1) * multiple
        return cls.upright(counts[::-1], spacing, (low + high - (counts - 1) * spacing) / 2)

    @property
    def axes(self) -> np.ndarray:
        return self.affine[:3, :3]

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between voxels along each array axis."""
        return np.linalg.norm(self.axes, axis=0)

    @property
    def voxel_ml(self) -> float:
        first, second, third = self.axes.T
        return abs(float(first @ np.cross(second, third))) / 1000

    @property
    def is_possible(self) -> bool:
        """Whether a scanner could have made it: a damaged header's numbers are seldom so mild."""
        return bool(
            abs(self.affine).max() < _FARTHEST_MM
            and self.spacing.min() > _FINEST_MM
            and (self.spacing * self.shape).max() < _LONGEST_MM
            and 1000 * self.voxel_ml > 0.1 * self.spacing.prod()
        )

    @property
    def corners(self) -> np.ndarray:
        """The eight outer corners, in patient millimetres."""
        return self.to_patient(_UNIT_CUBE * self.shape - 0.5)

    def to_patient(self, index: ArrayLike) -> np.ndarray:
        return np.asarray(index) @ self.axes.T + self.affine[:3, 3]

    def to_index(self, point: ArrayLike) -> np.ndarray:
        return (np.asarray(point) - self.affine[:3, 3]) @ np.linalg.inv(self.axes).T

    def crop(self, box: Box) -> "Grid":
        spans = [range(n)[part] for n, part in zip(self.shape, box, strict=True)]
        return Grid.from_axes(
            [len(span) for span in spans],
            self.axes * [span.step for span in spans],
            self.to_patient([span.start for span in spans]),
        )

    def coarsened(self, spacing: ArrayLike) -> "Grid":
        """The same region, with voxels about `spacing` long wherever they are shorter now."""
        counts = np.ceil(self.shape / np.maximum(np.asarray(spacing) / self.spacing, 1))
        steps = self.shape / counts
        return Grid.from_axes(counts, self.axes * steps, self.to_patient((steps - 1) / 2))

    def matches(self, other: "Grid") -> bool:
        """Whether both name the same voxels, allowing for the rounding in file headers."""
        apart = abs(self.corners - other.corners).max()
        return self.shape == other.shape and bool(apart < 0.1 * self.spacing.min())

    def box_of(self, part: "Grid") -> Box:
        """Where a crop of this grid lies in it."""
        first = np.rint(self.to_index(part.to_patient((0, 0, 0)))).astype(int)
        return tuple(map(slice, first.tolist(), (first + part.shape).tolist()))

    def box_around(self, points: np.ndarray) -> Box:
        """The part of this grid that covers `points`; it may be empty."""
        index = self.to_index(points)
        low = np.clip(np.floor(index.min(0) + 1e-3), 0, self.shape).astype(int)
        high = np.clip(np.ceil(index.max(0) - 1e-3) + 1, 0, self.shape).astype(int)
        return tuple(map(slice, low.tolist(), high.tolist()))


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D array on a `Grid`.

    >>> ones = Volume(np.ones((4, 4, 4)), Grid.upright((4, 4, 4), spacing=1.0))
    >>> ones.resample(Grid.covering(ones.grid.corners, spacing=2.0)).array.shape
    (2, 2, 2)
    """

    array: np.ndarray
    grid: Grid

    @property
    def part(self) -> "Volume":
        """A crop beyond which all is 0, found at no cost. Only a `Boxed` one's is not itself."""
        return self

    def with_array(self, array: np.ndarray) -> "Volume":
        return Volume(array, self.grid)

    def crop(self, box: Box) -> "Volume":
        return Volume(self.array[box], self.grid.crop(box))

    def padded_to(self, grid: Grid) -> "Volume":
        """Undo a crop of `grid`, with zeros."""
        part = self.part
        if part.grid.shape == grid.shape:
            return Volume(part.array, grid)
        return Boxed(part.array, grid.box_of(part.grid), grid)

    def used_box(self, margin: int = 0) -> Box:
        """The smallest box around the voxels that are not 0, plus `margin`; empty without any."""
        return bounding_box(self.array, margin)

    def trimmed(self, margin: int = 0) -> "Volume":
        """Cropped to its `used_box`."""
        return self.crop(self.used_box(margin))

    def slabs(self) -> list["Volume"]:
        """Views of runs of slices, each small enough to work on as floats."""
        count = max(SLAB_VOXELS // max(prod(self.grid.shape[1:]), 1), 1)
        starts = range(0, self.grid.shape[0], count)
        return [self.crop(np.s_[start : start + count, :, :]) for start in starts]

    def aligned(self, axes: np.ndarray = UPRIGHT_AXES) -> "Volume":
        """A view with its axes reordered and flipped to point most nearly along `axes`."""
        cosines = (axes / np.linalg.norm(axes, axis=0)).T @ (self.grid.axes / self.grid.spacing)
        if cosines.diagonal().min() > 0.99:
            return self
        order = list(max(permutations(range(3)), key=lambda p: abs(cosines[range(3), p]).sum()))
        array = self.array.transpose(order)
        grid = Grid(array.shape, self.grid.affine[:, [*order, 3]])
        steps = np.where(cosines[range(3), order] < 0, -1, 1).tolist()
        return Volume(array, grid).crop(tuple(slice(None, None, step) for step in steps))

    def resample(self, grid: Grid, fill: float = 0.0) -> "Volume":
        """Interpolate linearly onto `grid` as float32, averaging where `grid` is coarser."""
        source = self.aligned(grid.axes)
        to_source = np.linalg.solve(source.grid.affine, grid.affine)
        steps = np.diag(to_source)[:3]
        drift = abs(to_source[:3, :3] - np.diag(steps)) @ grid.shape
        if drift.max() < 0.05:
            return Volume(stretch(source.array, to_source[:3, 3], steps, grid.shape, fill), grid)
        return source._resample_obliquely(grid, fill)

    def at(self, points: ArrayLike, fill: float | None = None) -> np.ndarray:
        """Interpolate linearly at patient `points`. Beyond the voxels: `fill`, or the nearest.

        >>> ramp = Volume(np.array([[[0, 10]]]), Grid.upright((1, 1, 2), 1.0))
        >>> ramp.at([(0.25, 0, 0), (1.4, 0, 0), (1.6, 0, 0)], fill=-1).tolist()
        [2.5, 10.0, -1.0]
        """
        inverse, shape = np.linalg.inv(self.grid.affine), np.c_[list(self.grid.shape)]
        index = (inverse[:3, :3] @ np.reshape(points, (-1, 3)).T + inverse[:3, 3:]).astype("f4")
        near = index.clip(0, (shape - 1).astype("f4"))
        low = np.minimum(np.floor(near), np.maximum(shape - 2, 0).astype("f4"))
        strides = np.array([shape[1, 0] * shape[2, 0], shape[2, 0], 1]) * (shape[:, 0] > 1)
        corners = np.c_[_UNIT_CUBE @ strides] + (strides.astype(float) @ low).astype(np.intp)
        values = self.array.ravel().take(corners).astype(np.float32, copy=False)
        for share in near - low:
            below, above = np.split(values, 2)
            values = below + share * (above - below)
        if fill is not None:
            values[0, (abs(index - near) > 0.501).any(0)] = fill
        return values.reshape(np.shape(points)[:-1])

    def _resample_obliquely(self, grid: Grid, fill: float) -> "Volume":
        from scipy import ndimage

        near = self.crop(self.grid.box_around(grid.corners))
        if near.array.size == 0:
            return Volume(np.full(grid.shape, fill, np.float32), grid)
        # Average along the scan's own axes first, since point samples would alias.
        near = near.resample(near.grid.coarsened(grid.spacing))
        matrix = np.linalg.solve(near.grid.affine, grid.affine)
        array = ndimage.affine_transform(
            near.array, matrix, output_shape=grid.shape, order=1, mode="nearest"
        )
        inside = ndimage.affine_transform(
            np.ones(near.grid.shape, np.uint8),
            matrix,
            output_shape=grid.shape,
            order=0,
            mode="grid-constant",
        )
        array[inside == 0] = fill
        return Volume(array, grid)


class Boxed(Volume):
    """A volume that is 0 beyond one box, and stores only that: a heart's map on a long scan.

    Its crops cost nothing. Asking for its `array` builds the whole, which it keeps from then on.

    >>> dot = Volume(np.ones((1, 1, 1), int), Grid.upright((1, 1, 1), 1.0, origin=(2, 0, 0)))
    >>> row = dot.padded_to(Grid.upright((1, 1, 5), 1.0))
    >>> row.trimmed(margin=1).array.tolist(), row.part.array.size
    ([[[0, 1, 0]]], 1)
    """

    _stored: tuple[np.ndarray, Box]

    def __init__(self, values: np.ndarray, box: Box, grid: Grid) -> None:
        vars(self).update(_stored=(values, box), grid=grid)

    def __repr__(self) -> str:
        return f"Boxed(part={self.part!r}, grid={self.grid!r})"

    @property
    def array(self) -> np.ndarray:
        values, box = self._stored
        if values.shape != self.grid.shape:
            values, inner = np.zeros(self.grid.shape, values.dtype), values
            values[box] = inner
            vars(self)["_stored"] = values, tuple(slice(0, length) for length in values.shape)
        return values

    @property
    def part(self) -> Volume:
        values, box = self._stored
        return Volume(values, self.grid.crop(box))

    def crop(self, box: Box) -> Volume:
        (values, held), taken, places = self._stored, [], []
        for length, wanted, own in zip(self.grid.shape, box, held, strict=True):
            indices = np.arange(length)[wanted] - own.start
            kept = np.flatnonzero((indices >= 0) & (indices < own.stop - own.start)).tolist()
            first = kept[0] if kept else 0
            taken.append(slice(indices[first] if kept else 0, None, wanted.step))
            places.append(slice(first, first + len(kept)))
        values = values[*taken][tuple(slice(own.stop - own.start) for own in places)]
        grid = self.grid.crop(box)
        return (
            Volume(values, grid) if values.shape == grid.shape else Boxed(values, (*places,), grid)
        )

    def used_box(self, margin: int = 0) -> Box:
        values, held = self._stored
        if not (box := bounding_box(values))[0].stop:
            return box
        return tuple(
            slice(max(own.start + span.start - margin, 0), min(own.start + span.stop + margin, n))
            for span, own, n in zip(box, held, self.grid.shape, strict=True)
        )


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The smallest box around a mask's voxels plus `margin`; empty for an empty mask."""
    in_plane = np.asarray(mask.any(0))
    box = []
    for profile in map(np.asarray, (mask.any((1, 2)), in_plane.any(1), in_plane.any(0))):
        hits = np.flatnonzero(profile).tolist()
        if not hits:
            return (slice(0, 0),) * 3
        box.append(slice(max(hits[0] - margin, 0), min(hits[-1] + 1 + margin, len(profile))))
    return tuple(box)


def box_holding(boxes: Iterable[Box]) -> Box:
    """The smallest around them all; empty without any."""
    spans = list(zip(*boxes, strict=True)) or [(slice(0, 0),)] * 3
    return tuple(slice(min(s.start for s in own), max(s.stop for s in own)) for own in spans)


def label_boxes(labels: Volume) -> dict[int, Box]:
    """The box around each value but 0, in one pass that keeps only the ends of its runs.

    >>> label_boxes(Volume(np.array([[[0, 3, 3, 3, 0]]]), Grid.upright((1, 1, 5), 1.0)))[3][2]
    slice(1, 4, None)
    """
    found = [np.zeros((4, 0), int)]
    for slab in labels.part.slabs():
        starts, lengths = runs_in(slab.array)
        places = np.array(np.unravel_index(starts, slab.grid.shape))
        values, corner = slab.array[*places], [[own.start] for own in labels.grid.box_of(slab.grid)]
        firsts = np.vstack([values, places + corner]).astype(int).compress(values > 0, axis=1)
        found += [firsts, firsts + np.outer((0, 0, 0, 1), lengths[values > 0] - 1)]
    return boxes_by_value(np.hstack(found))


def boxes_by_value(voxels: np.ndarray) -> dict[int, Box]:
    """Each column of `voxels` holds a value, and then its three indices."""
    boxes = {}
    for value in np.unique(voxels[0]).tolist():
        own = voxels[1:].compress(voxels[0] == value, axis=1)
        boxes[value] = tuple(map(slice, own.min(1).tolist(), (own.max(1) + 1).tolist()))
    return boxes


def most_likely(scores: Sequence[np.ndarray] | np.ndarray, source: Grid, target: Grid) -> Volume:
    """On `target`, the index of the highest of `scores`: shares from 0 to 1 that lie on `source`.

    The first is the background's. Each other's lead over it is resampled only where it could win.
    """
    margin = 2 + 2 * int(np.ceil(target.spacing.max() / source.spacing.min()))
    contenders = []
    for index, score in enumerate(scores[1:], start=1):
        possible = score > 0.15
        if (box := bounding_box(possible, margin))[0].stop:
            lead = np.subtract(score[box], scores[0][box], dtype=np.float32)
            contenders.append((index, Volume(lead, source.crop(box)), possible[box]))

    def reach(lead: Volume, possible: np.ndarray, grid: Grid) -> Box:
        near = lead.grid.box_around(grid.corners)
        box = bounding_box(possible[near], margin=1)
        return grid.box_around(lead.grid.crop(near).crop(box).corners) if box[0].stop else box

    def fill(slab: Volume) -> None:
        best = np.zeros(slab.grid.shape, np.float32)
        for index, lead, possible in contenders:
            box = reach(lead, possible, slab.grid)
            if best[box].size:
                own = lead.resample(slab.grid.crop(box)).array
                raise_to(slab.array[box], index, own > best[box])
                np.maximum(best[box], own, out=best[box])

    boxes = [reach(lead, possible, target) for _, lead, possible in contenders]
    used = target.crop(box_holding(box for box in boxes if all(target.crop(box).shape)))
    result = Volume(np.zeros(used.shape, np.uint8), used)
    in_threads(fill, result.slabs())
    return result.padded_to(target)


def raise_to(labels: np.ndarray, label: int, where: np.ndarray) -> None:
    """`labels[where] = label` for a label above all those there, without a branch a voxel."""
    np.maximum(labels, where.view(np.uint8) * np.uint8(label), out=labels)


def resample_labels(labels: Volume, grid: Grid) -> Volume:
    """A label map on `grid`, with smooth edges."""
    if not labels.array.any():
        return Volume(np.zeros(grid.shape, np.uint8), grid)
    array = np.ascontiguousarray(labels.array)
    return most_likely([array == value for value in range(int(array.max()) + 1)], labels.grid, grid)


def labels_on(labels: Volume, grid: Grid) -> np.ndarray:
    """The label nearest to each voxel of `grid`."""
    source = labels.part.aligned(grid.axes)
    array, matrix = source.array, np.linalg.solve(source.grid.affine, grid.affine)
    if not array.size:
        return np.zeros(grid.shape, array.dtype)
    steps = np.diag(matrix)[:3]
    if (abs(matrix[:3, :3] - np.diag(steps)) @ grid.shape).max() > 1e-3:
        from scipy import ndimage

        return ndimage.affine_transform(
            array, matrix, output_shape=grid.shape, order=0, mode="grid-constant"
        )
    # Picking along rows is the slow way, so do it where they are fewest.
    for axis in (0, 1, 2) if prod(grid.shape[:2]) < prod(array.shape[:2]) else (2, 1, 0):
        index = np.floor(matrix[axis, 3] + steps[axis] * np.arange(grid.shape[axis]) + 0.5)
        length = array.shape[axis]
        array = array.take(index.astype(int), axis, mode="clip")
        np.moveaxis(array, axis, 0)[(index < 0) | (index >= length)] = 0
    return array


def interpolate_slices(array: np.ndarray, heights: np.ndarray, count: int) -> np.ndarray:
    """`count` even slices from first to last of those at the rising `heights`."""
    wanted = np.interp(np.linspace(heights[0], heights[-1], count), heights, range(len(array)))
    result = np.empty((count, *array.shape[1:]), array.dtype)
    for plane, place in zip(result, wanted, strict=True):
        below = min(int(place), len(array) - 2)
        share = np.float32(place - below)
        plane[:] = np.rint(array[below] * (1 - share) + array[below + 1] * share)
    return result
