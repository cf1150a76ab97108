"""Segmental analysis of a label map."""

from pathlib import Path

from wholeheart.analysis.anatomy import Anatomy, read_anatomy
from wholeheart.errors import InputError
from wholeheart.io.label_maps import label_map_path, read_label_map
from wholeheart.io.output import output_file, write_json
from wholeheart.io.result_folder import Record, is_result_map, read_record
from wholeheart.io.scan import Scan, read_scan
from wholeheart.structures import ARTERIES, CHAMBERS
from wholeheart.volume import Volume


def anatomy(
    label_map: str | Path,
    output: str | Path | None = None,
    *,
    labels: str = "wholeheart",
    scan: str | Path | Scan | None = None,
    series: str | None = None,
    phase: int | None = None,
) -> Anatomy:
    """Say how a heart is built, and write that to `output` as JSON if it is given.

    `label_map` is a file numbered by the scheme `labels`, or a folder written by `segment`. `scan`
    is the scan that it was drawn on; without it no atrial septal defect is reported.

    >>> anatomy("out/", scan="scan/").findings["vsd"]  # doctest: +SKIP
    >>> anatomy("pat01.nii.gz", "pat01.json", labels="hvsmr").notation  # doctest: +SKIP
    """
    if scan is None and (series is not None or phase is not None):
        raise InputError("--series and --phase choose from a scan. Give it with --scan.")
    path = label_map_path(label_map)
    record = read_record(path)
    inputs = [path, path.with_name("result.json")] if is_result_map(path) else [path]
    volume, image = read_label_map(label_map, labels), None
    _check_draws_blood(record, volume, path)
    if scan is not None:
        if not isinstance(scan, Scan):
            scan = read_scan(scan, series=series, phase=phase, modality=record.modality)
        _check_same_grid(volume, scan)
        image = scan.volume
        inputs.append(scan.path)
    found = read_anatomy(volume, image, has_contrast=record.has_contrast)
    if output is not None:
        with output_file(Path(output), inputs) as staged:
            write_json(found.to_dict(), staged)
    return found


def _check_draws_blood(record: Record, labels: Volume, path: Path) -> None:
    """Walls that touch would be read as a hole, and a chamber never looked for as one absent."""
    advice = "Segment the scan with a model of all six blood pools, such as the shipped one."
    if record.walled:
        raise InputError(
            f"The chambers in {path} include their walls, so they show no openings. {advice}"
        )
    unknown = [
        label
        for label in (*CHAMBERS, *ARTERIES)
        if label.name in record.unlearnt and not (labels.array == int(label)).any()
    ]
    if unknown and unknown != list(ARTERIES):  # With neither, their answers are left open.
        raise InputError(
            f"The model that drew {path} does not know {', '.join(own.name for own in unknown)}, "
            f"which would be taken for absent from the heart. {advice}"
        )


def _check_same_grid(labels: Volume, scan: Scan) -> None:
    """Another scan's walls would lie beside the labels' borders, and give wrong answers."""
    grid = scan.volume.grid
    if not labels.aligned(grid.axes).grid.matches(grid):
        raise InputError(
            f"The label map and {scan.path} lie on different grids. "
            "Give the scan that the labels were drawn on, or leave --scan out."
        )
