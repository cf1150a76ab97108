"""Write a result's structures again: after corrections, with other choices, or as masks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note, Noted
from wholeheart.core.regions import Region
from wholeheart.core.structures import RADIOTHERAPY, Label, margin_of
from wholeheart.core.threads import in_threads
from wholeheart.core.volume import Grid
from wholeheart.io.image_files import write_nifti
from wholeheart.io.label_maps import on_grid, painted, read_label_map, read_mask
from wholeheart.io.output import check_output_folder, output_folder
from wholeheart.io.scan import Scan, read_scan
from wholeheart.results.contour_options import Aliases, ContourOptions, Margins, StructureNames
from wholeheart.results.folder import image_around, read_record
from wholeheart.results.maps import Maps
from wholeheart.results.provenance import Provenance, result_folder_of
from wholeheart.results.redraw import with_chambers_redrawn
from wholeheart.results.result import Result, as_result, is_result, paths_of, provenance_of

FORMATS = ("rtstruct", "seg", "masks")


@dataclass(frozen=True)
class Export(Noted):
    """The names of the structures that were written, and what a person should check."""

    organs: list[str]
    notes: list[Note]


def export(
    label_map: str | Path | Result,
    scan: str | Path | Scan | None,
    output: str | Path,
    *,
    formats: str | Iterable[str] = "rtstruct,seg",
    structures: StructureNames = None,
    margins: Margins = None,
    names: Aliases = None,
    heart: str | Path | None = None,
    labels: str = "wholeheart",
    series: str | None = None,
    phase: int | None = None,
    overwrite: bool = False,
) -> Export:
    """Write `rtstruct.dcm` and `seg.dcm` for the DICOM series `scan`, or a mask for each structure.

    `label_map` is a result, its folder, or a file in the numbering `labels`. A file has no whole
    heart, so that comes from the mask `heart`. `structures`, `margins` and `names` are as for
    `segment`, and are the result's unless given. A result's masks need no `scan`.

    >>> export("out/", "scan/", "corrected/").organs[:2]  # doctest: +SKIP
    >>> export("out/", None, "masks/", formats="masks", structures="all")  # doctest: +SKIP
    """
    output, wanted, provenance = Path(output), _formats(formats), provenance_of(label_map)
    stored = provenance.contours
    options = ContourOptions.of(
        stored.heart,
        stored.structures if structures is None else structures,
        stored.margins if margins is None else margins,
        stored.names if names is None else names,
    )
    dicom_files = [f"{name}.dcm" for name in wanted if name != "masks"]
    if "masks" in wanted and is_result(output):
        raise InputError(
            f"{output} holds a result, whose heart.nii.gz many disks take for Heart.nii.gz. "
            f"Give the masks a folder of their own, such as {output / 'masks'}."
        )
    # Masks that an earlier export left would pass for this one's.
    rows = (*RADIOTHERAPY, *map(margin_of, RADIOTHERAPY)) if "masks" in wanted else ()
    owned = [*dicom_files, *(f"{options.as_written(own).file_stem}.nii.gz" for own in rows)]
    inputs = paths_of(label_map) + [Path(own) for own in (heart,) if own]
    check_output_folder(output, owned, inputs, overwrite=overwrite)
    if scan is not None and not isinstance(scan, Scan):
        if phase is None and _has_phases(label_map):  # Its own labels are the first phase's.
            from wholeheart.io.phases import read_phases

            (scan,) = read_phases(Path(scan), series=series, modality=provenance.modality, most=1)
        else:
            scan = read_scan(scan, series=series, phase=phase, modality=provenance.modality)
    if scan is None and isinstance(label_map, Result):
        scan = label_map.scan
    if dicom_files and not (scan and scan.dicom):
        raise InputError(
            f"{f'{scan.path} is not DICOM' if scan else 'There is no --scan'}. Give the series "
            "that the contours belong to, or ask for --format masks."
        )

    result = _as_result(label_map, scan, heart, labels).with_contours(options)
    if not (regions := result.written_regions()):
        reasons = " ".join(note.text for note in result.notes if note.concerns(*options.structures))
        raise InputError(f"The result has none of these structures. Choose others. {reasons}")
    inputs += [scan.path] if scan else []
    with output_folder(output, inputs, overwrite=overwrite, owns=owned) as staging:
        if dicom_files:
            result.write_dicom(staging, files=dicom_files)
        if "masks" in wanted:
            in_threads(partial(_write_mask, result.maps.grid, staging), regions)
    return Export([region.structure.name for region in regions], result.notes)


def _has_phases(given: str | Path | Result) -> bool:
    if isinstance(given, Result):
        return "phases" in given.sections
    return (folder := result_folder_of(Path(given))) is not None and "phases" in read_record(
        folder
    ).sections


def _formats(given: str | Iterable[str]) -> list[str]:
    text = given if isinstance(given, str) else ",".join(given)
    wanted = list(dict.fromkeys(re.findall(r"[^,;\s]+", text.lower())))
    if not wanted or not set(wanted) <= set(FORMATS):
        raise InputError(f"--format takes any of {', '.join(FORMATS)}, not {text!r}.")
    return wanted


def _write_mask(grid: Grid, folder: Path, region: Region) -> None:
    mask = region.mask.with_array(region.mask.array.view(np.uint8))
    write_nifti(mask.padded_to(grid), folder / f"{region.structure.file_stem}.nii.gz")


def _as_result(
    given: str | Path | Result, scan: Scan | None, heart: str | Path | None, scheme: str
) -> Result:
    if not isinstance(given, Result) and not is_result(given):
        return _from_label_map(Path(given), heart, scheme, scan)
    if heart is not None or scheme != "wholeheart":
        raise InputError(
            "A result has its own heart and numbering. Leave --heart and --labels out."
        )
    return as_result(given, scan)


def _from_label_map(path: Path, heart: str | Path | None, scheme: str, scan: Scan | None) -> Result:
    labels = read_label_map(path, scheme)
    grid = scan.volume.grid if scan else labels.grid
    labels = on_grid(labels, grid, path)
    if labels.part.array.max(initial=0) <= 1:
        raise InputError(
            f"{path} is empty or a 0/1 mask, so it does not say which structure is which. Give a "
            "map with labels 1-7, or the whole folder written by `segment`."
        )
    notes = []
    whole = empty = painted([], grid)
    if heart is None:
        text = "A label map has no whole heart, so Heart is left out. Give it with --heart."
        notes.append(Note("not_looked_for", text, ("Heart",)))
    else:
        whole = on_grid(read_mask(Path(heart)), grid, Path(heart))
    if not np.any(labels.part.array == int(Label.Myo)):
        text = "The label map has no myocardium, so the ventricles have no walls."
        notes.append(Note("without_walls", text, ("Ventricle_L", "Ventricle_R")))
    maps = with_chambers_redrawn(Maps(labels, labels, empty, whole))
    image = image_around(scan, maps) if scan else None
    provenance = Provenance(edited=frozenset({"labels"}))
    maps = replace(maps, load_image=lambda: image)
    return Result(maps, provenance, section_notes={"export": notes}, scan=scan)
