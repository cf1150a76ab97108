"""Where the aorta is measured. Distances are an adult's millimetres along it, from its valve.

The places follow from the aorta's own shape, so they stay the same however the heart is turned.
"""

from functools import cached_property

import numpy as np

from wholeheart.analysis.measurements.cross_sections import CrossSection
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart, UnmeasurableError
from wholeheart.analysis.measurements.vessel_path import VesselPath
from wholeheart.core.structures import Label
from wholeheart.core.vectors import unit

_USUAL_TOP = 105.0
_SINUS_DEPTH = 0.4  # From the annulus to the sinuses' widest, as a share of that width.
_LONGEST = 330.0  # Further on it is in the abdomen.
_DIAPHRAGM_BELOW_VALVE, _NEAR_DIAPHRAGM = 50.0, 35.0


class Aorta:
    def __init__(self, subject: MeasuredHeart) -> None:
        if "Ao" not in subject.anatomy.vessels:
            raise UnmeasurableError("No aorta that leaves a ventricle is labelled.")
        line = subject.anatomy.vessels["Ao"]
        near = np.array(line["distance_mm"]) < _LONGEST * subject.scale
        points, widths = (np.array(line[key])[near] for key in ("points_mm", "diameter_mm"))
        self._course = VesselPath(subject, Label.Ao, points, widths)
        self._scale = subject.scale
        self.up = upward_along(points, subject.scale)

    def base_of_sinuses(self) -> CrossSection | None:
        """Where the leaflets hinge, if the label begins below that, in the ventricle's outlet."""
        along = self._course.along[self._sinuses]
        along -= _SINUS_DEPTH * self.sinuses().diameter / self._scale
        return self._course.at(self._course.typical(along - 2, along + 2)) if along > 3 else None

    def sinuses(self) -> CrossSection:
        return self._course.at(self._sinuses)

    def sinotubular_junction(self) -> CrossSection:
        start = self._course.along[self._sinuses]
        return self._course.at(self._course.narrowest(start + 3, start + 11, start + 22))

    def ascending(self) -> CrossSection:
        top = _USUAL_TOP if self.up is None else self._top
        return self._course.at(self._course.typical(0.42 * top, 0.6 * top))

    def transverse_arch(self) -> CrossSection:
        return self._course.at(self._course.typical(self._top - 14, self._top + 8))

    def isthmus(self) -> CrossSection:
        return self._course.at(
            self._course.narrowest(self._top + 8, self._top + 25, self._top + 55)
        )

    def descending(self) -> CrossSection:
        """At the diaphragm, or else as near to it as the aorta is shown."""
        course = self._course
        beyond = np.flatnonzero(course.is_sound & (course.along > self._top + 55))
        if not beyond.size:
            return course.at(course.typical(self._top + 55, np.inf))
        above = self._heights[beyond] + _DIAPHRAGM_BELOW_VALVE
        along = course.along[beyond[abs(above).argmin()]]
        caveat = "It is shown only well above the diaphragm, where its norm was taken."
        place = course.typical(along - 16, along)
        return course.at(place, caveat if above.min() > _NEAR_DIAPHRAGM else None)

    @cached_property
    def _sinuses(self) -> int:
        return self._course.widest(3, 13, 28)

    @cached_property
    def _heights(self) -> np.ndarray:
        if self.up is None:
            raise UnmeasurableError("The aorta cannot be followed over its arch.")
        return (self._course.points - self._course.points[0]) @ self.up / self._scale

    @cached_property
    def _top(self) -> float:
        # An arch is nearly flat on top, so its middle is steadier than its highest point.
        return float(self._course.along[self._heights > self._heights.max() - 6].mean())


def upward_along(points: np.ndarray, scale: float) -> np.ndarray | None:
    """The direction of the head, from an aorta's line that rises and comes down again."""
    fifth = len(points) // 5
    rising = unit(points[2 * fifth] - points[0])
    falling = unit(points[-1] - points[-1 - round(1.5 * fifth)])
    up = unit(0.5 * rising - falling)
    heights = points @ up / scale
    return (
        up if heights.max() - max(heights[0], heights[-1]) > 20 and rising @ falling < 0 else None
    )
