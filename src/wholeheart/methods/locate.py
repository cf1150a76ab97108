"""Find the body in a scan, and the heart in the body."""

from dataclasses import dataclass

import numpy as np

from wholeheart.core.errors import InputError, NoHeartError
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.masks import largest_component
from wholeheart.core.volume import Grid, Volume, bounding_box
from wholeheart.io.scan import GEOMETRY_ADVICE, has_blank_geometry
from wholeheart.methods.inference.framing import CUBE_SIDE, SIZE_MULTIPLE, heart_scale
from wholeheart.methods.inference.runtime import Network

_LEAST_LOGIT = 1.0
_VOXELS_ACROSS_BODY = 42
_MOST_VOXELS = 4_000_000
_FEWEST_HEART_VOXELS = 60
_LONGEST_CUBE_WIDTHS = 2.2
# From an adult heart's centre, in millimetres: the hila, the spine, the hiatus and the neck.
_REACH_MM = np.array([[-115, -90, -125], [105, 130, 160]])


@dataclass(frozen=True)
class Body:
    """The corners of the box around the body, its centre, and how wide it is.

    `width` is the side of a square as large as the body's cross-section.
    """

    corners: np.ndarray
    centre: np.ndarray
    width: float

    @classmethod
    def of(cls, scan: Volume) -> "Body":
        scan = scan.aligned()
        strides = [max(length // 100, 1) for length in scan.grid.shape]
        sketch = scan.crop(tuple(slice(stride // 2, None, stride) for stride in strides))
        body = sketch.array > -300
        rows, columns = body.sum(2, np.int16), body.sum((0, 1), np.int32)
        areas = rows.sum(1) * sketch.grid.spacing[1:].prod()
        if columns.sum() < 0.002 * body.size:
            raise no_heart("it shows no body")
        width = float(np.sqrt(np.percentile(areas[areas > 0], 90)))
        _check_body_size(width, scan.grid)
        profiles = rows.sum(1), rows.sum(0), columns
        centre = sketch.grid.to_patient([own @ np.arange(len(own)) / own.sum() for own in profiles])
        return cls(sketch.grid.crop(bounding_box(body, margin=3)).corners, centre, width)


@dataclass(frozen=True)
class Site:
    """Where a heart is, in patient millimetres, and how large."""

    centre: np.ndarray
    volume_ml: float

    @classmethod
    def of(cls, heart: Volume) -> "Site":
        voxels = np.argwhere(heart.array)
        return cls(heart.grid.to_patient(voxels.mean(0)), len(voxels) * heart.grid.voxel_ml)

    def reach(self, scan: Grid) -> np.ndarray:
        """Two opposite corners of the part of the scan that holds the heart and its vessels."""
        wanted = self.centre + _REACH_MM * heart_scale(self.volume_ml)
        return np.clip(wanted, scan.corners.min(0), scan.corners.max(0))


def locate(scan: Volume, network: Network) -> Site:
    """Run the coarse network on a grid scaled to the body, so that infants fill it too."""
    return _find(scan, network, [search_grid(Body.of(scan))])


def search_grid(body: Body) -> Grid:
    least = np.cbrt(np.ptp(body.corners, 0).prod() / _MOST_VOXELS)
    spacing = max(body.width / _VOXELS_ACROSS_BODY, least)
    return Grid.covering(body.corners, spacing, SIZE_MULTIPLE)


def locate_in_cube(scan: Volume, network: Network) -> Site:
    """The same with the body resized to a cube, as in the congenital paper."""
    return _find(scan, network, search_cubes(Body.of(scan)))


def search_cubes(body: Body) -> list[Grid]:
    """A scan much longer than a chest is searched in overlapping parts."""
    low, extent = body.corners.min(0), np.ptp(body.corners, 0)
    spare = max(extent[2] - _LONGEST_CUBE_WIDTHS * body.width, 0)
    steps = (extent - (0, 0, spare)) / CUBE_SIDE
    rises = np.linspace(0, spare, int(np.ceil(spare / body.width)) + 1)
    origins = [low + steps / 2 + (0, 0, rise) for rise in rises]
    return [Grid.upright((CUBE_SIDE,) * 3, steps[::-1], origin) for origin in origins]


def no_heart(reason: str) -> NoHeartError:
    return NoHeartError(
        f"No heart was found in the scan: {reason}. Give a scan that covers the chest. If this one "
        "does, check the orientation and spacing in its header."
    )


def _find(scan: Volume, network: Network, grids: list[Grid]) -> Site:
    """The largest heart on any of the grids."""
    found = (likeliest_heart(scan.resample(grid, OUTSIDE_HU), network) for grid in grids)
    sites = [site for site, logit in found if site and logit >= _LEAST_LOGIT]
    if not sites:
        raise no_heart("nothing in it looks like one")
    return max(sites, key=lambda site: site.volume_ml)


def likeliest_heart(image: Volume, network: Network) -> tuple[Site | None, float]:
    """What a coarse network finds in an image, and its median logit there."""
    logits = network(image.array[None, None])[0, 0]
    heart = largest_component((logits > 0) & (image.array > OUTSIDE_HU))
    if heart.sum() < _FEWEST_HEART_VOXELS:
        return None, 0.0
    return Site.of(image.with_array(heart)), float(np.median(logits[heart]))


def _check_body_size(width: float, grid: Grid) -> None:
    # Adults reach 400 mm, but under a blank header a child's tight field of view is far likelier.
    if not 15 < width < (330 if has_blank_geometry(grid) else 520):
        raise InputError(
            f"The scan's voxel size ({' x '.join(f'{mm:g}' for mm in grid.spacing[::-1])} mm) "
            f"makes the body about {width:.0f} mm across, so its header cannot be right. "
            + GEOMETRY_ADVICE
        )
