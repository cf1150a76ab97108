"""A case's dose, measured only if its files prove to be one treatment."""

from wholeheart.analysis.dose.courses import LEFT_OUT, UNCHECKED_SUM, arrange
from wholeheart.cohort.files import File, opening
from wholeheart.cohort.pairing import Pairing
from wholeheart.cohort.settings import Settings
from wholeheart.errors import InputError
from wholeheart.io.dicom_headers import read_header
from wholeheart.io.dicom_objects import read_object
from wholeheart.io.dose_metrics import Metric
from wholeheart.io.protocols import Protocol
from wholeheart.io.regions import Region, frame_of_reference
from wholeheart.io.rtdose import DoseFile, Plans, doses_of
from wholeheart.io.scan import Scan
from wholeheart.structures import HEART, ORGANS
from wholeheart.verbs.dose import DoseOptions, DoseResult, measure_dose, structure_set


def measure_paired_dose(
    scan: Scan, regions: list[Region], pairing: Pairing, settings: Settings
) -> DoseResult:
    doses, plans = read_treatments(pairing)
    options = DoseOptions(
        Protocol([], []),
        list(map(Metric.parse, settings.metrics)),
        settings.alpha_beta,
        [pairing.fractions] if pairing.fractions else [],
        settings.assume_same_frame,
    )
    drawn = structure_set(regions, frame_of_reference(scan))
    return measure_dose(scan.path, drawn, doses, plans, options)


def doubts_of(dose: DoseResult) -> list[str]:
    """Most scans end inside the aorta and many exports repeat a dose: no reason to look."""
    parts = {organ.name for organ in ORGANS} - {HEART.name}
    return [
        sentence
        for sentence in dose.review
        if not sentence.endswith(LEFT_OUT) and parts.isdisjoint(sentence.replace(",", "").split())
    ]


def read_treatments(pairing: Pairing) -> tuple[list[DoseFile], Plans]:
    plans = _read(pairing.plans)[1]
    doses = []
    for files in pairing.treatments:
        own = _read(files)[0]
        _check_one_treatment(own, plans, is_listed=pairing.how == "list")
        doses += own
    return doses, plans


def _read(files: list[File]) -> tuple[list[DoseFile], Plans]:
    with opening() as opener:
        headers = filter(None, (read_header(file.name, opener(file)) for file in files))
        return doses_of({file.name: read_object(file) for file in headers})


def _check_one_treatment(doses: list[DoseFile], plans: Plans, *, is_listed: bool) -> None:
    """Nothing in DICOM tells a boost from an alternative, so different plans are never added."""
    courses, review = arrange(doses, plans)
    kept = [dose for course in courses for dose in course.doses]
    treatments = {dose.plans or dose.name: dose.name for dose in kept}
    if len(treatments) > 1:
        raise InputError(
            f"There are doses of {len(treatments)} plans, and nothing says which were delivered: "
            f"{', '.join(treatments.values())}. In a CSV list, name each that is to count, under "
            "dose, dose 2 and so on."
        )
    if UNCHECKED_SUM in review and not is_listed:
        raise InputError(
            f"{kept[0].name} is the dose of some beams, and no RTPLAN shows that none is missing. "
            "Export the plan too, or name the folder of the doses in a CSV list."
        )
