"""The treatment that a dose stands for, and whether the dose is plausible as a whole course."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wholeheart.analysis.dose.courses import Course, doses_in
from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note
from wholeheart.core.volume import Grid, Volume
from wholeheart.dicom.rtdose import DoseFile
from wholeheart.dicom.rtplan import Plans

PARTIAL_COURSE = "partial_course"
_WHOLE_COURSE_GY = 25  # The shortest usual course for a breast gives 26 Gy.
_LEAST_GY, _ONE_FRACTION_GY, _MOST_GY = 0.5, 4, 250
_OF_PRESCRIPTION = (0.8, 2.5)  # What a plan's peak can be. Stereotactic plans reach twice.


@dataclass(frozen=True)
class PlanSummary:
    """One of the plans or fraction groups that were added. What no file states is None."""

    name: str | None
    prescribed_gy: float | None
    fractions: int | None
    max_gy: float

    @classmethod
    def of(cls, course: Course) -> "PlanSummary":
        name = " + ".join(plan.name for plan in course.plans if plan.name)
        is_whole_plan = course.doses[0].scope.group is None or all(
            len(plan.groups) == 1 for plan in course.plans
        )
        is_one = is_whole_plan and len(course.plans) == 1 and len(course.doses[0].scope.plans) < 2
        prescribed = course.plans[0].prescribed_gy if is_one else None
        return cls(name or None, prescribed, course.fractions, round(_peak(course.doses), 2))

    def __str__(self) -> str:
        """
        >>> str(PlanSummary("Boost", 14, 7, 14.68))
        'Boost: 14 Gy in 7 fractions, peaking at 14.7 Gy'
        """
        gray = f"{self.prescribed_gy:g} Gy" if self.prescribed_gy else ""
        count = f"{self.fractions} fraction{'s' if self.fractions != 1 else ''}"
        planned = " in ".join(filter(None, [gray, count if self.fractions else ""]))
        figures = ", ".join(filter(None, [planned, f"peaking at {self.max_gy:.3g} Gy"]))
        return f"{self.name or 'Unnamed plan'}: {figures}"


def review_treatment(
    courses: list[Course], summaries: list[PlanSummary], plans: Plans
) -> Iterator[Note]:
    """Doubts on a dose that cannot be its plan's, and notes on one that is only a part."""
    doses = doses_in(courses)
    peak = summaries[0].max_gy if len(summaries) == 1 else _peak(doses)
    if reason := _why_implausible(courses, summaries, peak):
        text = f"The dose {reason}: check its units, and that it is for all beams and fractions."
        yield Note("implausible_dose", text, is_doubt=True)
    elif peak < _WHOLE_COURSE_GY:
        prescribed = summaries[0].prescribed_gy if len(summaries) == 1 else None
        amount = f"is prescribed as {prescribed:g} Gy" if prescribed else f"peaks at {peak:.3g} Gy"
        text = (
            f"The dose {amount}, which is probably only part of a course. The figures are for "
            "this part, and limits are meant for the whole course."
        )
        yield Note(PARTIAL_COURSE, text)
    named = {uid for dose in doses for uid in dose.scope.plans}
    others = [plan for uid, plan in plans.items() if uid not in named and plan.is_treatment]
    # Where anonymising has broken the references, a dose's own plan looks like another.
    if len(others) > sum(not course.plans for course in courses):
        names = ", ".join(plan.name or "unnamed" for plan in others)
        text = (
            f"There are plans with no dose here ({names}). If one is delivered too, the figures "
            "are for only part of a course."
        )
        yield Note(PARTIAL_COURSE, text)


def summed(doses: Sequence[DoseFile], around: np.ndarray | None = None) -> Volume:
    """The sum on the finest of their grids, cropped to where all are known and `around` points.

    It is NaN in the corners of a grid that lies at an angle to another.
    """
    grid = min((dose.gray.grid for dose in doses), key=lambda own: own.voxel_ml)
    if around is not None:
        grid = grid.crop(grid.box_around(around))
    for dose in doses:
        grid = _within(grid, dose.gray.grid)
    total = np.zeros(grid.shape, np.float32)
    for dose in doses if total.size else ():
        total += dose.gray.resample(grid, np.nan).array
    return Volume(total, grid)


def summed_in_full(doses: Sequence[DoseFile]) -> Volume:
    total = summed(doses)
    if min(total.grid.shape) < 2 or np.isnan(total.array).any():
        raise InputError(
            "The dose grids lie apart or at an angle, so no grid holds their sum. Calculate them "
            "on one grid, or leave out --sum."
        )
    return total


def _within(grid: Grid, other: Grid) -> Grid:
    index = grid.to_index(other.corners)
    low, high = np.ceil([index.min(0), index.max(0)]).clip(0, grid.shape).astype(int).tolist()
    return grid.crop(tuple(map(slice, low, high)))


def _peak(doses: Sequence[DoseFile]) -> float:
    alone = max(float(dose.gray.array.max()) for dose in doses)
    return float(np.nanmax(summed(doses).array, initial=alone)) if doses[1:] else alone


def _why_implausible(courses: list[Course], summaries: list[PlanSummary], peak: float) -> str:
    has_sources = any(_has_sources(course) for course in courses)
    for own in summaries:
        low, high = np.multiply(_OF_PRESCRIPTION, own.prescribed_gy or np.nan)
        if own.max_gy < low or (own.max_gy > high and not has_sources):
            return f"peaks at {own.max_gy:.3g} Gy, where {own.prescribed_gy:g} Gy are prescribed"
    is_confirmed = all(own.prescribed_gy for own in summaries)
    is_one_fraction = peak < _ONE_FRACTION_GY and all(map(_holds_its_peak, doses_in(courses)))
    if not is_confirmed and (peak < _LEAST_GY or is_one_fraction):
        return f"peaks at {peak:.2g} Gy, which is one fraction at most"
    if peak > _MOST_GY and not has_sources:
        return f"peaks at {peak:.0f} Gy, which no beams deliver"
    return ""


def _has_sources(course: Course) -> bool:
    """Beside a brachytherapy source, the dose has no bound."""
    is_brachy = any(dose.scope.summation == "BRACHY" for dose in course.doses)
    return is_brachy or any(plan.has_sources for plan in course.plans)


def _holds_its_peak(dose: DoseFile) -> bool:
    """A dose that is highest at its grid's edge may be far higher beyond."""
    gray = dose.gray.array
    return max(gray.take((0, -1), axis).max() for axis in range(3)) < 0.9 * gray.max()
