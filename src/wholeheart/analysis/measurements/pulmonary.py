"""Where the pulmonary arteries are measured. Distances are an adult's millimetres."""

from dataclasses import dataclass

import numpy as np

from wholeheart.analysis.anatomy.contacts import distances
from wholeheart.analysis.anatomy.reading import Anatomy
from wholeheart.analysis.measurements.aorta import upward_along
from wholeheart.analysis.measurements.cross_sections import CrossSection
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart, UnmeasurableError
from wholeheart.analysis.measurements.vessel_path import VesselPath
from wholeheart.core.structures import Label
from wholeheart.core.vectors import unit

_SIDES = ("PA_left", "PA_right")
_FOLLOWED = 65.0  # Beyond the fork; further on, the artery has divided in the lung.
_STRETCH = 14.0
_CLEAR_OF_FORK = 0.7  # Of the width at the fork, between a branch and the other's line.
_CLEAR_OF_MIDDLE = 10.0
_FAR_TURNED = 0.5  # The cosine of 60 degrees.


@dataclass(frozen=True)
class _Line:
    points: np.ndarray
    widths: np.ndarray

    def __getitem__(self, part: slice) -> "_Line":
        return _Line(self.points[part], self.widths[part])


class PulmonaryArteries:
    def __init__(self, subject: MeasuredHeart) -> None:
        if not set(_SIDES) <= set(subject.anatomy.vessels):
            raise UnmeasurableError("No pulmonary artery is labelled.")
        self._subject = subject
        self._lines, self._fork = _lines_and_fork(subject.anatomy)
        if _lies_turned_round(subject.anatomy, self._lines):
            self._lines.reverse()
        self._courses: dict[int, VesselPath] = {}

    def trunk(self) -> CrossSection:
        if "PA" not in self._subject.anatomy.valves:
            raise UnmeasurableError("No ventricle opens into PA, so it has no trunk to measure.")
        course = self._course(int(len(self._lines[1].points) > len(self._lines[0].points)))
        length = max(course.along[self._fork], 12)
        return course.at(course.typical(0.3 * length, 0.7 * length))

    def left(self) -> CrossSection:
        return self._branch(0)

    def right(self) -> CrossSection:
        return self._branch(1)

    def _branch(self, side: int) -> CrossSection:
        """Just clear of the fork, which is before the first branch to a lobe."""
        own, other = self._lines[side], self._lines[1 - side]
        scale = self._subject.scale
        gap = max(_CLEAR_OF_FORK * own.widths[self._fork], _CLEAR_OF_MIDDLE * scale)
        are_clear = [distances(a.points, b.points) > gap for a, b in ((own, other), (other, own))]
        if not all(map(np.any, are_clear)):
            raise UnmeasurableError("The label of PA does not divide into two branches.")
        course = self._course(side)
        start = course.along[min(are_clear[0].argmax(), len(course.along) - 1)]
        return course.at(course.typical(start, start + _STRETCH))

    def _course(self, side: int) -> VesselPath:
        if side not in self._courses:
            line = self._lines[side]
            self._courses[side] = VesselPath(self._subject, Label.PA, line.points, line.widths)
        return self._courses[side]


def way_to_fork(anatomy: Anatomy) -> np.ndarray | None:
    """The trunk's line, which ends where the arteries to the two lungs part."""
    if not set(_SIDES) <= set(anatomy.vessels):
        return None
    lines, fork = _lines_and_fork(anatomy)
    return lines[0].points[: fork + 1]


def _lies_turned_round(anatomy: Anatomy, lines: list[_Line]) -> bool:
    """Whether the sides are swapped, in a heart that lies far from upright in its map.

    The aorta rises towards the head and comes down at the back, which fixes the left.
    """
    if "Ao" not in anatomy.vessels:
        return False
    aorta = np.array(anatomy.vessels["Ao"]["points_mm"])
    if (up := upward_along(aorta, anatomy.scale)) is None:
        return False
    left = unit(np.cross(aorta[3 * len(aorta) // 4] - aorta[0], up))
    return bool(left[0] < _FAR_TURNED and (lines[0].points[-1] - lines[1].points[-1]) @ left < 0)


def _lines_and_fork(anatomy: Anatomy) -> tuple[list[_Line], int]:
    """A line to each lung, and the place on both where they part."""
    left, right = (
        _Line(*(np.array(anatomy.vessels[side][key]) for key in ("points_mm", "diameter_mm")))
        for side in _SIDES
    )
    count = min(len(left.points), len(right.points))
    apart = np.linalg.norm(left.points[:count] - right.points[:count], axis=1)
    fork = int(np.flatnonzero(apart <= 0.2 * left.widths[:count] + apart[0])[-1])
    if "PA" not in anatomy.valves:
        # With no trunk the lines start anywhere, so take the middle of the way from lung to lung.
        parts = left[fork:][::-1], right[fork + 1 :]
        way = _Line(np.vstack([p.points for p in parts]), np.hstack([p.widths for p in parts]))
        middle = len(way.points) // 2
        left, right, fork = way[: middle + 1][::-1], way[middle:], 0
    step = np.diff(anatomy.vessels[_SIDES[0]]["distance_mm"][:2]).sum() or 1
    stop = fork + round(_FOLLOWED * anatomy.scale / step)
    return [left[:stop], right[:stop]], fork
