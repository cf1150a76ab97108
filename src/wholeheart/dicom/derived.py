"""What RTSTRUCT and SEG files take from the series that they are drawn on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from textwrap import shorten
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, MRImageStorage, generate_uid

from wholeheart.core.errors import InputError, blaming
from wholeheart.core.notes import ESTIMATED, INCOMPLETE, Note, doubts_on
from wholeheart.core.regions import Region
from wholeheart.core.structures import HEART, Structure
from wholeheart.dicom.encoding import CUT_OFF_MARK, DOUBT_MARK, code, item, put
from wholeheart.dicom.frames import Slice
from wholeheart.dicom.series import DicomSeries

MAKER = "wholeheart"
_SINGLE_FRAME = (CTImageStorage, MRImageStorage)
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    "PositionReferenceIndicator",
)
_OPTIONAL = (
    *("SpecificCharacterSet", "IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved"),
    *("DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)


@dataclass(frozen=True)
class Study:
    """Where a new series goes. `copied` describes the patient and the study."""

    copied: Dataset
    uid: str
    frame_of_reference: str

    @classmethod
    def of(cls, header: Dataset) -> "Study":
        copied = Dataset()
        for keyword in filter(header.get, (*_REQUIRED, *_OPTIONAL)):
            copied.add(header[keyword])
        copied.walk(lambda *_: None)  # Whatever is damaged shows now, and not while writing.
        return cls(copied, _uid(header, "StudyInstanceUID"), _uid(header, "FrameOfReferenceUID"))

    def new_dataset(self, sop_class: str, modality: str, series_number: int) -> Dataset:
        now, dataset = datetime.now(), Dataset()
        put(
            dataset,
            **dict.fromkeys(_REQUIRED),
            SOPClassUID=sop_class,
            SOPInstanceUID=generate_uid(None),
            InstanceCreationDate=now.strftime("%Y%m%d"),
            InstanceCreationTime=now.strftime("%H%M%S"),
            InstanceNumber=1,
            StudyInstanceUID=self.uid,
            SeriesInstanceUID=generate_uid(None),
            SeriesNumber=series_number,
            SeriesDescription="wholeheart (research use only)",
            Modality=modality,
            FrameOfReferenceUID=self.frame_of_reference,
            Manufacturer=MAKER,
            ManufacturerModelName=MAKER,
            SoftwareVersions=version(MAKER),
        )
        dataset.update(self.copied)
        return dataset


class Derivation:
    """A series to refer to. `algorithm` is DICOM's word for how the organs were drawn."""

    def __init__(self, series: DicomSeries, algorithm: str, notes: Sequence[Note] = ()) -> None:
        self.frames = series.frames
        self.grid = series.volume.grid
        self.algorithm = algorithm
        self.notes = notes
        self.label = "INCOMPLETE SCAN" if any(n.code == INCOMPLETE for n in notes) else None
        first = series.frames[0].file
        with blaming(first.name):
            self.study = Study.of(first.header)
            self.series = _uid(first.header, "SeriesInstanceUID")
        self.instances = {frame.file: _instance_of(frame) for frame in self.frames}
        positions = np.array([frame.position for frame in self.frames])
        self._slices = np.rint(self.grid.to_index(positions)[:, 0]).astype(int)

    def new_dataset(
        self, sop_class: str, modality: str, series_number: int, regions: list[Region]
    ) -> Dataset:
        dataset = self.study.new_dataset(sop_class, modality, series_number)
        # Only where it is needed, since older planning systems do not read UTF-8.
        if not all(region.structure.name.isascii() for region in regions):
            dataset.SpecificCharacterSet = "ISO_IR 192"
        if self.label:
            dataset.SeriesDescription = f"{self.label}? {dataset.SeriesDescription}"
        elif any(note.code != ESTIMATED for note in self.notes):
            dataset.SeriesDescription += ", see its notes"
        return dataset

    def remarks(self) -> str:
        """What a person should check, since no report travels with the contours."""
        return _short_text([f"Drawn on {len(self.frames)} slices.", *(n.text for n in self.notes)])

    def description(self, region: Region) -> str:
        if region.cut_off:
            return CUT_OFF_MARK
        doubts = doubts_on(self.notes, region.structure.name, *region.structure.made_from)
        return _short_text([DOUBT_MARK, *(note.text for note in doubts)]) if doubts else ""

    def reference(self, frame: Slice, **more: Any) -> bytes:
        if "NumberOfFrames" in frame.file.header and frame.get("SOPClassUID") not in _SINGLE_FRAME:
            more["ReferencedFrameNumber"] = frame.index + 1
        return item(**self.instances[frame.file], **more)

    def first_voxel(self, region: Region) -> np.ndarray:
        return np.rint(self.grid.to_index(region.mask.grid.to_patient((0, 0, 0)))).astype(int)

    def planes(self, region: Region) -> Iterator[tuple[int, np.ndarray]]:
        """The number of each frame that shows `region`, with the cropped mask on it.

        Planning systems take contours only on slices that exist, so interpolated ones are skipped.
        """
        mask = region.mask.array
        for number, index in enumerate((self._slices - self.first_voxel(region)[0]).tolist()):
            if 0 <= index < len(mask) and mask[index].any():
                yield number, mask[index]

    def shown(self, regions: list[Region]) -> list[Region]:
        """The regions that lie on at least one real slice."""
        shown = [region for region in regions if any(self.planes(region))]
        if not shown:
            raise InputError("No structure lies on any of the scan's slices. Check the labels.")
        return shown


def structure_code(structure: Structure) -> list[bytes]:
    if structure.snomed is None:
        return code("85756007", "SCT", "Tissue")
    is_heart = structure.snomed == HEART.snomed
    return code(structure.snomed, "SCT", "Heart" if is_heart else structure.description)


def _short_text(sentences: list[str]) -> str:
    return shorten(" ".join(sentences), 1024, placeholder="...").encode("ascii", "replace").decode()


def _uid(header: Dataset, keyword: str) -> str:
    """Some anonymisers remove UIDs that a derived file needs."""
    return str(header.get(keyword) or generate_uid(None))


def _instance_of(frame: Slice) -> dict[str, str]:
    meta = frame.file.header.file_meta
    return {
        "ReferencedSOPClassUID": frame.get("SOPClassUID") or meta.MediaStorageSOPClassUID,
        "ReferencedSOPInstanceUID": frame.get("SOPInstanceUID") or generate_uid(None),
    }
