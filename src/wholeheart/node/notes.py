"""Put what a person should check into the contours, since no report travels with them."""

from io import BytesIO
from pathlib import Path

import pydicom

_DOUBT_LABEL = "INCOMPLETE SCAN"
_LONGEST_SHORT_TEXT = 1024


def with_notes(path: Path, slices: int, doubts: list[str], review: list[str]) -> bytes:
    """An RTSTRUCT or SEG file, with `doubts` on whether its series is whole in its very name."""
    dataset = pydicom.dcmread(path)
    is_rtstruct = dataset.Modality == "RTSTRUCT"
    if doubts:
        review = [f"The series may be incomplete: {' and '.join(doubts)}.", *review]
        dataset.SeriesDescription = f"{_DOUBT_LABEL}? {dataset.SeriesDescription}"
        setattr(dataset, "StructureSetLabel" if is_rtstruct else "ContentLabel", _DOUBT_LABEL)
    elif review:
        dataset.SeriesDescription += ", see its notes"
    text = " ".join([f"Drawn on the {slices} slices received.", *review])
    if is_rtstruct:
        dataset.StructureSetDescription = (
            text if len(text) <= _LONGEST_SHORT_TEXT else f"{text[: _LONGEST_SHORT_TEXT - 3]}..."
        )
    else:
        dataset.ImageComments = text
    encoded = BytesIO()
    dataset.save_as(encoded)
    return encoded.getvalue()
