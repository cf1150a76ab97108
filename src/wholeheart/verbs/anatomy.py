"""Segmental analysis of a label map."""

from pathlib import Path

from wholeheart.analysis.anatomy import Anatomy, read_anatomy
from wholeheart.errors import InputError
from wholeheart.io.json_files import read_json
from wholeheart.io.label_maps import label_map_path, read_label_map
from wholeheart.io.output import output_file, write_json
from wholeheart.io.scan import Scan, read_scan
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
    is the CT that it was drawn on; without it no atrial septal defect is reported.

    >>> anatomy("out/", scan="scan/").findings["vsd"]  # doctest: +SKIP
    >>> anatomy("pat01.nii.gz", "pat01.json", labels="hvsmr").notation  # doctest: +SKIP
    """
    if scan is None and (series is not None or phase is not None):
        raise InputError("--series and --phase choose from a scan. Give it with --scan.")
    path = label_map_path(label_map)
    record = path.with_name("result.json") if path.name == "labels.nii.gz" else None
    inputs = [path] if record is None else [path, record]
    volume, image = read_label_map(label_map, labels), None
    if scan is not None:
        scan = scan if isinstance(scan, Scan) else read_scan(scan, series=series, phase=phase)
        _check_same_grid(volume, scan)
        image = scan.volume
        inputs.append(scan.path)
    found = read_anatomy(volume, image, has_contrast=_had_contrast(record))
    if output is not None:
        with output_file(Path(output), inputs) as staged:
            write_json(found.to_dict(), staged)
    return found


def _had_contrast(record: Path | None) -> bool:
    """What `segment` recorded beside its label map. Other label maps are taken at their word."""
    if record is None or not record.is_file():
        return True
    return read_json(record).get("contrast") is not False


def _check_same_grid(labels: Volume, scan: Scan) -> None:
    """Another scan's walls would lie beside the labels' borders, and give wrong answers."""
    grid = scan.volume.grid
    if not labels.aligned(grid.axes).grid.matches(grid):
        raise InputError(
            f"The label map and {scan.path} lie on different grids. "
            "Give the scan that the labels were drawn on, or leave --scan out."
        )
