"""Calcium scores inside the heart's structures."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from wholeheart.analysis.calcium.acquisition import Acquisition, acquisition_of
from wholeheart.analysis.calcium.agatston import THRESHOLD_HU, is_standard
from wholeheart.analysis.calcium.arteries import ARTERY_NAMES
from wholeheart.analysis.calcium.fat import EpicardialFat, measure_fat
from wholeheart.analysis.calcium.kinds import Kind
from wholeheart.analysis.calcium.lesions import Lesion, LesionMap, find_lesions
from wholeheart.analysis.substructures.section import centre_lines_of
from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note, Noted
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume
from wholeheart.io.image_files import write_nifti
from wholeheart.io.output import output_folder, write_json
from wholeheart.io.scan import Scan, read_scan
from wholeheart.io.spreadsheets import write_csv
from wholeheart.results.result import Result, as_result

_THICKEST_MM = 10
_COLUMNS = ("kind", "agatston", "volume_mm3", "peak_hu", "nearest_structure", "distance_mm")


@dataclass(frozen=True)
class CalciumScore:
    agatston: float
    volume_mm3: float
    lesions: int


@dataclass(frozen=True)
class CalciumResult(Noted):
    """`scores` has one for each `Kind`, by name. `review` says why they are an `estimate`.

    `arteries` shares out the coronary Agatston score, and is None if they were not traced.
    `epicardial_fat` is None if the scan ends inside the heart.
    """

    scores: dict[str, CalciumScore]
    arteries: dict[str, float] | None
    epicardial_fat: EpicardialFat | None
    lesions: list[Lesion]
    kinds: Volume
    estimate: bool
    notes: list[Note]
    scan_path: Path
    scan_digest: str

    def to_dict(self) -> dict[str, Any]:
        """The contents of `calcium.json`. The headline scores are the coronary ones."""
        coronary = self.scores[Kind.coronary.name]
        return {
            "format": 1,
            "agatston": coronary.agatston,
            "volume_mm3": coronary.volume_mm3,
            "estimate": self.estimate,
            "scores": {name: asdict(score) for name, score in self.scores.items()},
            "arteries": self.arteries,
            "epicardial_fat": self.epicardial_fat and asdict(self.epicardial_fat),
            "lesions": [asdict(lesion) | {"kind": lesion.kind.name} for lesion in self.lesions],
            **self.notes_to_dict(),
        }

    def added_to(self, result: Result) -> Result:
        """The result with these scores in its report and among its notes."""
        return result.with_section("calcium", self.to_dict(), self.notes)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write every file or none. Files that a person has edited need `overwrite`."""
        content = self.to_dict()
        heads = [*_COLUMNS, "x_mm", "y_mm", "z_mm", "arteries"]
        rows = [
            [*(row[key] for key in _COLUMNS), *row["position_mm"], " ".join(row["arteries"])]
            for row in content["lesions"]
        ]
        with output_folder(
            Path(folder), [self.scan_path], overwrite=overwrite, scan=self.scan_digest
        ) as staging:
            write_json(content, staging / "calcium.json")
            write_csv([heads, *rows], staging / "calcium.csv")
            write_nifti(self.kinds, staging / "calcium.nii.gz")
        return Path(folder)


def calcium(
    scan: str | Path | Scan | Result,
    *,
    result: str | Path | Result | None = None,
    gated: bool = False,
    thickness_mm: float | None = None,
    series: str | None = None,
    phase: int | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> CalciumResult:
    """Score a CT without contrast. It is segmented, unless it is a result or `result` is its own.

    `gated` says that the scan was gated to the ECG, where its header does not. `thickness_mm` is
    that of overlapping slices, which only DICOM records.

    >>> calcium("scan/").scores["coronary"].agatston  # doctest: +SKIP
    """
    if thickness_mm is not None and not 0 < thickness_mm <= _THICKEST_MM:
        raise InputError(
            f"--thickness is in mm, above 0 and at most {_THICKEST_MM}, not {thickness_mm:g}."
        )
    if isinstance(scan, Result):
        if scan.scan is None:
            raise InputError("Calcium needs the whole scan. Give calcium(scan, result=result).")
        result = scan
        scan = scan.scan
    elif not isinstance(scan, Scan):
        progress("Reading the scan")
        scan = read_scan(scan, series=series, phase=phase)
    acquisition = acquisition_of(scan)
    acquisition = replace(acquisition, thickness_mm=thickness_mm or acquisition.thickness_mm)
    if result is None:
        from wholeheart.methods.verb import segment

        result = segment(scan, progress=progress)
    result = as_result(result, scan)
    progress("Scoring calcium")
    maps, lines = (scan.volume, result.heart, result.labels), centre_lines_of(result)
    found = find_lesions(*maps, lines, acquisition.thickness_mm)
    is_cut_off = result.structures["Heart"].cut_off
    doubts = _departures(acquisition, found, gated)
    if is_cut_off:
        doubts.append("the scan ends inside the heart")
    notes = [Note("estimate", f"The scores are an estimate, since {doubt}.") for doubt in doubts]
    notes += [note for note in result.label_notes if note.is_doubt or note in scan.notes]
    scores = {kind.name: _total(found.lesions, kind) for kind in Kind}
    notes += _review(found.lesions)
    arteries = {
        name: round(sum((own.arteries.get(name, 0) for own in found.lesions), 0.0), 1)
        for name in ARTERY_NAMES
    }
    return CalciumResult(
        scores=scores,
        arteries=arteries if lines else None,
        epicardial_fat=None if is_cut_off else measure_fat(*maps, acquisition.thickness_mm),
        lesions=found.lesions,
        kinds=found.kinds,
        estimate=bool(doubts),
        notes=notes,
        scan_path=scan.path,
        scan_digest=scan.digest,
    )


def _review(lesions: list[Lesion]) -> Iterator[Note]:
    if any(own.kind is Kind.metal for own in lesions):
        yield Note(
            "metal", "There is metal in the heart. Its streaks can hide calcium or mimic it."
        )
    at_origins = [own for own in lesions if own.arteries and own.nearest_structure == Label.Ao.name]
    if score := round(sum(own.agatston for own in at_origins if not own.distance_mm)):
        text = (
            f"Plaque where an artery leaves the aorta adds {score} to the coronary score: check "
            "how much of it lies in the aorta's wall."
        )
        yield Note("plaque_at_origin", text)


def _total(lesions: list[Lesion], kind: Kind) -> CalciumScore:
    own = [lesion for lesion in lesions if lesion.kind is kind]
    agatston = sum((lesion.agatston for lesion in own), 0.0)
    volume_mm3 = sum((lesion.volume_mm3 for lesion in own), 0.0)
    return CalciumScore(round(agatston, 1), round(volume_mm3, 1), len(own))


def _departures(acquisition: Acquisition, found: LesionMap, gated: bool) -> list[str]:
    """How the scan differs from one that is made for scoring calcium."""
    doubts, apart = [], found.slice_mm
    thick = acquisition.thickness_mm or apart
    if not gated and not acquisition.is_gated:
        doubts.append("nothing shows that the scan was gated to the ECG, and motion smears calcium")
    if abs(thick - apart) > 0.1 * apart:
        doubts.append(
            f"the slices are {thick:.3g} mm thick and {apart:.3g} mm apart, where both should be 3"
        )
    elif not is_standard(apart):
        doubts.append(f"they are scaled to 3 mm slices from {apart:.2g} mm")
    if found.faintest_hu > THRESHOLD_HU:
        doubts.append(f"noise hides lesions fainter than {found.faintest_hu:.0f} HU")
    return doubts + acquisition.departures
