"""Judge the images of a series that has fallen quiet and, if they will do, draw their contours."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from wholeheart.errors import NoHeartError, NotAScanError, PhasesError
from wholeheart.io.dicom_files import open_dicom
from wholeheart.io.dicom_frames import frames_of
from wholeheart.io.dicom_headers import DicomFile
from wholeheart.io.dicom_series import DicomSeries
from wholeheart.io.regions import DICOM_FILES, find_regions, write_dicom_files
from wholeheart.io.scan import Scan, read_scan
from wholeheart.node import completeness
from wholeheart.node.notes import with_notes
from wholeheart.node.series import Stage
from wholeheart.verbs.result import Result


@dataclass(frozen=True)
class Verdict:
    """The series' next stage, why, and any DICOM `files` by name."""

    stage: Stage
    reason: str
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Contourer:
    """`phase` is the one to take of a series that has several."""

    segment: Callable[[Scan], Result]
    phase: int | None
    scratch: Path

    def judge(self, images: Path, *, interrupted: bool, replacing: bool) -> Verdict:
        """Proof that images are missing stops a series. A mere sign holds it, and marks it."""
        doubts = [completeness.INTERRUPTED] * interrupted
        with open_dicom(images, images_only=True) as files:
            if not files:
                return _incomplete(["none of its images could be stored"])
            if not any(file.header.get("Modality") == "CT" and frames_of(file) for file in files):
                return Verdict(Stage.SET_ASIDE, "it holds no CT slices")
            headers = [file.header for file in files]
            if missing := completeness.shortfall(headers):
                return _incomplete([missing])
            doubts += filter(None, [completeness.numbering_doubt(headers)])
            try:
                return self._draw(self._read(images, files), doubts, replacing)
            except NotAScanError:
                lack = "it is not a 3D scan"
            except NoHeartError:
                lack = "it shows no heart"
        return _incomplete(doubts) if doubts else Verdict(Stage.SET_ASIDE, lack)

    def _read(self, images: Path, files: list[DicomFile]) -> Scan:
        try:
            return read_scan(images, known=files)
        except PhasesError:
            return read_scan(images, phase=self.phase, known=files)

    def _draw(self, scan: Scan, doubts: list[str], replacing: bool) -> Verdict:
        series = cast(DicomSeries, scan.dicom)
        if missing := completeness.hole(series.frames):
            return _incomplete([missing])
        result = self.segment(scan)
        if completeness.ends_inside(result.heart, result.chambers):
            if doubts:
                return _incomplete([*doubts, completeness.CUT_OFF])
            doubts = [completeness.CUT_OFF]
        notes = ["These contours replace those sent earlier for this series."] * replacing
        notes += result.review
        regions = find_regions(result.heart, result.chambers, result.labels)
        with TemporaryDirectory(dir=self.scratch) as folder:
            write_dicom_files(regions, series, Path(folder))
            files = {
                name: with_notes(Path(folder, name), len(series.frames), doubts, notes)
                for name in DICOM_FILES
            }
        if doubts:
            return Verdict(Stage.HELD, " and ".join(doubts), files)
        return Verdict(Stage.SENDING, f"{len(series.frames)} slices were segmented", files)


def _incomplete(signs: list[str]) -> Verdict:
    return Verdict(Stage.INCOMPLETE, " and ".join(signs))
