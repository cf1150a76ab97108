"""Fill the report's template."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from wholeheart.io.image_files import nifti_bytes
from wholeheart.io.scan import Scan
from wholeheart.reporting.diagram import lay_out
from wholeheart.reporting.overlays import draw_overlays
from wholeheart.reporting.view import View
from wholeheart.structures import STRUCTURES
from wholeheart.volume import Volume

_ASSETS = Path(__file__).with_name("assets")
_ABBREVIATIONS = {"vsd", "asd", "avsd", "dorv", "tga", "svc", "av", "va", "rv", "lv"}


def render_report(
    scan: Scan,
    labels: Volume,
    heart: Volume,
    summary: dict[str, Any],
    *,
    dose: dict[str, Any] | None = None,
    calcium: dict[str, Any] | None = None,
    identify: bool = False,
) -> str:
    """One page that loads nothing else, and names the patient only with `identify`.

    `summary`, `dose` and `calcium` are as in their JSON files; `dose` also has its plot as `svg`.
    """
    view = View.of(scan.volume, labels, heart)
    anatomy = summary.get("anatomy")
    found = {name for name, size in summary["structures"].items() if size["found"]}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "words": _words}
    return environment.get_template("report.html.jinja").render(
        asset=lambda name: (_ASSETS / name).read_text(encoding="utf-8"),
        about=_about(scan, identify),
        is_ct=scan.modality == "CT",
        summary=summary,
        structures=STRUCTURES,
        anatomy=anatomy,
        diagram=anatomy and lay_out(anatomy, found),
        dose=dose,
        calcium=calcium,
        view=view,
        volumes={name: nifti_bytes(getattr(view, name)) for name in ("image", "labels", "heart")},
        overlays=draw_overlays(view),
    )


def _about(scan: Scan, identify: bool) -> list[str]:
    keywords = ["PatientName", "PatientID"] * identify + ["SeriesDescription"]
    values = [scan.dicom.frames[0].get(keyword) for keyword in keywords] if scan.dicom else []
    spacing = " \N{MULTIPLICATION SIGN} ".join(f"{mm:.2g}" for mm in scan.volume.grid.spacing[::-1])
    return [*(str(value) for value in values if value), f"{spacing} mm"]


def _words(name: str | None) -> str:
    """A field's name or value as a person would write it."""
    parts = (name or "undetermined").split("_")
    text = " ".join(part.upper() if part in _ABBREVIATIONS else part for part in parts)
    return text[0].upper() + text[1:]
