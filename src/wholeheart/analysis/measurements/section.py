"""The measurements in a result, its report and a cohort."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wholeheart.analysis.anatomy.section import anatomy_of
from wholeheart.core.structures import CHAMBERS
from wholeheart.results.result import Result
from wholeheart.results.sections import Content, Section

if TYPE_CHECKING:
    from wholeheart.analysis.measurements.measured_heart import MeasuredHeart
    from wholeheart.analysis.measurements.sheet import Measurements

NAME = "measurements"
_VOLUMES = tuple(label.name.lower() for label in CHAMBERS)
_DEFECTS = ("vsd", "asd")


def measured_heart_of(result: Result) -> "MeasuredHeart | None":
    """None where the model draws walls, or no chambers: there is no blood to measure."""
    from wholeheart.analysis.measurements.measured_heart import MeasuredHeart

    if result.provenance.walled or not any(result.structures[own.name].found for own in CHAMBERS):
        return None
    anatomy = result.anatomy if result.has_contrast else None
    if anatomy and not anatomy.valves:  # Earlier releases stored none.
        anatomy = anatomy_of(result)
    return MeasuredHeart(result.maps.with_veins, result.image, anatomy, result.label_notes)


def _measure(result: Result) -> Result:
    from wholeheart.analysis.measurements.sheet import take_measurements

    if (subject := measured_heart_of(result)) is None:
        return result.with_section(NAME, None)
    return result.with_section(NAME, take_measurements(subject, result.provenance.body).to_dict())


def _view(content: Content) -> "Measurements":
    from wholeheart.analysis.measurements.sheet import Measurements

    return Measurements.from_dict(content)


def _columns(settings: Any) -> list[str]:
    from wholeheart.analysis.measurements.diameters import DIAMETERS

    heads = ["bsa_m2"]
    for name, diameter in DIAMETERS.items():
        heads += [f"{name}_mm", f"{name}_z"] if diameter.norm else [f"{name}_mm"]
    heads += [f"{name}_{unit}" for name in _VOLUMES for unit in ("pool_ml", "ml_per_m2")]
    return [*heads, "nakata", "mcgoon", *(f"{kind}_mm" for kind in _DEFECTS)]


def _cells(content: Content) -> Content:
    """A defect's cell holds the largest of its kind."""
    cells = {"bsa_m2": content["bsa_m2"]}
    suffixes = {"diameter_mm": "mm", "z": "z", "volume_ml": "pool_ml", "ml_per_m2": "ml_per_m2"}
    for name, entry in content[NAME].items():
        cells |= {f"{name}_{end}": entry[key] for key, end in suffixes.items() if key in entry}
    cells |= {name: index["value"] for name, index in content["indices"].items()}
    for kind in _DEFECTS:
        sizes = (own["diameter_mm"] for own in content["defects"] if own["kind"] == kind)
        cells[f"{kind}_mm"] = max(filter(None, sizes), default=None)
    return {head: cells[head] for head in _columns(None) if cells.get(head) is not None}


SECTION = Section(
    NAME,
    _measure,
    card=Path(__file__).with_name("card.html.jinja"),
    card_values=lambda result: {"sheet": _view(result.sections[NAME]), "chambers": _VOLUMES},
    columns=_columns,
    cells=_cells,
    view=_view,
)
