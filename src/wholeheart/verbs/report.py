"""The report again: from corrected labels, or with dose and calcium."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import wholeheart
from wholeheart.analysis.quality import review
from wholeheart.analysis.scope import scoped_review, scoped_structures, with_true_cut_off
from wholeheart.analysis.volumes import measure_structures
from wholeheart.errors import InputError, blaming
from wholeheart.io.json_files import read_json
from wholeheart.io.output import output_file, was_edited
from wholeheart.io.result_folder import MAPS, ResultFolder, read_record, read_result_folder
from wholeheart.io.scan import Scan, read_scan
from wholeheart.reporting.page import render_report
from wholeheart.structures import HEART


def report(
    folder: str | Path,
    scan: str | Path | Scan,
    output: str | Path,
    *,
    dose: Sequence[str | Path] = (),
    protocol: str | Path | None = None,
    calcium: bool = False,
    identify: bool = False,
) -> Path:
    """Write the page `output` for a `folder` from `segment`, as its label maps are now.

    >>> report("out/", "scan/", "plan.html", dose=["rtdose.dcm"])  # doctest: +SKIP
    """
    folder, output = Path(folder), Path(output)
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so give a name like a.html, not {output}.")
    if protocol is not None and not dose:
        raise InputError("--protocol checks a dose. Give the dose with --dose.")
    if not isinstance(scan, Scan):
        scan = read_scan(scan, modality=read_record(folder).modality)
    maps, summary = read_as_it_is(folder, scan)
    record = folder / "result.json"

    sections: dict[str, Any] = {}
    if dose:
        given = wholeheart.dose(folder, dose, protocol=protocol)
        sections["dose"] = given.to_dict() | {"svg": given.svg()}
    if calcium:
        sections["calcium"] = wholeheart.calcium(scan, result=folder).to_dict()
    with blaming(str(record)):  # Only filling in the page shows what an edit took out of it.
        page = render_report(scan, maps.labels, maps.heart, summary, identify=identify, **sections)
    with output_file(output, [scan.path]) as staged:
        staged.write_text(page, encoding="utf-8")
    return output


def read_as_it_is(folder: Path, scan: Scan) -> tuple[ResultFolder, dict[str, Any]]:
    """A folder's maps and `result.json`, whose figures follow any corrections to the maps."""
    maps = read_result_folder(folder, scan)
    name, outline = ("heart.nii.gz", maps.heart)
    if HEART.name in maps.record.unlearnt and not maps.heart.array.any():
        name, outline = ("labels.nii.gz", maps.labels)
    if not outline.array.any():
        raise InputError(f"{folder / name} is empty. Draw the heart, or segment again.")
    summary = {"anatomy": None, "contrast": False} | read_json(folder / "result.json")
    if any(was_edited(folder, name) for name in MAPS):
        summary |= _measured_again(maps, scan, summary)
    return maps, summary


def _measured_again(maps: ResultFolder, scan: Scan, summary: dict[str, Any]) -> dict[str, Any]:
    sizes = measure_structures(maps.labels, maps.heart)
    drawn = {name for name, size in sizes.items() if size.found}
    scope = replace(maps.record, unlearnt=maps.record.unlearnt - drawn)
    sizes = with_true_cut_off(sizes, scope)
    doubts = review(sizes, {}, scan.volume.grid, has_contrast=summary["contrast"])
    edited = "The label maps may have been edited, and are shown as they are now."
    again: dict[str, Any] = {
        "structures": {
            name: asdict(size) for name, size in scoped_structures(sizes, scope).items()
        },
        "review": [edited, *scan.review, *scoped_review(doubts, scope)],
    }
    if summary["anatomy"]:
        from wholeheart.analysis.anatomy import read_anatomy

        return again | {"anatomy": read_anatomy(maps.labels, scan.volume).to_dict()}
    return again
