"""Fill the report's template."""

from base64 import b64encode
from pathlib import Path

import numpy as np

from wholeheart.core.structures import STRUCTURES
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.pages import render
from wholeheart.reporting.packing import pack_view
from wholeheart.reporting.stills import BLACK_HU, draw_stills
from wholeheart.reporting.view import View
from wholeheart.results.cards import card_of
from wholeheart.results.result import Result
from wholeheart.results.sections import all_sections

_ASSETS = Path(__file__).with_name("assets")
_MODULES = {name: f"{name}.js" for name in ("fields", "marks", "planes", "surfaces", "model")}
_MODULES["three"] = "three/three-0.170.0.module.min.js"
_ISODOSES_GY = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 40, 50, 60, 70)
_ISODOSE_COLOURS = ("70 90 255", "0 190 255", "0 220 120", "240 240 0", "255 150 0", "255 40 40")


def render_report(result: Result, view: View, *, identify: bool = False) -> str:
    """One page that loads nothing else, and names the patient only with `identify`."""
    cards, dose = [], None
    for name, section in all_sections().items():
        if section.card:
            values = section.card_values(result) if name in result.sections else {}
            dose = values.get("dose_gy") or dose
            cards.append(card_of(section, result, values))
    case = result.sections.get("report", {})
    patient = _from_dicom(result, "PatientName", "PatientID") if identify else []
    about = [*_from_dicom(result, "SeriesDescription"), _voxel_size(result.maps.grid)]
    if not np.isclose(view.image.grid.voxel_ml, result.maps.grid.voxel_ml):
        about.append(f"shown at {_voxel_size(view.image.grid)}")
    return render(
        _ASSETS / "report.html.jinja",
        asset=lambda name: (_ASSETS / name).read_text(encoding="utf-8"),
        modules={name: _as_url(_ASSETS / file) for name, file in _MODULES.items()},
        name=" · ".join(filter(None, [case.get("name"), *patient])),
        overview=case.get("overview"),
        about=about,
        result=result,
        structures=STRUCTURES,
        cards=cards,
        view=view,
        black_hu=BLACK_HU,
        voxels=pack_view(view, result.maps.grid, dose),
        isodoses=_isodoses(dose) if dose else [],
        stills=draw_stills(view),
    )


def _from_dicom(result: Result, *keywords: str) -> list[str]:
    dicom = result.scan and result.scan.dicom
    values = [dicom.frames[0].get(keyword) for keyword in keywords] if dicom else []
    return [str(value) for value in values if value]


def _voxel_size(grid: Grid) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{mm:.2g}" for mm in grid.spacing[::-1]) + " mm"


def _as_url(script: Path) -> str:
    return f"data:text/javascript;base64,{b64encode(script.read_bytes()).decode()}"


def _isodoses(dose: Volume) -> list[tuple[float, str]]:
    """Round levels down to a thirtieth of the highest dose, each with its colour."""
    highest = np.nan_to_num(dose.array).max()
    levels = [gray for gray in _ISODOSES_GY if highest / 30 <= gray < highest]
    while len(levels) > len(_ISODOSE_COLOURS):  # The low levels matter most to a heart.
        levels.pop(-2)
    return list(zip(levels, _ISODOSE_COLOURS[-len(levels) :], strict=False))
