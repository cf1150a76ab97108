"""Any supported input as a CT in Hounsfield units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wholeheart.errors import InputError
from wholeheart.io.image_files import is_image_file, read_image_file
from wholeheart.io.intensity import to_hounsfield, to_mr_scale
from wholeheart.volume import Grid, Volume

if TYPE_CHECKING:
    from wholeheart.io.dicom_headers import DicomFile
    from wholeheart.io.dicom_series import DicomSeries

GEOMETRY_ADVICE = "Give the true geometry with --spacing X,Y,Z and --orientation."
_DIRECTIONS = dict(zip("LPSRAI", np.vstack([np.eye(3), -np.eye(3)]), strict=True))


@dataclass(frozen=True)
class Scan:
    """A CT in int16 Hounsfield units, with what its reader thinks a person should know."""

    volume: Volume
    path: Path
    dicom: "DicomSeries | None" = None
    review: list[str] = field(default_factory=list)
    modality: str = "CT"


def read_scan(
    path: str | Path,
    *,
    series: str | None = None,
    phase: int | None = None,
    spacing: Sequence[float] | None = None,
    orientation: str | None = None,
    modality: str = "CT",
    known: "list[DicomFile] | None" = None,
) -> Scan:
    """Read a DICOM folder, zip or multi-frame file, or a NIfTI, NRRD or MetaImage file.

    `spacing` (millimetres) and `orientation` (where each axis points) replace the header's, and
    list the file's axes fastest first. `known` DICOM files spare a search of `path`.

    >>> read_scan("ct.nii", spacing=(0.3, 0.3, 0.5), orientation="LPI")  # doctest: +SKIP
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    dicom = None
    if path.is_file() and is_image_file(path):
        if series is not None:
            raise InputError(f"{path} is not DICOM, so it has no series. Leave --series out.")
        volume = read_image_file(path, phase, any_geometry=True)
    else:
        from wholeheart.io.dicom_series import read_series

        if spacing is not None or orientation is not None:
            raise InputError(
                "DICOM states its own geometry. Leave --spacing and --orientation out."
            )
        dicom = read_series(path, series, phase, known=known)
        volume = dicom.volume
    if spacing is not None and orientation is None and has_blank_geometry(volume.grid):
        # A wrong guess would mirror the heart, which passes for situs inversus.
        raise InputError(
            f"The header of {path} is a placeholder, so its orientation is unknown too. "
            "Give --orientation as well, such as LPS."
        )
    grid = corrected_grid(volume.grid, spacing, orientation)
    if not grid.is_possible:
        raise InputError(
            f"The header of {path} gives its voxels no size or place that can be. {GEOMETRY_ADVICE}"
        )
    rescale = to_hounsfield if modality == "CT" else to_mr_scale
    volume = Volume(rescale(volume.array, str(path)), grid)
    return Scan(volume, path, dicom, dicom.review if dicom else [], modality)


def has_blank_geometry(grid: Grid) -> bool:
    """Voxels of 1 mm from the origin: what a writer stores when it was told nothing."""
    return bool(np.allclose(grid.spacing, 1) and abs(grid.corners).min(0).max() < 1.6)


def corrected_grid(grid: Grid, spacing: Sequence[float] | None, orientation: str | None) -> Grid:
    if spacing is None and orientation is None:
        return grid
    if spacing is not None and (len(spacing) != 3 or not all(0 < mm < 100 for mm in spacing)):
        raise InputError(f"The spacing must be three sizes in millimetres, not {tuple(spacing)}.")
    directions = grid.axes / grid.spacing
    if orientation is not None:
        columns = [_DIRECTIONS.get(letter, np.zeros(3)) for letter in orientation.upper()[::-1]]
        if len(columns) != 3 or np.linalg.det(columns) == 0:
            raise InputError(
                "The orientation must name one each of L or R, P or A, and S or I, such as LPS, "
                f"not {orientation!r}."
            )
        directions = np.column_stack(columns)
    sizes = grid.spacing if spacing is None else np.array(spacing[::-1], float)
    return Grid.from_axes(grid.shape, directions * sizes, grid.affine[:3, 3])
