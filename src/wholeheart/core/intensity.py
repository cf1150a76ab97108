"""Stored values to Hounsfield units, and MRI to a scale like theirs."""

from functools import partial

import numpy as np

from wholeheart.core.errors import InputError, NotAScanError

AIR_HU = -1024
OUTSIDE_HU = -2048  # Marks voxels where the scan shows nothing.
_DENSEST_LUNG_HU, _BONE_HU = -700, 1100
MODALITIES = ("CT", "MR")
_MR_DARKEST, _MR_BRIGHT, _MR_BRIGHTEST = -200, 500, 1000


def modality_named(name: str) -> str:
    """
    >>> modality_named("mri")
    'MR'
    """
    modality = name.strip().upper().replace("MRI", "MR")
    if modality not in MODALITIES:
        raise InputError(f"There is no modality {name!r}. Choose CT or MR.")
    return modality


def modality_of(array: np.ndarray) -> str:
    """CT for Hounsfield units, and MR for anything else."""
    return "MR" if _stored_offset(array) is None else "CT"


def in_view(values: np.ndarray) -> np.ndarray:
    """Where a result's image shows something.

    >>> in_view(np.array([OUTSIDE_HU, AIR_HU, 40]))
    array([False,  True,  True])
    """
    return values >= AIR_HU


def to_int16(values: np.ndarray) -> np.ndarray:
    """Round Hounsfield units; padding below air, and values that are not numbers, become air."""
    if values.dtype.kind == "f":
        values = np.rint(np.fmax(values, AIR_HU))
    return values.clip(AIR_HU, np.int16(32767)).astype(np.int16, copy=False)


def to_hounsfield(array: np.ndarray, name: str) -> np.ndarray:
    """Int16 Hounsfield units from a CT stored as HU or HU + 1024. It may reuse `array`."""
    offset = _stored_offset(array)
    if offset is None:
        raise NotAScanError(
            f"{name} is not in Hounsfield units: it shows neither air nor fat where CT has them. "
            "It may be MRI or a windowed picture, and the model is for CT. Give the original CT, "
            "or for MRI a --model that was trained on MRI."
        )
    hu = array if array.dtype == np.int16 else np.empty(array.shape, np.int16)
    for plane, stored in zip(hu, array, strict=True):
        if offset or hu is not array or stored.min() < AIR_HU:
            plane[:] = to_int16(stored - np.float32(offset) if offset else stored)
    return hu


def clipped_range(hu: np.ndarray) -> tuple[int | None, int | None]:
    """The lowest and the highest value, each only where a window has cut off all beyond it.

    >>> clipped_range(np.arange(-1000, 1744).reshape(14, 14, 14).clip(None, 400))
    (None, 400)
    """
    sample = _sample(hu)
    tissue = sample[sample > sample.min()]
    low, high = int(sample.min()), int(sample.max())
    is_low = low > _DENSEST_LUNG_HU and np.mean(sample == low) > 0.02
    is_high = high < _BONE_HU and np.count_nonzero(sample == high) > 5 + 0.001 * tissue.size
    return low if is_low else None, high if is_high else None


def to_mr_scale(array: np.ndarray, name: str) -> np.ndarray:
    """MRI as int16, with the darkest tissue at -200 and bright blood near 500, as on contrast CT.

    >>> to_mr_scale(np.arange(1000.0).reshape(10, 10, 10), "ramp").flat[[0, 500, 999]]
    array([-200,  155,  514], dtype=int16)
    """
    sample = _sample(array)
    # Phase-sensitive MRI is negative too, but thins out where CT has its second peak, of lung.
    if _share(sample, -1100, -600) > max(_share(sample, -600, -250), 0.01):
        raise InputError(f"{name} is a CT, in Hounsfield units, and MRI is needed. Give MRI.")
    sample = sample[np.isfinite(sample)].astype(float)
    # Padding and masked air all hold the lowest value, and their share says nothing of tissue.
    tissue = sample[sample > sample.min(initial=np.inf)]
    dark, bright = np.percentile(tissue, (0.5, 98)) if tissue.size else (0, 0)
    if not dark < bright:
        raise InputError(f"{name} is blank or a mask. Give the scan itself.")
    gain = np.float32((_MR_BRIGHT - _MR_DARKEST) / (bright - dark))
    scaled = np.empty(array.shape, np.int16)
    for plane, stored in zip(scaled, array, strict=True):
        values = np.fmax(stored - np.float32(dark), 0) * gain + _MR_DARKEST
        plane[:] = np.rint(np.minimum(values, _MR_BRIGHTEST))
    return scaled


def _sample(array: np.ndarray) -> np.ndarray:
    return array[tuple(slice(None, None, max(length // 48, 1)) for length in array.shape)]


def _share(sample: np.ndarray, low: float, high: float) -> float:
    return float(np.mean((sample >= low) & (sample <= high)))


def _stored_offset(array: np.ndarray) -> int | None:
    share = partial(_share, _sample(array))
    # On CT, fat and soft tissue make one sharp peak around water. MRI has no such fixed peak.
    if share(874, 1174) > max(3 * share(524, 824), 3 * share(1324, 1624), 0.03):
        return 1024
    return 0 if share(-1100, -400) > 0.002 or share(-200, -30) > 0.01 else None
