"""A structure's voxels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from wholeheart.core.intensity import in_view
from wholeheart.core.masks import grown, specks_in
from wholeheart.core.structures import Structure
from wholeheart.core.volume import Box, Grid, Volume, bounding_box, label_boxes, most_likely

_STRAY_VOXELS = 4  # So few at the scan's edge are a slip of the brush.
_TOUCHING_MM = 2.0  # Beside padding, a network's edges are no more exact.
_SPECK_MM2 = 10.0
_SPECK_SHARE = 0.015  # Of a face of a cube as large as the structure, so that thin ones stay.


@dataclass(frozen=True)
class Region:
    """A structure's boolean `mask`, cropped to it. `cut_off`: the scan ends inside it."""

    structure: Structure
    mask: Volume
    cut_off: bool

    @classmethod
    def of(cls, structure: Structure, mask: Volume, scan: Grid) -> "Region | None":
        """From a mask on any part of the grid `scan`. None if it is empty."""
        mask = mask.trimmed()
        if not mask.array.size:
            return None
        at_edge = sum(
            np.count_nonzero(mask.array.take(end, axis))
            for axis, span in enumerate(scan.box_of(mask.grid))
            for end, touches in ((0, span.start == 0), (-1, span.stop == scan.shape[axis]))
            if touches
        )
        return cls(structure, mask, bool(at_edge > _STRAY_VOXELS))

    def seen_in(self, image: Volume | None) -> "Region":
        """Cut off also where it reaches a part of a result's `image` that is out of view."""
        if self.cut_off or image is None:
            return self
        steps = max(round(_TOUCHING_MM / image.grid.spacing.min()), 1)
        corners, reach = self.mask.grid.corners, (steps + 1) * image.grid.spacing.max()
        near = image.crop(image.grid.box_around(np.vstack([corners - reach, corners + reach])))
        unseen = ~in_view(near.array)
        if not unseen.any():
            return self
        rim = near.with_array(grown(unseen, steps)).trimmed()
        mask = self.mask.crop(self.mask.grid.box_around(rim.grid.corners))
        if not mask.array.size:
            return self
        at_edge = np.count_nonzero(mask.array & (rim.resample(mask.grid).array > 0.5))
        return replace(self, cut_off=bool(at_edge > _STRAY_VOXELS))

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.mask.array)) * self.mask.grid.voxel_ml

    def without_specks(self) -> "Region":
        """Less the islands and pinholes in each axial slice that a planner would have to delete."""
        speck_mm2 = min(_SPECK_MM2, _SPECK_SHARE * (1000 * self.volume_ml) ** (2 / 3))
        mask = self.mask.with_array(self.mask.array.copy())
        upright = mask.aligned()
        specks = specks_in(upright.array, speck_mm2 / upright.grid.spacing[1:].prod())
        upright.array[np.unravel_index(specks, upright.grid.shape)] ^= True
        box = bounding_box(mask.array)
        return replace(self, mask=mask.crop(box)) if box[0].stop else self


def likely_part(probability: Volume, grid: Grid) -> Volume:
    """Where it is over a half, as a boolean mask on a crop of `grid`."""
    half = np.broadcast_to(np.float32(0.5), probability.grid.shape)
    part = most_likely([half, probability.array], probability.grid, grid).part
    return part.with_array(part.array > 0)


def box_of_all(parts: Iterable[Volume], grid: Grid, margin: ArrayLike = 0) -> Box:
    """The box on `grid` that holds these crops of it, and `margin` more voxels where it can."""
    ends = np.array([[(s.start, s.stop) for s in grid.box_of(part.grid)] for part in parts])
    low, high = ends[..., 0].min(0) - margin, ends[..., 1].max(0) + margin
    return tuple(map(slice, low.clip(0).tolist(), np.minimum(high, grid.shape).tolist()))


def regions_in(labels: Volume, structures: Iterable[Structure], scan: Grid) -> list[Region]:
    """Those of `structures` whose value is in a map that lies on any part of the grid `scan`."""
    boxes = label_boxes(labels)
    parts = ((own, labels.crop(boxes[own.label])) for own in structures if own.label in boxes)
    masks = ((own, part.with_array(part.array == int(own.label))) for own, part in parts)
    return [region for own, mask in masks if (region := Region.of(own, mask, scan))]
