"""Name the great vessels in a blood pool."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.structures import ARTERIES, CHAMBERS, is_any
from wholeheart.core.volume import Volume
from wholeheart.io.image_files import read_image_file
from wholeheart.io.label_maps import label_map_path, read_label_map
from wholeheart.methods.matching.library import load_library
from wholeheart.methods.matching.naming import name_vessels


def vessels(
    chambers: str | Path,
    blood_pool: str | Path,
    *,
    labels: str = "wholeheart",
    library: Iterable[str | Path] | str | Path = (),
) -> Volume:
    """Labels 1-7 from a file of chambers and myocardium and a 0/1 mask on the same grid.

    `labels` names the numbering of `chambers`. `library` gives files of further graphs.

    >>> named = vessels("chambers.nii.gz", "pool.nii.gz")  # doctest: +SKIP
    """
    graphs = load_library([library] if isinstance(library, str | Path) else library)
    known = read_label_map(chambers, labels)
    if is_any(known.part.array, ARTERIES).any():
        raise InputError(
            f"{chambers} holds labels of arteries, which are what `vessels` names. "
            "Give only the chambers and myocardium, and put the arteries in the blood pool."
        )
    if not any(is_any(slab.array, CHAMBERS).any() for slab in known.part.slabs()):
        raise InputError(f"{chambers} holds no chamber. Give a label map with labels 1-4.")
    pool = _read_pool(label_map_path(blood_pool)).aligned(known.grid.axes)
    if not pool.grid.matches(known.grid):
        raise InputError(
            f"The grids differ: {chambers} has {_describe(known)}, and {blood_pool} has "
            f"{_describe(pool)}. Resample the blood pool onto the chambers' grid."
        )
    return name_vessels(known, pool, graphs)


def _read_pool(path: Path) -> Volume:
    whole = read_image_file(path, sparse=True)
    pool = whole.part
    mask = pool.array == 1
    if np.count_nonzero(mask) != np.count_nonzero(pool.array):
        unknown = next(odd[0] for plane in pool.array if (odd := np.setdiff1d(plane, (0, 1))).size)
        raise InputError(
            f"{path} holds the value {unknown:g}, but a blood pool is a mask of 0 and 1. "
            "Give the chambers first and the mask second."
        )
    if not mask.any():
        raise InputError(f"The blood pool {path} is empty. Give a mask that is 1 in the vessels.")
    return pool.with_array(mask).padded_to(whole.grid)


def _describe(volume: Volume) -> str:
    grid = volume.grid
    shape = " x ".join(map(str, grid.shape[::-1]))
    spacing = " x ".join(f"{size:.4g}" for size in grid.spacing[::-1])
    first, last = (", ".join(f"{x:.1f}" for x in point) for point in grid.corners[[0, -1]])
    return f"{shape} voxels of {spacing} mm from ({first}) to ({last})"
