"""The columns of `cohort.csv`. What was not found or not measured is None: an empty cell."""

from typing import Any

from wholeheart.analysis.quality import NO_CONTRAST
from wholeheart.cohort.pairing import Pairing
from wholeheart.cohort.settings import Settings
from wholeheart.io.dose_metrics import Metric
from wholeheart.io.scan import Scan
from wholeheart.structures import ORGANS, STRUCTURES

Row = dict[str, Any]
_CASE = ("case", "status", "source", "series_uid", "study_uid", "phase", "description")
_ANATOMY = ("position", "notation", "av_connection", "va_connection")
_DOSE = ("mean_gy", "max_gy", "v5_percent", "v25_percent")
_CALCIUM = ("coronary", "aortic_valve", "mitral_valve", "aorta")
_NOTES = ("dose_note", "calcium_note", "review", "message")


def columns(settings: Settings) -> list[str]:
    """They depend on the options alone, so the tables of two batches can be joined."""
    return [
        *_CASE,
        *("contrast", "slice_mm", "doubts", "confidence", "cut_off"),
        *(f"{structure.name.lower()}_ml" for structure in STRUCTURES),
        *(*_ANATOMY, "findings", "undetermined", "dose_pairing", "dose_source"),
        *(f"{organ.name.lower()}_{key}" for organ in ORGANS for key in _dose_keys(settings)),
        *(f"{kind}_agatston" for kind in _CALCIUM),
        *("coronary_calcium_mm3", "calcium_estimate", *_NOTES),
    ]


def result_cells(summary: dict[str, Any], scan: Scan) -> tuple[Row, list[str]]:
    """The cells and doubts for the contents of `result.json`."""
    sizes = summary["structures"]
    confidences = [size["confidence"] for size in sizes.values() if size.get("confidence")]
    cells = {
        "contrast": summary["contrast"],
        "slice_mm": round(float(scan.volume.grid.spacing.max()), 3),
        "confidence": min(confidences, default=None),
        "cut_off": " ".join(name for name, size in sizes.items() if size["cut_off"]),
        **{f"{name.lower()}_ml": size["volume_ml"] for name, size in sizes.items()},
    }
    if anatomy := summary.get("anatomy"):
        cells |= {key: anatomy[key] for key in _ANATOMY}
        for column, answer in (("findings", True), ("undetermined", None)):
            names = [name for name, own in anatomy["findings"].items() if own is answer]
            cells[column] = " ".join(names) or "none"
    return cells, [sentence for sentence in summary["review"] if sentence != NO_CONTRAST]


def dose_cells(
    pairing: Pairing, dose: dict[str, Any] | None, settings: Settings
) -> tuple[Row, list[str]]:
    """The cells for the contents of `dose.json` or a refusal, and the doubts on the pairing."""
    doubts = [pairing.note] * bool(pairing.note)
    cells: Row = {
        "dose_pairing": pairing.how,
        "dose_source": " | ".join(file.name for files in pairing.treatments for file in files),
        "dose_note": " ".join(doubts + (dose["review"] if dose else [])),
    }
    if dose is None:
        return cells, [f"The dose was refused. {doubt}" for doubt in doubts]
    for name, figures in dose["structures"].items():
        figures = figures | {f"eqd2_{key}": own for key, own in figures.get("eqd2", {}).items()}
        cells |= {f"{name.lower()}_{key}": figures[key] for key in _dose_keys(settings)}
    return cells, doubts


def calcium_cells(calcium: dict[str, Any]) -> Row:
    return {
        **{f"{kind}_agatston": calcium["scores"][kind]["agatston"] for kind in _CALCIUM},
        "coronary_calcium_mm3": calcium["volume_mm3"],
        "calcium_estimate": calcium["estimate"],
        "calcium_note": " ".join(calcium["review"]),
    }


def _dose_keys(settings: Settings) -> list[str]:
    keys = list(dict.fromkeys([*_DOSE, *(Metric.parse(text).key for text in settings.metrics)]))
    return [*keys, *(f"eqd2_{key}" for key in keys if settings.alpha_beta), "covered_percent"]
