"""Segmental analysis of a label map."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from wholeheart.analysis.anatomy.corrections import Corrections, decisions
from wholeheart.analysis.anatomy.reading import Anatomy, read_anatomy
from wholeheart.analysis.anatomy.section import anatomy_of
from wholeheart.core.errors import InputError
from wholeheart.core.structures import ARTERIES, CHAMBERS
from wholeheart.core.volume import Volume
from wholeheart.io.json_files import read_json
from wholeheart.io.label_maps import read_label_map
from wholeheart.io.output import output_file, updated_path, write_json
from wholeheart.io.scan import Scan, read_scan
from wholeheart.results.cards import with_new_cards
from wholeheart.results.folder import image_around
from wholeheart.results.maps import Maps
from wholeheart.results.provenance import RECORD, Provenance
from wholeheart.results.result import Result, as_result, is_whole_result, paths_of, provenance_of
from wholeheart.results.sections import all_sections


def anatomy(
    label_map: str | Path | Result,
    output: str | Path | None = None,
    *,
    labels: str = "wholeheart",
    scan: str | Path | Scan | None = None,
    series: str | None = None,
    phase: int | None = None,
    overwrite: bool = False,
    confirm: Iterable[str] = (),
    deny: Iterable[str] = (),
    forget: Iterable[str] = (),
) -> Anatomy:
    """Say how a heart is built, and write that to `output` as JSON if it is given.

    `label_map` is a file numbered by the scheme `labels`, or a result or its folder. `scan` is
    the scan that a file was drawn on; without it no atrial septal defect is reported.

    `confirm` and `deny` name findings that a person has decided, and `forget` hands one back to the
    reading. A folder stores them. For a `Result`, keep `found.added_to(result)`.

    >>> anatomy("out/").findings["vsd"]  # doctest: +SKIP
    >>> anatomy("pat01.nii.gz", "pat01.json", labels="hvsmr").notation  # doctest: +SKIP
    """
    decide = partial(decisions, confirm=confirm, deny=deny, forget=forget)
    decide({})  # Refuse a wrong name before any work.
    scan = chosen_scan(label_map, scan, series, phase)
    changed = None
    if isinstance(label_map, Result) or (is_whole_result(label_map) and labels == "wholeheart"):
        result = as_result(label_map, scan)
        _check_draws_blood(result.provenance, result.folder or "the result")
        found = result.anatomy or anatomy_of(result)
        if (decided := decide(found.decided)) != found.decided:
            result = replace(found, decided=decided).added_to(result)
            found = result.anatomy or anatomy_of(result)
            changed = None if isinstance(label_map, Result) else result
        found = replace(found, notes=result.label_notes)
    else:
        found = read_file(label_map, labels, scan, Corrections(decide({})))[0]
    inputs = paths_of(label_map) + ([scan.path] if scan else [])
    if not isinstance(label_map, Result):
        inputs.append(Path(label_map, "labels.nii.gz"))
    if output is not None:
        with output_file(Path(output), inputs, overwrite=overwrite, verb="anatomy") as staged:
            write_json(found.to_dict(), staged)
    if changed and changed.folder:
        _store(changed, changed.folder)
    return found


def chosen_scan(
    label_map: str | Path | Result,
    scan: str | Path | Scan | None,
    series: str | None,
    phase: int | None,
) -> Scan | None:
    if scan is None and (series is not None or phase is not None):
        raise InputError("--series and --phase choose from a scan. Give it with --scan.")
    if scan is None or isinstance(scan, Scan):
        return scan
    return read_scan(scan, series=series, phase=phase, modality=provenance_of(label_map).modality)


def read_file(
    path: str | Path, scheme: str, scan: Scan | None, corrections: Corrections | None = None
) -> tuple[Anatomy, Volume, Volume | None]:
    """The reading of a label map, with its labels and the image around them."""
    labels, provenance = read_label_map(path, scheme), provenance_of(path)
    _check_draws_blood(provenance, path)
    image = _image_for(labels, scan) if scan else None
    found = read_anatomy(
        labels,
        image,
        has_contrast=provenance.has_contrast,
        modality=provenance.modality,
        by_model=bool(provenance.method),
        corrections=corrections,
    )
    return found, labels, image


def _store(result: Result, folder: Path) -> None:
    """Replace the sections in `result.json`, and their cards in the report.

    Neither is recorded as ours, so no later run takes a person's decisions for its own output.
    """
    record, report = read_json(folder / RECORD), all_sections()["report"]
    # The others go with voxels, which stay as they are.
    sections = [own for own in all_sections().values() if own.measure and not own.structures]
    record |= {own.name: result.sections.get(own.name) for own in sections}
    path = folder / report.files[0]
    # The page may show what the folder does not hold, such as a batch's dose.
    page = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    with ExitStack() as stack:
        if renewed := with_new_cards(page, [own for own in sections if own.card], result):
            stack.enter_context(updated_path(path)).write_text(renewed, encoding="utf-8")
        elif report.write and result.image is not None:
            report.write(result, stack.enter_context(updated_path(path)).parent)
        write_json(record, stack.enter_context(updated_path(folder / RECORD)))


def _check_draws_blood(provenance: Provenance, name: object) -> None:
    """Walls that touch would be read as a hole, and a chamber never looked for as one absent."""
    advice = "Segment the scan with a model of all six blood pools, such as the shipped one."
    if provenance.walled:
        raise InputError(
            f"The chambers in {name} include their walls, so they show no openings. {advice}"
        )
    unknown = [own for own in (*CHAMBERS, *ARTERIES) if own.name in provenance.unlearnt]
    if unknown and unknown != list(ARTERIES):  # With neither, their answers are left open.
        raise InputError(
            f"The model that drew {name} does not know {', '.join(own.name for own in unknown)}, "
            f"which would be taken for absent from the heart. {advice}"
        )


def _image_for(labels: Volume, scan: Scan) -> Volume:
    """Another scan's walls would lie beside the labels' borders, and give wrong answers."""
    grid = scan.volume.grid
    labels = labels.aligned(grid.axes)
    if not labels.grid.matches(grid):
        raise InputError(
            f"The label map and {scan.path} lie on different grids. "
            "Give the scan that the labels were drawn on, or leave --scan out."
        )
    return image_around(scan, Maps(labels, labels, labels, labels))
