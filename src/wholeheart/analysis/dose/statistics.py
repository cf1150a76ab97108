"""One structure's dose, as histograms and as figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor
from typing import Any

import numpy as np

from wholeheart.analysis.dose.courses import Course
from wholeheart.analysis.dose.histogram import Dvh
from wholeheart.analysis.dose.metrics import Metric
from wholeheart.analysis.dose.sampling import eqd2, sample
from wholeheart.dicom.outlines import Outline

USUAL_METRICS = (
    *("mean", "min", "max", "D0.03cc", "D2", "D50", "D95", "D98", "gEUD3"),
    *("V5", "V10", "V20", "V25", "V30", "V40"),
)


@dataclass(frozen=True)
class StructureDose:
    """The histograms are of the part that lies on the dose grids, and None if no part does."""

    volume_ml: float
    covered_percent: float
    cut_off: bool
    dvh: Dvh | None
    eqd2: Dvh | None

    def to_dict(self, metrics: Sequence[Metric], with_eqd2: bool) -> dict[str, Any]:
        entry = {
            "volume_ml": round(self.volume_ml, 3),
            "covered_percent": self.covered_percent,
            "cut_off": self.cut_off,
            **_figures(self.dvh, metrics),
        }
        return entry | {"eqd2": _figures(self.eqd2, metrics)} if with_eqd2 else entry


def measure_doses(
    outlines: dict[str, Outline], courses: list[Course], alpha_beta: float | None
) -> dict[str, StructureDose]:
    """Add up the courses in each outline. With `alpha_beta`, each course needs its fractions."""
    peaks = [sum(dose.gray.array.max(keepdims=True) for dose in c.doses) for c in courses]

    def in_eqd2(gray: Sequence[Any]) -> np.ndarray:
        each = zip(gray, courses, strict=True)
        return np.sum([eqd2(own, c.fractions or 1, alpha_beta or 1) for own, c in each], axis=0)

    results = {}
    for name, outline in outlines.items():
        physical = Dvh(float(np.sum(peaks)))
        biological = Dvh(in_eqd2(peaks).item()) if alpha_beta else None
        outside_ml = 0.0
        for samples in sample(outline, courses):
            outside_ml += samples.outside_ml
            physical.add(np.sum(samples.gray, axis=0), samples.each_ml)
            if biological:
                biological.add(in_eqd2(samples.gray), samples.each_ml)
        inside_ml = physical.volume_ml
        total_ml = inside_ml + float(outside_ml)
        # Rounded down, so that 100 means all of it.
        covered = floor(10_000 * (inside_ml / total_ml)) / 100 if inside_ml else 0.0
        histograms = (physical, biological) if inside_ml else (None, None)
        results[name] = StructureDose(total_ml, covered, outline.cut_off, *histograms)
    return results


def _figures(dvh: Dvh | None, metrics: Sequence[Metric]) -> dict[str, float | None]:
    values = {metric.key: dvh.value(metric) if dvh else None for metric in metrics}
    return {key: None if value is None else round(value, 4) for key, value in values.items()}
