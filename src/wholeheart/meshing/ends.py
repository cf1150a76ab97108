"""Find where vessels end, so that a shell can be left open there.

Distance along the blood's surface, from wherever a vessel is rooted, peaks at each of its ends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import edt
import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from wholeheart.core.structures import ARTERIES, ATRIA, CHAMBERS, VENTRICLES, Label, is_any
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Volume, bounding_box
from wholeheart.io.mesh import Mesh
from wholeheart.meshing.contacts import Stump
from wholeheart.meshing.cuts import Plane
from wholeheart.meshing.fields import labels_at

_SHORTEST_BRANCH_MM = 3.0
_ROOT_MM = 5.0
# Surface beyond a ring over the area within it: a hemisphere has 2, and a tube's end more.
_TUBE_RATIOS = (4.5, 3.0, 2.2)
_OPEN_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class End:
    """A vessel's end: the wall around `vertices` of the blood's surface stops at `plane`."""

    label: int
    plane: Plane
    diameter_mm: float
    vertices: np.ndarray


@dataclass(frozen=True, eq=False)
class _Atrium:
    """The largest ball that fits an atrium."""

    centre: np.ndarray
    radius: float


def find_ends(surface: Mesh, blood: Volume, wall_mm: float, stumps: Sequence[Stump]) -> list[End]:
    """The free ends of arteries and veins. Apexes, appendages and blind roots are none."""
    points = surface.vertices
    labels = labels_at(blood, points)
    edges = np.array([surface.faces.ravel(), np.roll(surface.faces, 1, axis=1).ravel()])
    in_ventricle = is_any(labels, VENTRICLES)
    ventricles = KDTree(points[in_ventricle][::50] if in_ventricle.any() else [points.mean(0)])
    atria = {int(label): _atrium(blood, label) for label in ATRIA if label in labels}

    alike = labels[edges[0]] == labels[edges[1]]
    touching, roots = np.zeros((2, len(points)), bool)
    touching[edges[0, ~alike]] = True
    here, there = labels[edges[:, ~alike]]
    upstream = np.where(is_any(here, ARTERIES), is_any(there, VENTRICLES), is_any(there, CHAMBERS))
    roots[edges[0, ~alike][upstream]] = True
    edges = edges[:, alike & ~in_ventricle[edges[0]]]
    lengths = np.linalg.norm(points.take(edges[0], 0) - points.take(edges[1], 0), axis=1)
    graph = csr_array((lengths, tuple(edges)), shape=(len(points),) * 2)
    roots |= _nearest_ventricles(graph, points, ~in_ventricle, ventricles)
    for label, atrium in atria.items():
        within = np.linalg.norm(points - atrium.centre, axis=1) < 1.3 * atrium.radius
        roots |= within & (labels == label)
    distance = csgraph.dijkstra(graph, indices=np.flatnonzero(roots), min_only=True)
    distance[np.isinf(distance)] = 0

    cut = [end for own in stumps if (end := _at_stump(own, surface, labels, blood, wall_mm))]
    is_cut = np.zeros(len(points), bool)
    for end in cut:
        is_cut[end.vertices] = True
    ends = []
    for branch, fork in _branches(edges, distance):
        if is_cut[branch[0]]:
            continue
        label = int(labels[branch[0]])
        end = _end_of(surface, graph, label, branch, distance[branch] - fork, wall_mm)
        if end is None or _is_junction(end, points, touching):
            continue
        if label not in atria or _is_vein(end, atria[label], ventricles):
            ends.append(end)
    return cut + ends


def _at_stump(
    stump: Stump, surface: Mesh, labels: np.ndarray, blood: Volume, wall_mm: float
) -> End | None:
    """The end where blood was cut off, unless it is too narrow to drain."""
    diameter, voxel = 2 * (stump.area_mm2 / np.pi) ** 0.5, blood.grid.spacing.max()
    own = np.flatnonzero(labels == stump.label)
    reach = 1.2 * wall_mm + voxel
    near = np.isfinite(
        KDTree(stump.points).query(surface.vertices[own], distance_upper_bound=reach)[0]
    )
    if diameter < max(wall_mm, 2 * voxel) or not near.any():
        return None
    centre = stump.points.mean(0)
    depth = np.quantile((stump.points - centre) @ stump.normal, 0.1) - voxel / 2
    return End(stump.label, Plane(centre, stump.normal).moved(depth), diameter, own[near])


def _atrium(blood: Volume, label: Label) -> _Atrium:
    mask = blood.with_array(blood.array == label)
    mask = mask.crop(bounding_box(mask.array))
    mask = mask.crop(tuple(slice(None, None, max(n // 40, 1)) for n in mask.grid.shape))
    depth = edt.edt(np.ascontiguousarray(mask.array), mask.grid.spacing, black_border=True)
    deepest = np.unravel_index(depth.argmax(), depth.shape)
    return _Atrium(mask.grid.to_patient(deepest), float(depth.max()))


def _is_junction(end: End, points: np.ndarray, touching: np.ndarray) -> bool:
    """Whether it runs into another structure, as a duct does, instead of only brushing one."""
    cut_off = end.vertices[(points[end.vertices] - end.plane.point) @ end.plane.normal > 0]
    return bool(touching[cut_off].sum() > 0.5 * len(cut_off) ** 0.5)


def _is_vein(end: End, atrium: _Atrium, ventricles: KDTree) -> bool:
    """Veins lead away from the ventricles or backwards. Appendages reach forwards over them."""
    tip_gap, centre_gap = ventricles.query([end.plane.point, atrium.centre])[0]
    forwards = atrium.centre[1] - end.plane.point[1]
    is_appendage = forwards > 0.5 * atrium.radius and tip_gap < centre_gap + 0.5 * atrium.radius
    return end.diameter_mm < 1.6 * atrium.radius and not is_appendage


def _nearest_ventricles(
    graph: csr_array, points: np.ndarray, chosen: np.ndarray, ventricles: KDTree
) -> np.ndarray:
    """The part of each vessel that is nearest the ventricles: its root, even if that is blind."""
    count, piece = csgraph.connected_components(graph, directed=False)
    sample = np.flatnonzero(chosen)[::5]
    gap, least = np.full(len(points), np.inf), np.full(count, np.inf)
    gap[sample] = ventricles.query(points[sample])[0]
    np.minimum.at(least, piece[sample], gap[sample])
    return gap < least[piece] + np.minimum(_ROOT_MM, least[piece] + 1)


def _branches(edges: np.ndarray, distance: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """For each clear peak of `distance`: its vertices from the top down, and where it forks off."""
    order = np.argsort(distance, kind="stable")
    rank = np.argsort(order)
    uphill = rank.copy()
    np.maximum.at(uphill, edges[0], rank[edges[1]])
    peak = _followed(order[uphill])

    between = edges[:, peak[edges[0]] < peak[edges[1]]]
    saddles = distance[between].min(0)
    highest_first = np.argsort(-saddles)
    pairs = peak[between][:, highest_first]
    firsts = np.sort(np.unique(pairs[0] * len(peak) + pairs[1], return_index=True)[1])
    joined: dict[int, int] = {}
    owner, forks = np.arange(len(peak)), np.zeros(len(peak))
    for pair, saddle in zip(pairs.T[firsts].tolist(), saddles[highest_first][firsts], strict=True):
        tops = [_top(joined, one) for one in pair]
        if tops[0] != tops[1]:
            lower = int(rank[tops[1]] < rank[tops[0]])
            joined[tops[lower]] = tops[1 - lower]
            forks[tops[lower]] = saddle
            if distance[tops[lower]] - saddle < _SHORTEST_BRANCH_MM:
                owner[tops[lower]] = pair[1 - lower]

    tip = _followed(owner)[peak]
    members = order[::-1][distance[tip[order[::-1]]] >= _SHORTEST_BRANCH_MM]
    members = members[np.argsort(tip[members], kind="stable")]
    for branch in np.split(members, np.flatnonzero(np.diff(tip[members])) + 1):
        if branch.size:
            yield branch, forks[tip[branch[0]]]


def _followed(links: np.ndarray) -> np.ndarray:
    """Where each chain of links ends."""
    while not np.array_equal(further := links[links], links):
        links = further
    return links


def _top(joined: dict[int, int], peak: int) -> int:
    while peak in joined:
        joined[peak] = joined.get(joined[peak], joined[peak])
        peak = joined[peak]
    return peak


def _end_of(
    surface: Mesh, graph: csr_array, label: int, branch: np.ndarray, run: np.ndarray, wall_mm: float
) -> End | None:
    """The cut across a branch, if it ends as a tube does. `run` falls to 0 at its fork."""
    areas = surface.vertex_areas[branch]
    sections = areas.cumsum(0)  # The area and direction of the ring that bounds those so far.
    ratios = np.linalg.norm(areas, axis=1).cumsum() / np.linalg.norm(sections, axis=1)
    step = float(graph[branch[:50]].data.max(initial=0))
    for ratio in _TUBE_RATIOS:
        # A ring is a step wide, so on a thin vessel it must lie several below the tip.
        eligible = (run > 0) & (run < run[0] - ratio * step)
        last = np.argmax(eligible & (ratios > ratio))
        if last == 0:
            continue
        cap, section = branch[: last + 1], float(np.linalg.norm(sections[last]))
        normal = sections[last] / section
        heights = surface.vertices[cap] @ normal
        downwards = np.argsort(-heights)
        opened = np.argmax((areas[downwards] @ normal).cumsum() > _OPEN_SHARE * section)
        height = heights[downwards[opened]] - step / 2
        # Where a loop's two arms meet is a peak too, but no single ring lies below it.
        in_ring = run[: last + 1] < run[last] + step
        ring = cap[in_ring]
        if np.quantile(heights[in_ring], 0.95) < height and _is_connected(graph, ring):
            if (flat := _flat_face(areas[: last + 1], normal, section)).any():
                normal = unit(areas[: last + 1][flat].sum(0, keepdims=True))[0]
                heights = surface.vertices[cap] @ normal
                height = np.median(heights[flat]) - step
            centre = surface.vertices[cap[heights > height]].mean(0)
            plane = Plane(centre + (height - centre @ normal) * normal, normal)
            diameter = 2 * (section / np.pi) ** 0.5
            stem = branch[run > run[last] - 2 * wall_mm - diameter / 4]
            # A short vein's branch spreads over its atrium, whose wall must stay.
            off_axis = np.linalg.norm(np.cross(surface.vertices[stem] - centre, normal), axis=1)
            stem = stem[off_axis < 0.75 * diameter + step]
            return End(label, plane, diameter, stem) if stem.size else None
    return None


def _flat_face(areas: np.ndarray, normal: np.ndarray, section: float) -> np.ndarray:
    """The vertices of a flat end, as the edge of a scan leaves at any slant; else none."""
    normals = unit(areas)
    for degrees in (60, 40, 25, 15, 10):
        flat = normals @ normal > np.cos(np.radians(degrees))
        total = areas[flat].sum(0, keepdims=True)
        normal = unit(total)[0]
    return flat & (np.linalg.norm(total) > 0.3 * section)


def _is_connected(graph: csr_array, vertices: np.ndarray) -> bool:
    piece = csgraph.connected_components(graph[vertices][:, vertices], directed=False)[1]
    return bool(np.bincount(piece).max() > 0.9 * len(vertices))
