"""What speaks for an artery at a place: the chambers around it, and what the scan shows there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wholeheart.analysis.substructures.corridor import (
    DISTANCES_ADULT_MM,
    Corridor,
    blurred,
)
from wholeheart.analysis.substructures.sketch import Sketch
from wholeheart.core.masks import grown
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume
from wholeheart.results.hints import CERTAIN

# It grows slowly, so that clear signs win even where the usual course is well off.
_ASTRAY = np.log1p((DISTANCES_ADULT_MM / 6) ** 2)
_FAT_HU, _SOFT_TISSUE_HU, _BRIGHT_HU, _LUNG_HU = -100, 40, 400, -300
_DENSEST_PLAIN_BLOOD_HU = 70.0
_PLAQUE_OVER_BLOOD_HU = (60, 160)
_SURELY_INSIDE = 0.9
SEEN_STREAK = 0.28  # The first sign of the scan, for 40 HU over what lies around it.
_RIM_OUTSIDE = 0.15  # The heart's outline may be a voxel off.
_UNHINTED = 0.02
_SAC_VOXELS = 5  # Around the chambers, where the whole heart is not drawn.


class Signs(NamedTuple):
    """By station, row and column of a corridor.

    Attributes:
        shape: How far from the usual course, and how deep in each chamber and great artery.
        scan: Streaks and spots of plaque or vessel, and the fat and lung around them.
        plaque: From 0 to 1, as is `outside`, which is beyond the pericardium.
    """

    shape: np.ndarray
    scan: np.ndarray
    plaque: np.ndarray
    outside: np.ndarray


def signs_in(corridors: list[Corridor], sketch: Sketch, image: Volume | None) -> Iterator[Signs]:
    """`image` is a CT, if there is one."""
    sac, blood_hu = _sac(sketch), _DENSEST_PLAIN_BLOOD_HU
    if image:
        image = image.with_array(np.ascontiguousarray(image.array))
        for pool in (Label.LA, Label.Ao):
            inside = sketch.points(sketch.nearness[pool].array > _SURELY_INSIDE)
            blood_hu = max(blood_hu, np.median(image.at(inside)) if len(inside) else 0)
    for corridor in corridors:
        # Shape changes slowly, so one station does for its neighbours too.
        few = corridor.points[1::3]
        nearest = np.minimum(np.arange(len(corridor.points)) // 3, len(few) - 1)
        near = np.stack([own.at(few) for own in sketch.nearness.values()])
        solid, depth = near.sum(0), sac.at(corridor.points)
        astray = np.broadcast_to(_ASTRAY, solid.shape)
        shape = np.stack([astray, solid**2, np.sqrt(solid), *near], dtype=np.float32)[:, nearest]
        hu = image.at(corridor.points) if image else np.zeros_like(depth)
        dense = np.sqrt(blurred(_ramp(hu - float(blood_hu), *_PLAQUE_OVER_BLOOD_HU), 1.0))
        scan = _of_scan(hu, (depth - 1).clip(0))
        outside = np.interp(depth, (0, 1, 2), (1, _RIM_OUTSIDE, 0))
        yield Signs(shape, scan, dense * (scan[0] > SEEN_STREAK), outside)


def hinted(corridor: Corridor, hint: Volume) -> np.ndarray:
    """The log of a model's probability of an artery, which levels off where it sees none."""
    return np.log(hint.at(corridor.points, fill=0) / CERTAIN + _UNHINTED)


def _of_scan(hu: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """What is bright counts only `inside` the pericardium, which leaves out the ribs."""
    hu[1:-1] = (hu[:-2] + 2 * hu[1:-1] + hu[2:]) / 4  # An artery goes on; noise does not.
    tissue, bright = _ramp(hu, _FAT_HU, _SOFT_TISSUE_HU), _ramp(hu, _FAT_HU, _BRIGHT_HU)
    # The heartbeat smears an artery into an arc, which is bright but not round.
    sharp = blurred(bright, 1.0)
    streaks = np.sqrt(sharp - _spread(np.maximum, _spread(np.minimum, sharp))) * inside
    lung = blurred((hu < _LUNG_HU).astype(np.float32), 1.5)
    spots = _spots(bright) * inside
    return np.stack([streaks, spots, blurred(tissue, 1.0), blurred(tissue, 4.0), lung])


def _sac(sketch: Sketch) -> Volume:
    """2 inside the pericardium, 1 just beside it, and 0 beyond.

    Above the pulmonary valve it goes straight up, since users choose where the heart ends there.
    """
    heart = sketch.heart.with_array(sketch.heart.array > 0)
    if not heart.array.any():
        return heart.with_array(np.uint8(2) * grown(sketch.chambers.array > 0, _SAC_VOXELS))
    upright = heart.aligned()
    level = max(int(upright.grid.to_index(sketch.valves[Label.PA].centre)[0]) - 1, 0)
    upright.array[level:] = upright.array[level]
    return heart.with_array(heart.array.astype(np.uint8) + grown(heart.array))


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)


def _spread(choose: np.ufunc, sections: np.ndarray) -> np.ndarray:
    """The least or the most in the five by five places around each. One after the other, they
    remove what is narrower than that, and keep a chamber's edge.
    """
    for _ in range(2):
        sections = sections.swapaxes(1, 2)
        for _ in range(2):
            before, sections = sections, sections.copy()
            choose(sections[:, 1:], before[:, :-1], out=sections[:, 1:])
            choose(sections[:, :-1], before[:, 1:], out=sections[:, :-1])
    return sections


def _spots(sections: np.ndarray) -> np.ndarray:
    """How much brighter a place is than those beside it, in the direction where it is least so."""
    smooth = blurred(sections, 1.5)
    middle = 2 * smooth[:, 1:-1, 1:-1]
    down = middle - smooth[:, :-2, 1:-1] - smooth[:, 2:, 1:-1]
    along = middle - smooth[:, 1:-1, :-2] - smooth[:, 1:-1, 2:]
    twist = (smooth[:, 2:, 2:] + smooth[:, :-2, :-2] - smooth[:, 2:, :-2] - smooth[:, :-2, 2:]) / 4
    least = (down + along) / 2 - np.hypot((down - along) / 2, twist)
    return np.pad(np.sqrt(10 * least.clip(0)), ((0, 0), (1, 1), (1, 1)))
