"""A wall of even thickness, grown outward from the blood's surface."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from wholeheart.core.threads import usable_cores
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.mesh import Mesh
from wholeheart.meshing.ends import End
from wholeheart.meshing.fields import steps_within
from wholeheart.meshing.pieces import corners_around

_ALLOWANCE = 1.04  # Flat triangles cut inside a rounded wall.
_COARSEST_MM = 2.5


def wall_field(surface: Mesh, ends: list[End], thickness: float, grid: Grid) -> Volume:
    """On `grid`, positive within `thickness` of `surface`, except past its `ends`."""
    # Distance changes slowly that far from the surface, so a coarser grid holds it.
    steps = np.maximum(min(thickness / 2, _COARSEST_MM) / grid.spacing, 1)
    counts = np.ceil(grid.shape / steps) + 1
    coarse = Grid.from_axes(counts, grid.axes * steps, grid.affine[:3, 3])
    normals = unit(surface.vertex_areas)

    def around(chosen: np.ndarray, part: Grid) -> np.ndarray:
        radius = 0.6 * float(np.sort(grid.spacing)[1:].mean())
        return _depth(surface.vertices[chosen], normals[chosen], radius, thickness, part)

    # An end cuts only its own wall, never that of a neighbour.
    uncut = np.ones(len(normals), bool)
    for end in ends:
        uncut[end.vertices] = False
    field = Volume(around(uncut, coarse), coarse)
    for end in ends:
        corners = corners_around(surface.vertices[end.vertices], _reach(thickness, coarse))
        near = field.crop(coarse.box_around(corners))
        stump = np.minimum(around(end.vertices, near.grid), end.plane.depth_on(near.grid))
        np.maximum(near.array, stump, out=near.array)
    return field.resample(grid, fill=-1)


def _reach(thickness: float, grid: Grid) -> float:
    return thickness * _ALLOWANCE + 1.5 * float(grid.spacing.max())


def _depth(
    points: np.ndarray, normals: np.ndarray, radius: float, thickness: float, grid: Grid
) -> np.ndarray:
    """`thickness` less the distance to a surface, taken as a disc of `radius` at each point."""
    reach = _reach(thickness, grid)
    near = np.zeros(grid.shape, bool)
    near[tuple(np.rint(grid.to_index(points)).astype(int).T)] = True
    near = ndimage.maximum_filter(near, 2 * steps_within(grid, reach) + 1)
    places = grid.to_patient(np.argwhere(near))
    tree = KDTree(points, leafsize=24, balanced_tree=False)
    distances, nearest = tree.query(places, distance_upper_bound=reach, workers=usable_cores())
    hit = np.isfinite(distances)
    offsets = places[hit] - points.take(nearest[hit], 0)
    heights = np.einsum("ij,ij->i", offsets, normals.take(nearest[hit], 0))
    sideways = np.sqrt(np.maximum(distances[hit] ** 2 - heights**2, 0))
    distances[hit] = np.hypot(heights, np.maximum(sideways - radius, 0))
    depth = np.full(grid.shape, thickness * _ALLOWANCE - reach, np.float32)
    depth[near] = thickness * _ALLOWANCE - np.minimum(distances, reach)
    return depth
