"""An object as it came off the network: where it belongs, with its pixels left alone."""

import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.tag import Tag
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.events import Event

_HEADER_START_BYTES = 16 << 20
_PREAMBLE = bytes(128) + b"DICM"
_SERIES = (Tag("PatientID"), Tag("StudyInstanceUID"), Tag("SeriesInstanceUID"))
_INSTANCE = Tag("SOPInstanceUID")
_POSITION = Tag("ImagePositionPatient")


@dataclass(frozen=True)
class Arrival:
    """The names are hashes, so nothing that a sender writes reaches a path.

    `series_uid` is for the log, and is empty unless it is a UID. `parts` make up the file.
    """

    series_name: str
    series_uid: str
    file_name: str
    parts: tuple[bytes, ...]

    @classmethod
    def of(cls, event: Event) -> "Arrival":
        encoded = event.encoded_dataset(include_meta=False)
        syntax, meta = event.context.transfer_syntax, event.file_meta
        header = read_dataset(
            BytesIO(_inflate(encoded) if syntax.is_deflated else encoded),
            syntax.is_implicit_VR,
            syntax.is_little_endian,
            stop_when=lambda tag, vr, length: int(tag) > int(_POSITION),
        )
        # With the patient in the name, two patients never share a series, whatever their UIDs.
        patient, study, series = (_text(header, tag) for tag in _SERIES)
        if not series:
            raise ValueError("no Series Instance UID")
        instance = _text(header, _INSTANCE) or meta.MediaStorageSOPInstanceUID
        return cls(
            series_name=_digest(patient, study, series)[:16],
            series_uid=series if re.fullmatch(r"[012]\.[0-9.]{1,62}", series) else "",
            # Some anonymisers give every image the same UID.
            file_name=f"{_digest(instance, _position(header))[:32]}.dcm",
            parts=(_PREAMBLE, encode_file_meta(meta), encoded),
        )


def _inflate(encoded: bytes) -> bytes:
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(encoded, _HEADER_START_BYTES)


def _text(header: Dataset, tag: int) -> str:
    element = header.get_item(tag, keep_deferred=True)
    return (getattr(element, "value", None) or b"").decode("latin-1").strip("\0 ")


def _position(header: Dataset) -> list[float]:
    with suppress(ValueError):
        return [round(float(mm), 2) + 0.0 for mm in _text(header, _POSITION).split("\\")]
    return []


def _digest(*values: object) -> str:
    return sha256(repr(values).encode()).hexdigest()
