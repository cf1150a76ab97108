"""Where blood touches blood, and so where a hollow model is open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import cc3d
import numpy as np
from numpy.typing import ArrayLike

from wholeheart.core.vectors import unit
from wholeheart.core.volume import Grid, Volume

Pair = tuple[int, int]

_REMOVED = 255
_AXES = np.eye(3, dtype=int)
_NEIGHBOURS_AND_SELF = np.vstack([_AXES, -_AXES, [0, 0, 0]])
_DIAGONALS = [np.array(s) for s in product((-1, 0, 1), repeat=3) if np.count_nonzero(s) > 1]
_NEIGHBOURHOOD = np.array(list(product((-2, 0, 2), repeat=3)))


@dataclass(frozen=True, eq=False)
class ContactPatch:
    """Faces between two `labels`, the lower first. Each lies a step of `steps` from its voxel."""

    labels: Pair
    voxels: np.ndarray
    steps: np.ndarray
    grid: Grid

    @property
    def points(self) -> np.ndarray:
        return self.grid.to_patient(self.voxels + self.steps / 2)

    @property
    def area_mm2(self) -> float:
        # The faces are a staircase. Their shadows along the three axes give the plane's area.
        face_areas = 1000 * self.grid.voxel_ml / self.grid.spacing
        return float(np.linalg.norm(self.steps.sum(0) * face_areas))

    def distances_to(self, position: ArrayLike) -> np.ndarray:
        return np.linalg.norm(self.points - position, axis=1)

    def part(self, chosen: np.ndarray) -> "ContactPatch":
        return replace(self, voxels=self.voxels[chosen], steps=self.steps[chosen])


@dataclass(frozen=True, eq=False)
class Stump:
    """Where blood was cut off: the `points` of the bare face, and its outward `normal`."""

    label: int
    points: np.ndarray
    normal: np.ndarray
    area_mm2: float


def stumps_of(kept: Volume, removed: np.ndarray) -> list[Stump]:
    """Where the labels `kept` meet the voxels `removed`. Neither may reach the array's edge."""
    marked = np.where(removed, np.uint8(_REMOVED), kept.array)
    stumps = []
    for patch in patches_of(kept.with_array(marked)):
        if patch.labels[1] == _REMOVED:
            signs = np.where(removed[*patch.voxels.T], -1, 1)[:, None]
            normal = (signs * patch.steps).sum(0) @ np.linalg.inv(kept.grid.axes)
            stumps.append(Stump(patch.labels[0], patch.points, unit(normal), patch.area_mm2))
    return stumps


def bridge_diagonals(blood: np.ndarray) -> None:
    """Join pieces of one label that meet only at an edge or corner, as thin oblique vessels do."""
    pieces, count = cc3d.connected_components(blood, connectivity=6, return_N=True)
    sizes = cc3d.statistics(pieces, no_slice_conversion=True)["voxel_counts"]
    label_of = np.zeros(count + 1, np.uint8)
    label_of[pieces[blood > 0]] = blood[blood > 0]
    lesser = label_of > 0
    for label in np.unique(label_of):
        lesser[np.where(label_of == label, sizes, 0).argmax()] = False
    voxels = np.argwhere(lesser[pieces])
    own = pieces[tuple(voxels.T)]
    joined: set[frozenset[int]] = set()
    for step in _DIAGONALS:
        other = pieces[tuple((voxels + step).T)]
        for at in np.flatnonzero((other != own) & (label_of[other] == label_of[own])):
            pair = frozenset((own[at], other[at]))
            if pair not in joined and _bridge(blood, voxels[at], step):
                joined.add(pair)


def _bridge(blood: np.ndarray, start: np.ndarray, step: np.ndarray) -> bool:
    """Fill a way to `start + step` through faces, if one touches no other label."""
    label = blood[tuple(start)]
    for moves in permutations(np.diag(step)[step != 0]):
        way = start + np.cumsum(moves, axis=0)[:-1]
        around = blood[tuple((way[:, None] + _NEIGHBOURS_AND_SELF).T)]
        if ((around == 0) | (around == label)).all():
            blood[tuple(way.T)] = label
            return True
    return False


def patches_of(blood: Volume) -> list[ContactPatch]:
    """Each separate place where two labels touch, the largest first."""
    voxels, steps, pairs = _shared_faces(blood.array)
    keys, patches = pairs.astype(int) @ (256, 1), []
    for key in np.unique(keys).tolist():
        whole = ContactPatch(divmod(key, 256), voxels, steps, blood.grid).part(keys == key)
        here = whole.voxels - whole.voxels.min(0)
        touching = np.zeros(here.max(0) + 2, bool)
        touching[*here.T] = touching[*(here + whole.steps).T] = True
        numbers = cc3d.connected_components(touching)[*here.T]
        patches += [whole.part(numbers == number) for number in np.unique(numbers)]
    return sorted(patches, key=lambda patch: -patch.area_mm2)


def wall_off(blood: np.ndarray, patches: Sequence[ContactPatch]) -> None:
    """Clear one voxel at each face of `patches`, on the side that is thicker there."""
    if not patches:
        return
    sides = np.hstack([[patch.voxels, patch.voxels + patch.steps] for patch in patches])
    bulk = sum(blood[tuple((sides + step).T)] == blood[tuple(sides.T)] for step in _NEIGHBOURHOOD)
    blood[tuple(sides[np.argmax(bulk, axis=1), np.arange(sides.shape[1])].T)] = 0


def _shared_faces(blood: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each face between labels: a voxel, the step across the face, and the sorted labels."""
    flat, voxels, steps = blood.ravel(), [], []
    for step in _AXES:
        stride = np.ravel_multi_index(step, blood.shape)
        before, after = flat[:-stride], flat[stride:]
        changes = np.flatnonzero(before != after)
        changes = changes[(before[changes] > 0) & (after[changes] > 0)]
        voxels.append(np.column_stack(np.unravel_index(changes, blood.shape)))
        steps.append(np.tile(step, (len(changes), 1)))
    at, across = np.vstack(voxels), np.vstack(steps)
    pairs = np.column_stack([blood[tuple(at.T)], blood[tuple((at + across).T)]])
    return at, across, np.sort(pairs, axis=1)
