"""NIfTI, NRRD and MetaImage files."""

from io import BytesIO
from itertools import permutations
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from wholeheart.core.errors import InputError, NotAScanError, blaming, choose_phase
from wholeheart.core.limits import BEST_DEFLATE_RATIO, check_unpacked, check_voxels
from wholeheart.core.stretching import SLAB_VOXELS
from wholeheart.core.volume import Box, Boxed, Grid, Volume
from wholeheart.io.deflating import gzipped
from wholeheart.io.metaimage_files import read_metaimage
from wholeheart.io.nrrd_files import read_nrrd

_NIFTI_SUFFIXES = (".nii", ".nii.gz")
_NRRD_SUFFIXES = (".nrrd", ".nhdr")
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_FILE_ORDER = [2, 1, 0, 3]  # Files list their fastest axis first, arrays last.
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def is_image_file(path: Path) -> bool:
    return path.name.lower().endswith((*_NIFTI_SUFFIXES, *_NRRD_SUFFIXES, ".mha", ".mhd"))


def read_image_file(
    path: Path,
    phase: int | None = None,
    *,
    any_geometry: bool = False,
    either_form: bool = False,
    sparse: bool = False,
) -> Volume:
    """Read a 3D image, or one `phase` (from 1) of a 4D image.

    `any_geometry` lets an impossible one through, for a caller that can correct it, and
    `either_form` a NIfTI file whose sform and qform disagree. Of a `sparse` NIfTI file, which is
    mostly 0, only the rest is kept in memory.
    """
    is_nifti = path.name.lower().endswith(_NIFTI_SUFFIXES)
    with blaming(str(path)), np.errstate(all="ignore"):
        volume = (
            _read_nifti(path, phase, either_form, sparse) if is_nifti else _read_stack(path, phase)
        )
    if not any_geometry and not volume.grid.is_possible:
        raise InputError(
            f"The header of {path} gives its voxels no size or place that can be. Save it again."
        )
    return volume


def write_nifti(volume: Volume, path: Path) -> None:
    """Write a `.nii.gz` file."""
    path.write_bytes(nifti_bytes(volume))


def nifti_bytes(volume: Volume) -> bytes:
    """The contents of a `.nii.gz` file."""
    import nibabel

    affine = (_LPS_TO_RAS @ volume.grid.affine)[:, _FILE_ORDER]
    header = nibabel.Nifti1Header()
    header.set_data_dtype(volume.part.array.dtype)
    header.set_data_shape(volume.grid.shape[::-1])
    header.set_sform(affine, "scanner")
    # A qform cannot hold gantry tilt. Stack its slices squarely, as ITK does for such DICOM.
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    square = affine.copy()
    square[:3, 2] = normal * (normal @ affine[:3, 2]) / (normal @ normal)
    header.set_qform(square, "scanner")
    header.set_xyzt_units("mm")
    start = BytesIO()
    header.write_to(start)
    return gzipped(start.getvalue(), volume)


def orientation_of(axes: np.ndarray) -> str:
    """Where a grid's axes most nearly point, as `--orientation` takes it.

    >>> orientation_of(Grid.upright((1, 1, 1), 1.0).axes)
    'LPS'
    """
    columns = (axes / np.linalg.norm(axes, axis=0))[:, ::-1]
    order = max(permutations(range(3)), key=lambda rows: abs(columns[rows, range(3)]).sum())
    return "".join(("LPS" if columns[row, n] > 0 else "RAI")[row] for n, row in enumerate(order))


def describe_grid(grid: Grid) -> str:
    """
    >>> describe_grid(Grid.upright((3, 4, 5), 0.5))
    '5 x 4 x 3 voxels of 0.5 x 0.5 x 0.5 mm from (0.0, 0.0, 0.0)'
    """
    shape = " x ".join(map(str, grid.shape[::-1]))
    spacing = " x ".join(f"{mm:.4g}" for mm in grid.spacing[::-1])
    origin = ", ".join(f"{mm:.1f}" for mm in grid.affine[:3, 3])
    return f"{shape} voxels of {spacing} mm from ({origin})"


def _check_shape(shape: tuple[int, ...], path: Path) -> None:
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise NotAScanError(f"{path} is a 2D image. Give the whole 3D scan.")
    if any(n > 1 for n in shape[4:]):
        raise NotAScanError(f"{path} has several values for each voxel. Give a greyscale scan.")
    check_voxels(shape[:3], str(path))


def _check_forms(header: Any, path: Path) -> None:
    """Some programs take the sform and others the qform, so labels would fit only in some."""
    if not (header["sform_code"] and header["qform_code"]):
        return
    shape = header.get_data_shape()[2::-1]
    sform, qform = (
        Grid(shape, (_LPS_TO_RAS @ form)[:, _FILE_ORDER])
        for form in (header.get_sform(), header.get_qform())
    )
    directions = sform.axes / sform.spacing
    # A qform is only the nearest that it can be to a sheared sform, and is rounded coarsely.
    slack = 0.005 + 1.5 * abs(directions.T @ directions - np.eye(3)).max()
    if abs(sform.corners - qform.corners).max() > slack * (sform.spacing * shape).max():
        forms = [f"{orientation_of(own.axes)}, {describe_grid(own)}" for own in (sform, qform)]
        raise InputError(
            f"{path} has two geometries that disagree. Its sform is {forms[0]}, and its qform is "
            f"{forms[1]}. Save it again with only the true one, or for a scan give --orientation, "
            "and --spacing if that is not the sform's."
        )


def _read_nifti(path: Path, phase: int | None, either_form: bool, sparse: bool) -> Volume:
    import nibabel
    from isal import igzip

    is_packed = path.suffix.lower() == ".gz"
    opener: Any = igzip.open if is_packed else open
    file: IO[bytes]
    with opener(path, "rb") as file:
        start = file.read(540)
        is_second_version = nibabel.Nifti2Header.may_contain_header(start)
        kind = nibabel.Nifti2Image if is_second_version else nibabel.Nifti1Image
        # Without the extensions, which nibabel would read whatever size they claim.
        image = kind.from_bytes(start[: kind.header_class.sizeof_hdr] + bytes(4))
        _check_shape(image.shape, path)
        header = image.header
        proxy: Any = image.dataobj
        if header.get_data_dtype().kind not in "uif":
            raise NotAScanError(f"{path} holds colour or complex values. Give a greyscale scan.")
        if not either_form:
            _check_forms(header, path)
        index = choose_phase((*image.shape, 1)[3], phase, str(path))
        needed = proxy.offset + prod(map(int, image.shape)) * header.get_data_dtype().itemsize
        check_unpacked(needed, str(path))
        if needed > path.stat().st_size * (BEST_DEFLATE_RATIO if is_packed else 1):
            raise EOFError("the voxels end early")
        shape, dtype = tuple(map(int, image.shape[2::-1])), header.get_data_dtype()
        file.seek(proxy.offset + index * prod(shape) * dtype.itemsize)
        if sparse and not proxy.inter and dtype.itemsize <= 8:
            stored, box = _read_used_box(file, shape, dtype)
        else:
            stored, box = np.empty(shape, dtype), tuple(slice(0, length) for length in shape)
            for plane in stored:  # Plane by plane, so that no second copy is ever held.
                _read_into(file, plane)
        file.read(1)  # Reaching the end is what checks the checksum.

    array = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    if (proxy.slope, proxy.inter) != (1, 0):
        array = array.astype(np.float32, copy=False)
        array *= proxy.slope
        array += proxy.inter
    if header["sform_code"] or header["qform_code"]:
        affine = _LPS_TO_RAS @ image.affine
    else:  # No orientation is stored. ITK, and so most viewers, then take the axes as LPS.
        affine = np.diag([*header.get_zooms()[:3], 1.0])
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    grid = Grid(shape, affine[:, _FILE_ORDER])
    return Volume(array, grid) if array.shape == shape else Boxed(array, box, grid)


def _read_into(file: Any, voxels: np.ndarray) -> None:
    if file.readinto(voxels.data.cast("B")) < voxels.nbytes:
        raise EOFError("the voxels end early")


def _read_used_box(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype
) -> tuple[np.ndarray, Box]:
    """The voxels in the box beyond which all are 0, and that box."""
    count, parts, ends = max(SLAB_VOXELS // prod(shape[1:]), 1), [], []
    room = np.empty((count, *shape[1:]), dtype)
    for start in range(0, shape[0], count):
        _read_into(file, slab := room[: shape[0] - start])
        if (bits := slab.view(f"u{dtype.itemsize}")).max():
            in_plane = bits.max(0)
            profiles = bits.max((1, 2)), in_plane.max(1), in_plane.max(0)
            low, high = np.transpose([np.flatnonzero(own)[[0, -1]] + (0, 1) for own in profiles])
            parts.append(slab[*map(slice, low, high)].copy())
            ends.append(np.add([low, high], (start, 0, 0)))
    corners = np.array(ends or np.zeros((1, 2, 3)), int)
    first, last = corners[:, 0].min(0), corners[:, 1].max(0)
    stored = np.zeros(last - first, dtype)
    for part, (low, high) in zip(parts, (corners - first).tolist(), strict=False):
        stored[*map(slice, low, high)] = part
    return stored, tuple(map(slice, first.tolist(), last.tolist()))


def _read_stack(path: Path, phase: int | None) -> Volume:
    is_nrrd = path.suffix.lower() in _NRRD_SUFFIXES
    stack = read_nrrd(path)[0] if is_nrrd else read_metaimage(path)
    others = [size for size in stack.sizes[3:] if size > 1]
    _check_shape((*stack.sizes[:3], *others), path)
    index = choose_phase(prod(others), phase, str(path))
    check_voxels((*stack.sizes[:3], *others), str(path))
    volume = stack.read()[index]
    return Volume(volume.copy() if others else volume, stack.grid)
