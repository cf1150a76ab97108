"""A DICOM series of either modality."""

from contextlib import nullcontext
from pathlib import Path

from wholeheart.errors import InputError
from wholeheart.io.dicom_files import open_dicom
from wholeheart.io.dicom_headers import DicomFile
from wholeheart.io.dicom_series import DicomSeries, read_series


def read_series_of(
    modality: str,
    path: Path,
    series: str | None = None,
    phase: int | None = None,
    *,
    known: list[DicomFile] | None = None,
) -> DicomSeries:
    """`read_series` takes only CT, whose geometry is MRI's too, so MRI passes for it meanwhile."""
    if modality == "CT":
        return read_series(path, series, phase, known=known)
    with nullcontext(known) if known else open_dicom(path, images_only=True) as files:
        own = [file for file in files if file.header.get("Modality") == modality]
        if not own:
            raise InputError(f"{path} holds no MR images, and the model is for MR. Give MRI.")
        try:
            for file in own:
                file.header.Modality = "CT"
            return read_series(path, series, phase, known=own)
        except InputError as error:
            error.args = (str(error).replace("CT series", "MR series"),)
            raise
        finally:
            for file in own:
                file.header.Modality = modality
