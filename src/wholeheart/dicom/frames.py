"""The slices in a DICOM file: where each lies, and its pixels in Hounsfield units."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.tag import BaseTag, Tag

from wholeheart.core.errors import blaming
from wholeheart.core.intensity import AIR_HU, to_int16
from wholeheart.dicom.headers import DicomFile
from wholeheart.dicom.pixels import decode_frames

_SCAN_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
_FARTHEST_MM = 1e6
_INT16 = np.iinfo(np.int16)
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "RespiratorySynchronizationSequence",
)


@dataclass(frozen=True, eq=False)
class Slice:
    """One slice. `sources` are the data sets that describe it, the most specific first."""

    file: DicomFile
    index: int
    sources: list[pydicom.Dataset]
    position: np.ndarray
    steps: np.ndarray  # From one row to the next, and from one column to the next.
    shape: tuple[int, int]

    def get(self, keyword: str) -> Any:
        with blaming(self.file.name):  # pydicom parses a value when it is first asked for.
            return _look_up(self.sources, keyword)

    def raw(self, keyword: str) -> str:
        """The value as it is stored, which is far quicker to compare than to parse."""
        tag = _tag(keyword)
        elements = (source.get_item(tag, keep_deferred=True) for source in self.sources)
        value = next((element.value for element in elements if element is not None), None)
        return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else str(value)

    @cached_property
    def seconds(self) -> int | None:
        """The time of day at which it was taken, if the header says."""
        time = self.raw("AcquisitionTime").replace(":", "")[:6]
        for keyword in ("AcquisitionDateTime", "FrameAcquisitionDateTime"):
            time = time if time.isdecimal() else self.raw(keyword)[8:14]
        if len(time) < 6 or not time.isdecimal():
            return None
        return 3600 * int(time[:2]) + 60 * int(time[2:4]) + int(time[4:])


def frames_of(file: DicomFile) -> list[Slice]:
    """The file's slices; none for localisers, reports and objects that are not images."""
    header = file.header
    with blaming(file.name):
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if "LOCALIZER" in str(header.get("ImageType", "")).upper():
            return []
        if kind is None or (kind in _SCAN_CLASSES and "BitsAllocated" not in header):
            raise EOFError("its header ends early")
        if "Rows" not in header or header.get("Modality") in ("RTDOSE", "RTIMAGE", "SEG"):
            return []
        if header.get("SamplesPerPixel", 1) != 1:
            return []
        shared = _unpack(header.get("SharedFunctionalGroupsSequence", [None])[0])
        frames = []
        for index, own in enumerate(header.get("PerFrameFunctionalGroupsSequence", [None])):
            sources = [*_unpack(own), *shared, header]
            position, cosines, spacing = (
                _look_up(sources, keyword)
                for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
            )
            if position and cosines and spacing:
                steps = np.array(cosines, float).reshape(2, 3)[::-1] * np.c_[spacing].astype(float)
                origin = np.array(position, float).reshape(3)
                if not abs(origin).max() < _FARTHEST_MM or not 1e-12 < _squared_area(*steps) < 1e12:
                    raise ValueError("its position, orientation or pixel spacing is impossible")
                shape = (int(header.Rows), int(header.Columns))
                frames.append(Slice(file, index, sources, origin, steps, shape))
        return frames


def decode_into(planes: dict[Slice, np.ndarray]) -> None:
    """Fill the int16 planes of some frames of one file with their Hounsfield units."""
    frames = {frame.index: frame for frame in planes}

    def rescale(index: int, stored: np.ndarray) -> None:
        frame = frames[index]
        slope = float(frame.get("RescaleSlope") or 1)
        intercept = float(frame.get("RescaleIntercept") or 0)
        if not abs(slope) + abs(intercept) < 1e9:
            raise ValueError("its rescale slope or intercept is impossible")
        plane = planes[frame]
        is_shifted = slope == 1 and intercept.is_integer() and _INT16.min <= intercept <= 0
        if is_shifted and stored.itemsize == 2 and stored.max() <= _INT16.max:  # Nearly always.
            plane[:] = stored
            np.maximum(plane, np.full_like(plane[0], AIR_HU - intercept), out=plane)
            plane += int(intercept)
        else:
            plane[:] = to_int16(stored * np.float32(slope) + np.float32(intercept))
        padding = frame.get("PixelPaddingValue")
        # Some scanners name a padding value that real tissue has too.
        if isinstance(padding, int) and padding * slope + intercept > 3071:
            plane[stored == padding] = AIR_HU

    decode_frames(next(iter(planes)).file, list(frames), rescale)


def _squared_area(down: np.ndarray, along: np.ndarray) -> float:
    return float((down @ down) * (along @ along) - (down @ along) ** 2)


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def _look_up(sources: list[pydicom.Dataset], keyword: str) -> Any:
    tag = _tag(keyword)
    return next((source[tag].value for source in sources if tag in source), None)


def _unpack(groups: pydicom.Dataset | None) -> list[pydicom.Dataset]:
    return [groups[name][0] for name in _GROUPS if groups.get(name)] if groups else []
