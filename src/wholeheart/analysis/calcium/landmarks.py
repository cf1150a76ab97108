"""Distances from anywhere near the heart to its parts."""

from collections.abc import Iterable
from dataclasses import dataclass

import edt
import numpy as np
from scipy.spatial import KDTree

from wholeheart.analysis.calcium.arteries import CentreLines
from wholeheart.core.masks import grown
from wholeheart.core.structures import Label
from wholeheart.core.threads import usable_cores
from wholeheart.core.volume import Volume, bounding_box

_LABELS = tuple(label for label in Label if label <= Label.PA)
_FINEST_MM = 0.8  # The outlines are no more exact than this.
_TOP_MM = 20  # Outlines end at different heights, some of them below the left main artery.
_ORIGIN_RADIUS_MM = 60  # From the aorta's axis to the first branches of the left coronary artery.
_BEHIND_AORTA_MM = 10  # Further back lie the bronchi and their lymph nodes, which calcify too.


@dataclass(frozen=True)
class Distances:
    """Millimetres for each of some voxels. `depth` in the heart is negative outside it.

    `is_at_origin` marks where the coronary arteries begin, in the heart's top or above it.
    `to_artery` is to the nearest one's centre line, and infinite if none was traced.
    """

    depth: np.ndarray
    is_at_origin: np.ndarray
    to: dict[Label, np.ndarray]
    to_artery: np.ndarray


class Landmarks:
    """Built from maps whose axes run to the head, the back and the left."""

    def __init__(self, heart: Volume, labels: Volume, lines: CentreLines) -> None:
        self._steps = np.ceil(_FINEST_MM / heart.grid.spacing).astype(int)
        every = tuple(slice(step // 2, None, step) for step in self._steps.tolist())
        grid = heart.grid.crop(every)
        self._spacing = grid.spacing
        inside, parts = heart.array[every] > 0, labels.array[every]
        self._parts = parts
        self._trees: dict[Label, KDTree] = {}
        self._to_aorta = self._away(parts == int(Label.Ao))
        self._depth = -self._away(inside)
        box = bounding_box(inside, margin=1)
        self._depth[box] += self._away(~inside[box])
        self._origin = self._coronary_origin(inside, parts == int(Label.Ao))
        voxels = np.rint(grid.to_index(np.vstack([np.zeros((0, 3)), *lines.values()]))).astype(int)
        on_line = np.zeros_like(inside)
        on_line[tuple(voxels[((voxels >= 0) & (voxels < grid.shape)).all(1)].T)] = True
        self._to_artery = self._away(on_line)

    def at(self, voxels: np.ndarray, labels: Iterable[Label] = _LABELS) -> Distances:
        """For many `voxels`, ask for no other of the `labels` than the aorta."""
        index = tuple(np.minimum(voxels // self._steps, np.subtract(self._depth.shape, 1)).T)
        to = {label: self._to(label, index) for label in labels}
        return Distances(self._depth[index], self._origin[index], to, self._to_artery[index])

    def _to(self, label: Label, index: tuple[np.ndarray, ...]) -> np.ndarray:
        if label == Label.Ao:
            return self._to_aorta[index]
        if label not in self._trees:  # For a few voxels, far quicker than a whole transform.
            mask = self._parts == int(label)
            box = bounding_box(mask, margin=1)
            skin = np.argwhere(mask[box] & grown(~mask[box])) + [span.start for span in box]
            self._trees[label] = KDTree(skin * self._spacing, balanced_tree=False)
        distances = self._trees[label].query(np.column_stack(index) * self._spacing)[0]
        return np.where(self._parts[index] == int(label), 0, distances)

    def _away(self, mask: np.ndarray) -> np.ndarray:
        if not mask.any():
            return np.broadcast_to(np.float32(np.inf), mask.shape)
        return edt.edt(np.ascontiguousarray(~mask), tuple(self._spacing), parallel=usable_cores())

    def _coronary_origin(self, heart: np.ndarray, aorta: np.ndarray) -> np.ndarray:
        """The heart's top, continued upwards, around and in front of the ascending aorta."""
        top, reach = bounding_box(heart)[0].stop, round(_TOP_MM / self._spacing[0])
        upper = slice(max(top - reach, 0), top)
        origin = np.zeros_like(heart)
        ascending = np.argwhere((aorta & heart)[upper])[:, 1:] * self._spacing[1:]
        if len(ascending):
            places = np.moveaxis(np.indices(heart.shape[1:]), 0, -1) * self._spacing[1:]
            apart = np.linalg.norm(places - np.median(ascending, axis=0), axis=-1)
            behind = places[..., 0] - np.percentile(ascending[:, 0], 95)
            origin[upper.start : top + reach] = (
                heart[upper].any(0) & (apart < _ORIGIN_RADIUS_MM) & (behind < _BEHIND_AORTA_MM)
            )
        return origin
