"""Measure a label map or a result."""

from pathlib import Path

from wholeheart.analysis.anatomy.verb import chosen_scan, read_file
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart
from wholeheart.analysis.measurements.section import NAME, measured_heart_of
from wholeheart.analysis.measurements.sheet import Measurements, take_measurements
from wholeheart.core.body_size import BodySize
from wholeheart.core.errors import InputError
from wholeheart.io.output import output_file, was_edited, write_json
from wholeheart.io.scan import Scan
from wholeheart.results.folder import read_record
from wholeheart.results.maps import MAP_FILES
from wholeheart.results.provenance import RECORD, result_folder_of
from wholeheart.results.result import Result, as_result, is_whole_result, paths_of, provenance_of


def measure(
    label_map: str | Path | Result,
    output: str | Path | None = None,
    *,
    labels: str = "wholeheart",
    height_cm: float | None = None,
    weight_kg: float | None = None,
    scan: str | Path | Scan | None = None,
    series: str | None = None,
    phase: int | None = None,
    overwrite: bool = False,
) -> Measurements:
    """Diameters, chamber volumes and defects, also as JSON in `output` if that is given.

    `label_map` is a file numbered by the scheme `labels`, or a result or its folder. `scan` is the
    scan that a file was drawn on. `height_cm` and `weight_kg` replace those that a result holds.

    >>> measure("out/", height_cm=86, weight_kg=12)["main_pa"]["z"]  # doctest: +SKIP
    """
    provenance = provenance_of(label_map)
    BodySize(height_cm, weight_kg)  # Refuse wrong units before any work.
    scan = chosen_scan(label_map, scan, series, phase)
    known = scan.body if scan and provenance.body == BodySize() else provenance.body
    body = known.with_options(height_cm, weight_kg)
    if isinstance(label_map, Result) or (is_whole_result(label_map) and labels == "wholeheart"):
        sheet = _of_result(label_map, scan).for_body(body)
    else:
        anatomy, volume, image = read_file(label_map, labels, scan)
        trusted = anatomy if provenance.has_contrast else None
        sheet = take_measurements(MeasuredHeart(volume, image, trusted, anatomy.notes), body)
    if output is not None:
        inputs = paths_of(label_map) + ([scan.path] if scan else [])
        with output_file(Path(output), inputs, overwrite=overwrite, verb="measure") as staged:
            write_json(sheet.to_dict(), staged)
    return sheet


def _of_result(given: str | Path | Result, scan: Scan | None) -> Measurements:
    """What `segment` measured stands until a map is edited, and reading the maps takes longest."""
    folder = None if isinstance(given, Result) or scan else result_folder_of(Path(given))
    if folder and _is_untouched(folder) and (content := read_record(folder).sections.get(NAME)):
        return Measurements.from_dict(content)
    if (subject := measured_heart_of(as_result(given, scan))) is None:
        raise InputError(
            "The result has no chamber that is drawn as blood, so there is nothing to measure. "
            "Segment the scan with a model of the blood pools, such as the shipped one."
        )
    return take_measurements(subject, BodySize())


def _is_untouched(folder: Path) -> bool:
    names = (RECORD, *MAP_FILES)
    return all((folder / name).is_file() and not was_edited(folder, name) for name in names)
