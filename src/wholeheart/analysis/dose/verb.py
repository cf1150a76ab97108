"""Dose statistics for the structures of an RTSTRUCT, a SEG or a result folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wholeheart.analysis.dose.courses import arrange, doses_in, with_fractions
from wholeheart.analysis.dose.limits import check, review_limits
from wholeheart.analysis.dose.metrics import Metric
from wholeheart.analysis.dose.protocols import Protocol, read_protocol
from wholeheart.analysis.dose.result import DoseResult
from wholeheart.analysis.dose.statistics import USUAL_METRICS, StructureDose, measure_doses
from wholeheart.analysis.dose.treatment import PlanSummary, review_treatment
from wholeheart.core.errors import InputError
from wholeheart.core.names import names_for
from wholeheart.core.notes import Note
from wholeheart.core.structures import HEART, ORGANS
from wholeheart.core.volume import Volume, labels_on
from wholeheart.dicom.outlines import Outline, StructureSet
from wholeheart.dicom.rtdose import DoseFile, read_doses
from wholeheart.dicom.rtplan import Plans
from wholeheart.dicom.structure_files import read_structures
from wholeheart.results.result import Result, as_result, is_result, paths_of

Paths = str | Path | Sequence[str | Path]

_SLAB_MM = 1.0


class DoseOptions(NamedTuple):
    protocol: Protocol
    metrics: Sequence[Metric]
    alpha_beta: float | None
    fractions: Sequence[int]
    assume_same_frame: bool


def dose(
    structures: str | Path | Result,
    dose: Paths,
    *,
    plan: Paths = (),
    protocol: str | Path | None = None,
    metrics: Sequence[str] = (),
    alpha_beta: float | None = None,
    fractions: int | Sequence[int] = (),
    assume_same_frame: bool = False,
) -> DoseResult:
    """Measure the summed `dose` in each structure, and with `alpha_beta` its EQD2 too.

    >>> dose("out/", "rtdose.dcm").structures["Heart"]["mean_gy"]  # doctest: +SKIP
    """
    dose_paths, plan_paths = _paths(dose), _paths(plan)
    fractions = [fractions] if isinstance(fractions, int) else fractions
    if not dose_paths:
        raise InputError("There is no dose to measure. Give an RTDOSE file with --dose.")
    check_eqd2(alpha_beta, fractions)
    rules = read_protocol(protocol)
    extra = list(map(Metric.parse, metrics))
    source = "the result" if isinstance(structures, Result) else str(structures)
    drawn = (
        structure_set(as_result(structures)) if is_result(structures) else read_structures(source)
    )
    files, plans = read_doses(dose_paths, plan_paths)
    options = DoseOptions(rules, extra, alpha_beta, fractions, assume_same_frame)
    found = measure_dose(source, drawn, files, plans, options)
    inputs = [*paths_of(structures), *dose_paths, *plan_paths, *_paths(protocol or ())]
    return replace(found, inputs=inputs)


def measure_dose(
    source: str, drawn: StructureSet, files: list[DoseFile], plans: Plans, options: DoseOptions
) -> DoseResult:
    """`dose` for structures and doses that are at hand. Messages name the first as `source`."""
    protocol, metrics, alpha_beta, fractions, assume_same_frame = options
    wanted = [*map(Metric.parse, USUAL_METRICS), *metrics, *(r.metric for r in protocol.limits)]
    courses, on_files = arrange(files, plans)
    doses, summaries = doses_in(courses), list(map(PlanSummary.of, courses))
    notes = [*drawn.notes, *_check_frames(source, drawn, doses, assume_same_frame), *on_files]
    notes += review_treatment(courses, summaries, plans)
    if alpha_beta:
        courses = with_fractions(courses, fractions)
    measured = measure_doses(drawn.outlines, courses, alpha_beta)
    _check_coverage(measured, source)
    notes += _review(drawn, measured)
    verdicts = [check(limit, measured, notes) for limit in protocol.limits]
    return DoseResult(
        structures={name: own.to_dict(wanted, bool(alpha_beta)) for name, own in measured.items()},
        dvh={name: own.dvh for name, own in measured.items() if own.dvh},
        protocol=protocol.name or None,
        limits=verdicts,
        plans=summaries,
        doses=doses,
        fractions=[course.fractions for course in courses],
        alpha_beta=alpha_beta,
        notes=[*review_limits(protocol, verdicts), *notes],
    )


def structure_set(result: Result) -> StructureSet:
    result = result.with_contours()
    outlines = {
        region.structure.name: Outline.from_mask(_thinned(region.mask), region.cut_off)
        for region in result.regions()
    }
    chosen = result.provenance.contours.includes
    absent = {
        organ.name: "it was not drawn"
        for organ in ORGANS
        if organ.name not in outlines and chosen(organ)
    }
    return StructureSet(
        outlines, absent, result.provenance.frame_of_reference, result.contour_notes
    )


def _thinned(mask: Volume) -> Volume:
    """Upright, and on fewer slices if they are far thinner than any dose grid's."""
    mask = mask.aligned()
    if mask.grid.spacing[0] > _SLAB_MM / 3:
        return mask
    grid = mask.grid.coarsened((_SLAB_MM, 0, 0))
    fewer = Volume(labels_on(mask, grid), grid)
    return fewer if fewer.array.any() else mask


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def check_eqd2(alpha_beta: float | None, fractions: Sequence[int] = ()) -> None:
    if alpha_beta is not None and not 0 < alpha_beta <= 100:
        raise InputError(f"--alpha-beta is in Gy, above 0 and at most 100, not {alpha_beta:g}.")
    if fractions and alpha_beta is None:
        raise InputError("--fractions is for EQD2, which also needs --alpha-beta, such as 3.")


def _check_frames(
    source: str, drawn: StructureSet, files: list[DoseFile], assume_same: bool
) -> list[Note]:
    frames = {source: drawn.frame_of_reference} | {f.name: f.frame_of_reference for f in files}
    known = {frame: name for name, frame in frames.items() if frame}
    if len(known) > 1:
        first, second, *_ = known.values()
        raise InputError(
            f"{second} is in another frame of reference than {first}, so their positions cannot "
            "be compared. Give the structures and the dose of one planning CT."
        )
    unknown = [name for name, frame in frames.items() if not frame]
    if unknown and not assume_same:
        raise InputError(
            f"{unknown[0]} names no frame of reference, so nothing shows that the structures and "
            "the dose belong together. Segment the DICOM planning CT instead of a converted file "
            "or, if you know that they share their coordinates, pass --assume-same-frame."
        )
    text = "The structures and the dose were assumed to share their coordinates."
    return [Note("assumed_frame", text)] if unknown else []


def _check_coverage(measured: dict[str, StructureDose], source: str) -> None:
    hearts = names_for(HEART.name, measured)
    if not any(measured[name].dvh for name in hearts or measured):
        raise InputError(
            f"The dose grid misses {'the heart' if hearts else 'every structure'} in {source}. "
            "Check that the dose is this plan's, and calculate it on a grid that covers the heart."
        )


def _review(drawn: StructureSet, measured: dict[str, StructureDose]) -> Iterator[Note]:
    for name, why in drawn.unusable.items():
        yield Note("no_figures", f"{name} has no figures, since {why}.", (name,))
    for name, own in measured.items():
        if own.dvh is None:
            text = f"{name} lies outside the dose grid, so it has no dose figures."
            yield Note("outside_dose", text, (name,))
        elif own.covered_percent < 100:
            text = (
                f"The dose grid covers {own.covered_percent:g}% of {name}, and its dose figures "
                "are for that part alone."
            )
            yield Note("outside_dose", text, (name,))
        if own.cut_off:
            text = f"The scan ends inside {name}, and its figures are for the part scanned."
            yield Note("part_scanned", text, (name,))
    for name in names_for(HEART.name, measured):
        if (dvh := measured[name].dvh) and not dvh.max_gy:
            text = f"The dose is zero throughout {name}: check that it was calculated there."
            yield Note("zero_dose", text, (name,), is_doubt=True)
