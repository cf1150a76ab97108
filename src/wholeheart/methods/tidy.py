"""Anatomy's few safe rules, applied to class probabilities on the heart's own grid.

Nothing here says which chamber meets which artery, or that a vessel is in one piece.
"""

import cc3d
import numpy as np

from wholeheart.core.masks import grown, reachable
from wholeheart.core.structures import (
    ARTERIES,
    ATRIA,
    BLOOD,
    CHAMBERS,
    CLASS_COUNT,
    USUAL_ATRIUM,
    Label,
)
from wholeheart.core.veins import drain_veins
from wholeheart.core.volume import Volume, bounding_box

_LARGE_VESSEL_VOXELS = 400
_CRUMB_SHARE = 0.08  # Of the largest piece.


def drop_strays(scores: np.ndarray, heart: np.ndarray) -> None:
    """Give the background any chamber outside the heart, and specks that lead nowhere."""
    near = grown(heart, 4).astype(np.float32)
    for label in (*CHAMBERS, Label.Myo):
        scores[label] *= near
    found = scores[1:].max(0) > scores[0]
    large = cc3d.dust(found, _LARGE_VESSEL_VOXELS, connectivity=26) > 0
    scores[1:] *= reachable(grown(found), heart | large).astype(np.float32)
    scores[0] = 1 - scores[1:].sum(0)


def absorb_islands(scores: np.ndarray, labels: np.ndarray) -> None:
    """Give a crumb of a chamber or artery to the other blood pool that it lies in."""
    for label in map(int, CHAMBERS + ARTERIES):
        box = bounding_box(labels == label, margin=1)
        near = labels[box]
        if near.size == 0:
            continue
        pieces = cc3d.connected_components(near == label, connectivity=6)
        found = cc3d.statistics(pieces)
        sizes = found["voxel_counts"][1:]
        for index in 1 + np.flatnonzero(sizes <= _CRUMB_SHARE * sizes.max()):
            piece = tuple(
                slice(max(p.start - 1, 0), p.stop + 1) for p in found["bounding_boxes"][index]
            )
            around = grown(pieces[piece] == index)
            contact = np.bincount(near[piece][around], minlength=CLASS_COUNT)
            contact[label] = 0
            host = max(BLOOD, key=contact.__getitem__)
            if contact[host] > 0.25 * contact.sum():
                scores[host][box][piece] += scores[label][box][piece] * around
                scores[label][box][piece] *= ~around


def merge_veins(scores: np.ndarray, labels: Volume, *, has_contrast: bool) -> list[np.ndarray]:
    """The scores of labels 0-7, with each vein given to the atrium that it drains to."""
    merged = [
        scores[label].copy() if label in ATRIA else scores[label] for label in range(Label.PA + 1)
    ]
    # Without contrast, labels that touch prove no connection.
    drained = drain_veins(labels).array if has_contrast else labels.array
    for vein, usual in USUAL_ATRIUM.items():
        other = Label.LA if usual == Label.RA else Label.RA
        astray = grown((labels.array == int(vein)) & (drained == int(other)))
        box = bounding_box(astray)
        moved = scores[vein][box] * astray[box]
        merged[usual] += scores[vein]
        merged[usual][box] -= moved
        merged[other][box] += moved
    return merged
