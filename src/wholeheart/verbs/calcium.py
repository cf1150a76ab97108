"""Calcium scores inside the heart's structures."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wholeheart.analysis.calcium.agatston import SLICE_MM, THRESHOLD_HU
from wholeheart.analysis.calcium.kinds import Kind
from wholeheart.analysis.calcium.lesions import Findings, Lesion, find_lesions
from wholeheart.errors import InputError
from wholeheart.io.image_files import write_nifti
from wholeheart.io.output import output_folder, write_json
from wholeheart.io.regions import find_regions
from wholeheart.io.result_folder import read_result_folder
from wholeheart.io.scan import Scan, read_scan
from wholeheart.io.spreadsheets import write_csv
from wholeheart.volume import Volume

FILES = ("calcium.json", "calcium.csv", "calcium.nii.gz")
_STANDARD_KV = (120, 130)  # Multidetector and electron-beam scanners.
_COLUMNS = ("kind", "agatston", "volume_mm3", "peak_hu", "nearest_structure", "distance_mm")


@dataclass(frozen=True)
class Score:
    agatston: float
    volume_mm3: float
    lesions: int


@dataclass(frozen=True)
class CalciumResult:
    """`scores` has one for each `Kind`, by name. `review` says why they are an `estimate`."""

    scores: dict[str, Score]
    lesions: list[Lesion]
    kinds: Volume
    estimate: bool
    review: list[str]
    scan_path: Path

    def to_dict(self) -> dict[str, Any]:
        """The contents of `calcium.json`. The headline scores are the coronary ones."""
        coronary = self.scores[Kind.coronary.name]
        return {
            "format": 1,
            "agatston": coronary.agatston,
            "volume_mm3": coronary.volume_mm3,
            "estimate": self.estimate,
            "scores": {name: asdict(score) for name, score in self.scores.items()},
            "lesions": [asdict(lesion) | {"kind": lesion.kind.name} for lesion in self.lesions],
            "review": self.review,
        }

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write every file or none. Files that a person has edited need `overwrite`."""
        content = self.to_dict()
        rows = [
            [*(row[key] for key in _COLUMNS), *row["position_mm"]] for row in content["lesions"]
        ]
        with output_folder(Path(folder), [self.scan_path], overwrite=overwrite) as staging:
            write_json(content, staging / "calcium.json")
            write_csv([[*_COLUMNS, "x_mm", "y_mm", "z_mm"], *rows], staging / "calcium.csv")
            write_nifti(self.kinds, staging / "calcium.nii.gz")
        return Path(folder)


def calcium(
    scan: str | Path | Scan,
    *,
    result: str | Path | None = None,
    gated: bool = False,
    series: str | None = None,
    phase: int | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> CalciumResult:
    """Score a CT without contrast. It is segmented, unless `result` is its folder from `segment`.

    `gated` says that the scan was gated to the ECG, where its header does not.

    >>> calcium("scan/").scores["coronary"].agatston  # doctest: +SKIP
    """
    if not isinstance(scan, Scan):
        progress("Reading the scan")
        scan = read_scan(scan, series=series, phase=phase)
    if result is None:
        from wholeheart.verbs.segment import segment

        found = segment(scan, progress=progress)
        heart, labels = found.heart, found.labels
    else:
        folder = read_result_folder(Path(result), scan)
        heart, labels = folder.heart, folder.labels
    progress("Scoring calcium")
    return score_calcium(scan, heart, labels, gated=gated)


def score_calcium(
    scan: Scan, heart: Volume, labels: Volume, *, gated: bool = False
) -> CalciumResult:
    """`calcium` for outlines that are at hand, on the scan's grid."""
    if scan.modality != "CT":
        raise InputError(f"{scan.path} is MRI. Calcium is scored on a CT without contrast.")
    findings = find_lesions(scan.volume, heart, labels)
    doubts = _departures(scan, heart, findings, gated)
    review = [f"The scores are an estimate, since {doubt}." for doubt in doubts] + scan.review
    scores = {kind.name: _total(findings.lesions, kind) for kind in Kind}
    if scores[Kind.metal.name].lesions:
        review.append("There is metal in the heart. Its streaks can hide calcium or mimic it.")
    return CalciumResult(scores, findings.lesions, findings.kinds, bool(doubts), review, scan.path)


def _total(lesions: list[Lesion], kind: Kind) -> Score:
    own = [lesion for lesion in lesions if lesion.kind is kind]
    agatston = sum((lesion.agatston for lesion in own), 0.0)
    volume_mm3 = sum((lesion.volume_mm3 for lesion in own), 0.0)
    return Score(round(agatston, 1), round(volume_mm3, 1), len(own))


def _departures(scan: Scan, heart: Volume, findings: Findings, gated: bool) -> list[str]:
    """How the scan differs from one that is made for scoring calcium."""
    header = scan.dicom.frames[0].get if scan.dicom else lambda keyword: None
    doubts = []
    if not gated and not _shows_gating(header):
        doubts.append("nothing shows that the scan was gated to the ECG, and motion smears calcium")
    if not 2.45 < findings.slice_mm < SLICE_MM + 0.05:
        doubts.append(f"they are scaled to 3 mm slices from {findings.slice_mm:.2g} mm")
    if (kv := header("KVP")) and kv not in _STANDARD_KV:
        doubts.append(f"the threshold is meant for 120 kV, and the scan was made at {kv:g} kV")
    if findings.faintest_hu > THRESHOLD_HU:
        doubts.append(f"noise hides lesions fainter than {findings.faintest_hu:.0f} HU")
    if find_regions(heart, None, None)[0].cut_off:
        doubts.append("the scan ends inside the heart")
    return doubts


def _shows_gating(header: Callable[[str], Any]) -> bool:
    return (
        header("CardiacSynchronizationTechnique") in ("PROSPECTIVE", "RETROSPECTIVE", "PACED")
        or header("NominalPercentageOfCardiacPhase") is not None
    )
