"""Branching tubes: grown toward tips, eased around what is in their way, and drawn. In voxels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from wholeheart.core.vectors import unit
from wholeheart.synthesis.shapes import Random, distance_to

_STEP = 3.0  # Between nodes.


@dataclass
class Tree:
    """Each node's parent comes before it, and a root is its own parent."""

    points: np.ndarray
    parents: np.ndarray
    radii: np.ndarray

    @classmethod
    def rooted(cls, *roots: np.ndarray) -> "Tree":
        return cls(np.array(roots, float), np.arange(len(roots)), np.zeros(len(roots)))

    @property
    def headings(self) -> np.ndarray:
        return unit(self.points - self.points[self.parents])

    def add_paths(self, paths: Iterable[np.ndarray], parent: int | None = None) -> None:
        """Join each to the node `parent`, or else to the node nearest to its start."""
        for path in paths:
            last = np.square(self.points - path[0]).sum(1).argmin() if parent is None else parent
            for point in path:
                last = self._extend(int(last), point, np.zeros(3))

    def reach(self, tips: np.ndarray, sources: np.ndarray, rng: Random) -> None:
        """Send a branch to each tip in turn, from the nodes `sources` or from a new branch.

        A branch starts where the way from the root and its own length cost least together, which
        makes it leave at an acute angle.
        """
        cosine = rng.uniform(0.55, 0.75)
        way = np.zeros(len(self.points))
        for node, parent in enumerate(self.parents):
            way[node] = way[parent] + cosine * _STEP
        way[~sources] = np.inf
        for tip, bow in zip(tips, rng.normal(0, 0.07, tips.shape), strict=True):
            offsets = self.points - tip
            start = int((np.sqrt(np.einsum("ni,ni->n", offsets, offsets)) + way).argmin())
            added = self._extend(start, tip, bow) + 1 - len(way)
            way = np.append(way, way[start] + cosine * _STEP * np.arange(1, added + 1))

    def _extend(self, start: int, end: np.ndarray, bow: np.ndarray) -> int:
        span, first = end - self.points[start], len(self.points)
        length = float(np.sqrt(span @ span))
        count = max(round(length / _STEP), 1)
        share = np.arange(1, count + 1)[:, None] / count
        added = self.points[start] + share * (span + 4 * (1 - share) * length * bow)
        self.points = np.concatenate([self.points, added])
        self.parents = np.concatenate([self.parents, [start], np.arange(first, first + count - 1)])
        return first + count - 1

    def share_flow(self, radius: float, power: float = 1 / 3) -> None:
        """Murray's law: radii go with a `power` of the length fed, up to `radius` for all of it."""
        fed = np.ones(len(self.points))
        for node, parent in reversed(list(enumerate(self.parents))):
            fed[parent] += fed[node] * (parent != node)
        self.radii = radius * (fed / len(fed)) ** power

    def settle(self, room: np.ndarray, others: Iterable["Tree"], gap: float) -> None:
        """Smooth the forks, and move out of solid tissue and to `gap` from the `others`.

        `room` is from `room_in`. Twigs that stay in solid tissue lose their radius.
        """
        nodes = np.arange(len(self.points))
        links = sparse.csr_array((self.radii**2, (nodes, self.parents)), (len(nodes),) * 2)
        links += links.T
        around = sparse.diags_array(1 / links.sum(1)) @ links
        moves = (self.parents != nodes)[:, None]
        balls = np.vstack([np.column_stack([own.points, own.radii]) for own in others])
        balls = balls[balls[:, 3] > 0.6]
        search = KDTree(balls[:, :3])

        def room_at(points: np.ndarray) -> np.ndarray:
            return ndimage.map_coordinates(room, points.T / 2, order=1, mode="nearest")

        for _ in range(7):
            self.points += 0.25 * moves * (around @ self.points - self.points)
            here = room_at(self.points)
            outward = unit(np.stack([room_at(self.points + axis) - here for axis in np.eye(3)], 1))
            push = outward * (0.8 * self.radii - here).clip(0, 3)[:, None]
            apart, nearest = search.query(self.points, distance_upper_bound=12)
            ball = balls[nearest.clip(max=len(balls) - 1)]
            overlap = (self.radii + ball[:, 3] + gap - apart).clip(0, 2)
            push += unit(self.points - ball[:, :3]) * overlap[:, None]
            self.points += moves * (0.6 * push + 0.5 * (around @ push))
        lost = (room_at(self.points) < -1) & (self.radii < 1.8)
        for node, parent in enumerate(self.parents):
            lost[node] |= lost[parent]
        self.radii[lost] = 0

    def segments(self) -> np.ndarray:
        """From each node's parent to it, as points with radii. A side branch starts thin."""
        ends = np.column_stack([self.points, self.radii])
        starts = ends[self.parents]
        starts[:, 3] = np.minimum(starts[:, 3], 1.2 * self.radii)
        return np.stack([starts, ends], 1)[self.radii > 0]

    def twigs(self, rng: Random) -> np.ndarray:
        """Segments thinner than a voxel, which leave the smaller branches."""
        small = (self.radii > 0) & (self.radii < 1.6)
        starts, count = self.points[small], int(small.sum())
        turned = unit(self.headings[small] + rng.normal(0, 0.65, (count, 3)))
        ends = starts + turned * rng.uniform(2, 9, (count, 1))
        radii = rng.uniform(0.5, 1, count) * rng.uniform(0.4, 0.7)
        return np.stack([np.column_stack([starts, radii]), np.column_stack([ends, 0.6 * radii])], 1)


def room_in(free: np.ndarray) -> np.ndarray:
    """The distance to what is not `free`, negative inside that, on every second voxel."""
    free = free[::2, ::2, ::2]
    return 2 * (distance_to(~free) - distance_to(free)) + np.where(free, np.float32(-1), 1)


def filled_by(segments: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """About the percentage of each voxel that tubes along (n, 2, 4) `segments` fill."""
    filled = np.zeros(shape, np.uint8)
    starts, spans = segments[:, 0], segments[:, 1] - segments[:, 0]
    counts = 1 + np.linalg.norm(spans[:, :3], axis=1) / np.maximum(0.5 * starts[:, 3], 0.7)
    counts = counts.astype(int)
    own = np.repeat(np.arange(len(counts)), counts)
    share = (counts.cumsum()[own] - np.arange(len(own))) / counts[own]
    balls = (starts[own] + share[:, None] * spans[own]).astype(np.float32)
    # So many voxels a side hold all that a ball touches.
    widths = np.ceil(2 * balls[:, 3] + 1).astype(int)
    for width in np.unique(widths):
        *centres, radii = balls[widths == width].T[..., None, None, None]
        squared, index = np.float32(0), np.intp(0)
        lattice = np.indices((width,) * 3, sparse=True)
        for centre, steps, length in zip(centres, lattice, shape, strict=True):
            place = (np.ceil(centre - radii - 0.5).astype(np.intp) + steps).clip(0, length - 1)
            squared, index = (
                squared + (place.astype(np.float32) - centre) ** 2,
                index * length + place,
            )
        inside = (radii + 0.5 - np.sqrt(squared)).clip(0, 1) * (100 * radii + 30).clip(max=100)
        np.maximum.at(filled.ravel(), index.ravel(), inside.astype(np.uint8).ravel())
    return filled
