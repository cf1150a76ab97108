"""Planes that cut a model open."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wholeheart.analysis.anatomy.contacts import distances
from wholeheart.analysis.anatomy.reading import Anatomy
from wholeheart.core.errors import InputError
from wholeheart.core.structures import ARTERIES, ATRIA, BLOOD, VENTRICLES, Label, is_any
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Grid, Volume

Valves = dict[str, dict[str, Any]]

FOUR_CHAMBER = "four-chamber"
_SEPTUM_MM = 4.0
_SIDES = dict(
    zip(
        ("left", "posterior", "superior", "right", "anterior", "inferior"),
        np.vstack([np.eye(3), -np.eye(3)]),
        strict=True,
    )
)


@dataclass(frozen=True, eq=False)
class Plane:
    """What lies beyond `point` in the direction of the unit `normal` is cut away."""

    point: np.ndarray
    normal: np.ndarray

    def moved(self, millimetres: float) -> "Plane":
        return Plane(self.point + millimetres * self.normal, self.normal)

    def reversed(self) -> "Plane":
        return Plane(self.point, -self.normal)

    def depth_on(self, grid: Grid) -> np.ndarray:
        """How many millimetres each voxel lies on the side that is kept."""
        start = np.float32((self.point - grid.affine[:3, 3]) @ self.normal)
        slopes = (self.normal @ grid.axes).astype(np.float32)
        i, j, k = np.ix_(*(np.arange(n, dtype=np.float32) for n in grid.shape))
        return start - i * slopes[0] - j * slopes[1] - k * slopes[2]


def parse_cut(text: str, blood: Volume, anatomy: Anatomy | None) -> Plane:
    """Read `NAME`, `NAME:MM` (moved towards what is cut away) or `X,Y,Z:NX,NY,NZ`."""
    first, _, second = (part.strip() for part in text.lower().partition(":"))
    if first in _SIDES or first in _VIEWS:
        offset = _numbers(second.removesuffix("mm") or "0", 1, text)
        if first in _SIDES:
            return Plane(_points(blood).mean(0), _SIDES[first]).moved(offset[0])
        return _VIEWS[first](blood, anatomy.valves if anatomy else {}).moved(offset[0])
    point, normal = _numbers(first, 3, text), _numbers(second, 3, text)
    if not normal.any():
        raise InputError(f"The cut {text!r} has no direction. Give one that is not 0,0,0.")
    normal /= abs(normal).max()
    return Plane(point, normal / np.linalg.norm(normal))


def _four_chamber(blood: Volume, valves: Valves) -> Plane:
    """Through both inlet valves and the apex. The side with the arteries goes."""
    inlets = [
        np.array(valves[atrium.name]["position_mm"])
        if atrium.name in valves
        else _points(blood, atrium).mean(0)
        for atrium in ATRIA
    ]
    ventricles = _points(blood, *VENTRICLES)
    reach = np.linalg.norm(ventricles - np.mean(inlets, axis=0), axis=1)
    # The right ventricle's outlet can lie as far from the inlets as the apex does.
    outlets = [valves[own.name]["position_mm"] for own in ARTERIES if own.name in valves]
    if outlets:
        reach += distances(ventricles, np.array(outlets)) / 2
    apex = ventricles[reach >= np.quantile(reach, 0.98)].mean(0)
    normal = unit(np.cross(inlets[0] - apex, inlets[1] - apex))
    above = _points(blood, *(ARTERIES if outlets else BLOOD)).mean(0) - apex
    return Plane(apex, normal if normal @ above > 0 else -normal)


def _through_ra(blood: Volume, valves: Valves) -> Plane:
    """Takes off the atrium's free wall, to face its septum and its valve."""
    atrium = _points(blood, Label.RA)
    centre = np.median(atrium, axis=0)
    ahead = (_points(blood, *group).mean(0) for group in (VENTRICLES, (*VENTRICLES, Label.LA)))
    return Plane(centre, unit(unit(centre - np.array(list(ahead))).sum(0)))


def _through_rv(blood: Volume, valves: Valves) -> Plane:
    """Takes off the ventricle's free wall, to face the septum, which bulges into it."""
    right, left = _points(blood, Label.RV), _points(blood, Label.LV)
    normal = unit(right.mean(0) - left.mean(0))
    least, most = np.quantile(right @ normal, [0.5, 0.75])
    height = np.clip((left @ normal).max() + _SEPTUM_MM, least, most)
    return Plane(height * normal, normal)


_VIEWS = {FOUR_CHAMBER: _four_chamber, "ra": _through_ra, "rv": _through_rv}


def _points(blood: Volume, *labels: Label) -> np.ndarray:
    """An even sample of the voxels of these labels, or of all."""
    sample = blood.crop((slice(None, None, max(min(blood.grid.shape) // 60, 1)),) * 3)
    chosen = is_any(sample.array, labels) if labels else sample.array
    if not chosen.any():
        raise InputError(
            f"That cut needs {' or '.join(own.name for own in labels)}, which is not labelled. "
            "Give a side to cut, such as --cut anterior."
        )
    return sample.grid.to_patient(np.argwhere(chosen))


def _numbers(part: str, count: int, text: str) -> np.ndarray:
    try:
        numbers = np.array(part.split(","), float)
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) != count or not (abs(numbers) < 1e5).all():
        raise InputError(
            f"{text!r} is not a cut. Name a view or the side to remove "
            f"({', '.join([*_VIEWS, *_SIDES])}), with or without a distance to move it by, as in "
            "anterior:10, or give X,Y,Z:NX,NY,NZ."
        )
    return numbers
