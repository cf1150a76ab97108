"""Label maps that users supply, in our numbering or another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wholeheart.errors import InputError
from wholeheart.io.image_files import is_image_file, read_image_file
from wholeheart.structures import SCHEMES, renumber
from wholeheart.volume import Volume


def label_map_path(path: str | Path) -> Path:
    """The file itself, or the label map in a folder written by `segment`."""
    path = Path(path)
    path = path / "labels.nii.gz" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a label map or a folder from `segment`.")
    if not is_image_file(path):
        raise InputError(f"{path} is not a label map. Give a NIfTI, NRRD or MetaImage file.")
    return path


def read_label_map(
    path: str | Path, scheme: str = "wholeheart", extra: Mapping[int, int] | None = None
) -> Volume:
    """Read labels numbered by `scheme` as uint8 `Label` values.

    `extra` lets a user's own labels through, as the value in the file -> the value to give it.

    >>> read_label_map("pat01.nii.gz", "hvsmr")  # doctest: +SKIP
    """
    if scheme.lower() not in SCHEMES:
        raise InputError(f"There is no label scheme {scheme!r}. Choose from {', '.join(SCHEMES)}.")
    mapping: dict[int, Any] = {**SCHEMES[scheme.lower()], **(extra or {})}
    advice = "" if extra is None else " Or name your own label with --extra VALUE=NAME."
    path = label_map_path(path)
    volume = read_image_file(path)
    labels = np.zeros(volume.grid.shape, np.uint8)
    for plane, stored in zip(labels, volume.array, strict=True):
        if not stored.any():
            continue
        values = stored[stored != 0]
        unknown = values[~np.isin(values, list(mapping))]
        if unknown.size:
            raise InputError(
                f"{path} holds the value {unknown[0]:g}, which the {scheme} numbering lacks. "
                f"Name its numbering with --labels: {', '.join(SCHEMES)}.{advice}"
            )
        plane[stored != 0] = renumber(values.astype(np.uint16), mapping)
    return volume.with_array(labels)
