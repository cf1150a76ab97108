"""What a worker does with one case."""

import errno
import logging
import shutil
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from wholeheart.cohort.cases import Case
from wholeheart.cohort.files import File, opening
from wholeheart.cohort.settings import Settings
from wholeheart.cohort.table import Row, calcium_cells, dose_cells, result_cells
from wholeheart.errors import InputError, NoHeartError, NotAScanError, PhasesError, blaming, explain
from wholeheart.inference.model import Model
from wholeheart.io.regions import Region, find_regions
from wholeheart.io.scan import Scan, read_scan
from wholeheart.threads import single_threaded
from wholeheart.verbs.calcium import score_calcium
from wholeheart.volume import Volume

if TYPE_CHECKING:
    from wholeheart.verbs.calcium import CalciumResult
    from wholeheart.verbs.dose import DoseResult

OUT_OF_MEMORY = "Crop the scan to the chest, or give fewer --workers."
_loading = Lock()


@dataclass(frozen=True)
class Job:
    """With `edited`, the maps in that folder are measured, and nothing is segmented or written."""

    case: Case
    files: list[File]
    settings: Settings
    edited: Path | None = None


@dataclass
class Outcome:
    """`status` is that of a row, or `skipped` for what is no scan, or `phases` for so many."""

    status: str
    message: str = ""
    cells: Row = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    phases: int = 0
    folder: str = ""  # Where the worker left its files.


def work_on(job: Job, scratch: Path) -> Outcome:
    """What is wrong with the case is its outcome. What would fail every case is raised."""
    with single_threaded():
        with _loading:
            model = _model(job.settings)
        try:
            scan = _read(job, scratch)
            if job.edited:
                return _measure_edited(job, scan, job.edited)
            return _segment(job, scan, model, scratch / "case")
        except NoHeartError as error:
            return Outcome("no_heart", str(error))
        except PhasesError as error:
            return Outcome("phases", phases=error.count)
        except NotAScanError as error:
            return Outcome("failed" if job.case.listed else "skipped", str(error))
        except (InputError, OSError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            return Outcome("failed", explain(error))
        except MemoryError:
            return Outcome("failed", f"There is not enough memory. {OUT_OF_MEMORY}")
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", job.case.name)
            return Outcome("failed", f"wholeheart failed on this scan: {error!r:.300}")


@lru_cache(maxsize=1)
def _model(settings: Settings) -> Model:
    """Loaded once in each worker."""
    if version("wholeheart") != settings.release:
        raise InputError(
            f"A worker has wholeheart {version('wholeheart')}, and the batch {settings.release}. "
            "Install the same release everywhere."
        )
    return Model.load(settings.model, settings.device, settings.precision)


def _read(job: Job, scratch: Path) -> Scan:
    from wholeheart.io.dicom_headers import read_header

    case, image = job.case, job.case.source.image
    geometry: dict[str, Any] = {"spacing": case.spacing, "orientation": case.orientation}
    if image is None:
        with opening() as opener:
            headers = (read_header(f.name, opener(f), images_only=True) for f in job.files)
            known = list(filter(None, headers))
            return read_scan(case.source.path, phase=case.phase, known=known, **geometry)
    path = _unpacked(image, scratch) if image.member else Path(image.path)
    try:
        try:
            return replace(read_scan(path, phase=case.phase, **geometry), path=Path(image.name))
        except PhasesError:
            read_scan(path, phase=1, **geometry)  # An MRI's hundreds of phases need no case each.
            raise
    except InputError as error:
        error.args = (str(error).replace(str(path), image.name),)
        raise


def _unpacked(image: File, scratch: Path) -> Path:
    path = scratch / f"image{''.join(Path(image.member).suffixes[-2:])}"
    with opening() as opener, path.open("wb") as copy:
        with blaming(image.name), opener(image)() as stream:
            shutil.copyfileobj(stream, copy)
        return path


def _segment(job: Job, scan: Scan, model: Model, folder: Path) -> Outcome:
    from wholeheart.verbs.segment import segment

    result = segment(scan, model=model)
    outcome = Outcome("ok", "", *result_cells(result.to_dict(), scan), folder=str(folder))
    sections: dict[str, Any] = {}
    has_dose = job.case.pairing.treatments
    regions = find_regions(result.heart, result.chambers, result.labels) if has_dose else []
    if dose := _add_dose(outcome, job, scan, regions):
        dose.save(folder / "dose.json")
        sections["dose"] = dose.to_dict() | {"svg": dose.svg()}
    if calcium := _add_calcium(outcome, job, scan, result.heart, result.labels):
        calcium.save(folder)
        sections["calcium"] = calcium.to_dict()
    result.save(folder, **sections)
    return outcome


def _measure_edited(job: Job, scan: Scan, folder: Path) -> Outcome:
    from wholeheart.analysis.redraw import regions_of
    from wholeheart.verbs.report import read_as_it_is

    maps, summary = read_as_it_is(folder, scan)
    outcome = Outcome("edited", "", *result_cells(summary, scan))
    regions, redrawn = regions_of(maps)
    _add_dose(outcome, job, scan, regions)
    outcome.doubts += redrawn * bool(job.case.pairing.treatments)
    _add_calcium(outcome, job, scan, maps.heart, maps.labels)
    return outcome


def _add_dose(outcome: Outcome, job: Job, scan: Scan, regions: list[Region]) -> "DoseResult | None":
    """A dose that cannot be used is refused, and the segmentation kept."""
    pairing, dose = job.case.pairing, None
    if pairing.treatments:
        from wholeheart.cohort.doses import doubts_of, measure_paired_dose

        try:
            dose = measure_paired_dose(scan, regions, pairing, job.settings)
            outcome.doubts += doubts_of(dose)
        except InputError as error:
            pairing = replace(pairing, how="refused", note=str(error))
    cells, doubts = dose_cells(pairing, dose.to_dict() if dose else None, job.settings)
    outcome.cells |= cells
    outcome.doubts += doubts
    return dose


def _add_calcium(
    outcome: Outcome, job: Job, scan: Scan, heart: Volume, labels: Volume
) -> "CalciumResult | None":
    if not job.settings.calcium or outcome.cells["contrast"]:
        return None
    try:
        calcium = score_calcium(scan, heart, labels)
    except InputError as error:
        outcome.cells["calcium_note"] = str(error)
        return None
    outcome.cells |= calcium_cells(calcium.to_dict())
    return calcium
