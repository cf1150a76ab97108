"""Write the DICOM files again from labels that a person corrected."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wholeheart.analysis.redraw import redraw_chambers, regions_of
from wholeheart.errors import InputError
from wholeheart.io.label_maps import read_label_map
from wholeheart.io.output import check_output_folder, output_folder
from wholeheart.io.regions import DICOM_FILES, Region, find_regions, write_dicom_files
from wholeheart.io.result_folder import (
    is_result_folder,
    is_result_map,
    on_grid,
    read_mask,
    read_record,
    read_result_folder,
)
from wholeheart.io.scan import Scan, read_scan
from wholeheart.structures import Label


@dataclass(frozen=True)
class Export:
    """The TG-263 names of the organs that were written, and what a person should check."""

    organs: list[str]
    review: list[str]


def export(
    labels: str | Path,
    scan: str | Path,
    output: str | Path,
    *,
    heart: str | Path | None = None,
    scheme: str = "wholeheart",
    series: str | None = None,
    phase: int | None = None,
    overwrite: bool = False,
) -> Export:
    """Write `rtstruct.dcm` and `seg.dcm` into `output`, for the DICOM series `scan`.

    `labels` is a folder written by `segment`, or a label map. A label map has no whole heart, so
    that comes from the mask `heart`.

    >>> export("out/", "scan/", "corrected/").organs[:2]  # doctest: +SKIP
    ['Heart', 'Ventricle_L']
    """
    labels, output = Path(labels), Path(output)
    check_output_folder(output, DICOM_FILES, [Path(scan)], overwrite=overwrite)
    modality = read_record(labels if labels.is_dir() else labels.parent).modality
    read = read_scan(scan, series=series, phase=phase, modality=modality)
    if read.dicom is None:
        raise InputError(f"{scan} is not DICOM. Give the series that the contours belong to.")
    # Taken for a label map, heart.nii.gz would be a left ventricle.
    if is_result_map(labels):
        labels = labels.parent
    if not is_result_folder(labels):
        regions, review = _from_label_map(labels, heart, scheme, read)
    elif heart is None and scheme == "wholeheart":
        regions, review = regions_of(read_result_folder(labels, read))
    else:
        raise InputError(
            f"{labels} has its own heart and numbering. Leave --heart and --labels out."
        )
    with output_folder(output, [read.path], overwrite=overwrite) as staging:
        write_dicom_files(regions, read.dicom, staging, edited=True)
    return Export([region.organ.name for region in regions], review)


def _from_label_map(
    path: Path, heart: str | Path | None, scheme: str, scan: Scan
) -> tuple[list[Region], list[str]]:
    grid = scan.volume.grid
    labels = on_grid(read_label_map(path, scheme), grid, path)
    if labels.array.max() <= 1:
        raise InputError(
            f"{path} is empty or a 0/1 mask, so it does not say which structure is which. Give a "
            "map with labels 1-7, or the whole folder written by `segment`."
        )
    whole = None if heart is None else on_grid(read_mask(Path(heart)), grid, Path(heart))
    review = []
    if whole is None:
        review.append("A label map has no whole heart, so Heart is left out. Give it with --heart.")
    if not np.any(labels.array == int(Label.Myo)):
        review.append("The label map has no myocardium, so the ventricles have no walls.")
    return find_regions(whole, redraw_chambers(labels, whole), labels), review
