"""The part of the pool that each point of a graph stands for, and the necks between the parts."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from wholeheart.core.masks import grown
from wholeheart.methods.matching.frame import HeartFrame
from wholeheart.methods.matching.graph import Graph


@dataclass(frozen=True)
class Territories:
    """`owners` holds 1 + the index of each voxel's point, and 0 where no point is reached."""

    owners: np.ndarray
    count: int
    pairs: np.ndarray  # The points whose territories touch, widest neck first.
    necks: np.ndarray  # The radius, in voxels, of the largest ball that passes between them.

    def shares(self, labels: np.ndarray, wanted: tuple[int, ...]) -> np.ndarray:
        """For each point, the share of its territory that has each wanted label."""
        inside = self.owners > 0
        owners, values = self.owners[inside] - 1, labels[inside]
        counts = [np.bincount(owners[values == label], minlength=self.count) for label in wanted]
        return np.transpose(counts / np.maximum(np.bincount(owners, minlength=self.count), 1))

    def openings(self, frame: HeartFrame, chamber: np.ndarray) -> np.ndarray:
        """For each point, the radius in voxels of its widest opening into the mask `chamber`."""
        rim = grown(chamber, 2) & (self.owners > 0)
        widest = np.zeros(self.count)
        np.maximum.at(widest, self.owners[rim] - 1, frame.blood_depth[rim])
        return widest


def grow_territories(frame: HeartFrame, graph: Graph) -> Territories:
    """Grow a region from each point, slowly near walls, so that regions meet at necks."""
    inside = frame.depth > 0
    depth = frame.depth[inside]
    number = np.full(inside.shape, -1, np.int32)
    number[inside] = np.arange(len(depth))
    steps = []
    for axis in range(3):
        along = np.moveaxis(number, axis, 0)
        both = (along[1:] >= 0) & (along[:-1] >= 0)
        steps.append([along[1:][both], along[:-1][both]])
    first, second = np.hstack(steps)
    slowness = (depth[first] * depth[second]) ** -1.0
    links = coo_array((slowness, (first, second)), shape=(len(depth),) * 2)
    seeds = number[tuple(frame.to_index(graph.points).T)]
    sources = dijkstra(links, False, seeds, return_predecessors=True, min_only=True)[2]

    owner_of_seed = np.zeros(len(depth) + 1, np.int32)
    owner_of_seed[seeds] = 1 + np.arange(len(seeds))
    owner = owner_of_seed[np.maximum(sources, -1)]
    owners = np.zeros(inside.shape, np.int32)
    owners[inside] = owner

    border = owner[first] != owner[second]
    first, second = first[border], second[border]
    necks = np.minimum(depth[first], depth[second])
    order = np.argsort(-necks, kind="stable")
    pairs = np.sort(np.column_stack([owner[first], owner[second]])[order] - 1, axis=1)
    widest = np.sort(np.unique(pairs @ [len(seeds), 1], return_index=True)[1])
    return Territories(owners, len(seeds), pairs[widest], necks[order][widest])
