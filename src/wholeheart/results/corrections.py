"""Read a result's maps back, with whatever a person corrected in either kind of file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.regions import Region, box_of_all
from wholeheart.core.structures import (
    ATRIA,
    VEINS,
    Structure,
    is_any,
)
from wholeheart.core.threads import in_threads, together
from wholeheart.core.veins import drain_veins
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.label_maps import on_grid, painted_in_turn, read_label_map, read_mask
from wholeheart.io.output import was_edited
from wholeheart.io.segment_files import read_segments
from wholeheart.results.maps import NIFTI_FILES, SEGMENTS, Maps, digest_of


class Corrected(NamedTuple):
    """`edited` names the maps and `extras` that differ from what was saved."""

    maps: Maps
    extras: dict[str, Region]
    edited: set[str]


def digests_of(maps: Maps, extras: dict[str, Region]) -> dict[str, str]:
    """What `read_corrected` needs to know of a result as it was saved."""
    parts = {name: getattr(maps, name) for name in ("with_veins", *NIFTI_FILES)}
    parts |= {f"extra {name}": region.mask for name, region in extras.items()}
    digests = {name: digest_of(part, maps.grid) for name, part in parts.items()}
    return digests | {"pools": maps.pools_digest()}


def read_corrected(folder: Path, digests: dict[str, str], grid: Grid | None) -> Corrected:
    """The maps on `grid`, or else on the largest of theirs. Format 1 has no `digests`."""
    has_segments = bool(digests) and (folder / SEGMENTS).is_file()
    touched = {name for name, file in NIFTI_FILES.items() if _either_edited(folder, file)}
    readers: dict[str, Callable[[], Any]] = {}
    for name, file in NIFTI_FILES.items():
        if not (folder / file).is_file() and not has_segments:
            raise InputError(f"{folder} has no {file}. Give a whole folder written by `segment`.")
        is_copy = has_segments and name != "labels" and name not in touched
        if (folder / file).is_file() and not is_copy:
            readers[name] = partial(read_mask if name == "heart" else read_label_map, folder / file)
    if has_segments:
        readers[SEGMENTS] = partial(read_segments, folder / SEGMENTS)
    files = dict(zip(readers, together(*readers.values()), strict=True))
    masks, cropped = files.pop(SEGMENTS, ({}, None))
    grids = [own.grid for own in files.values()] or [cropped]
    grid = grid or max(grids, key=lambda own: np.prod(own.shape))
    files = {name: on_grid(own, grid, folder / NIFTI_FILES[name]) for name, own in files.items()}
    masks = {own: on_grid(mask, grid, folder / SEGMENTS, pad=False) for own, mask in masks.items()}
    apart = {own: masks.pop(own) for own in list(masks) if not own.map or own.is_trimmed}
    extras = {s.name: r for s, m in apart.items() if (r := Region.of(s, m, grid))}
    if cropped is None:
        maps = Maps(with_veins=files["labels"], **files)
    elif touched:
        maps = _merged(files, _painted(masks, grid), digests, folder)
    else:
        return Corrected(Maps(**_painted(masks, grid) | files), extras, set())
    if not digests:
        edited = {name for name, file in NIFTI_FILES.items() if was_edited(folder, file)}
        return Corrected(maps, extras, edited | ({"pools"} if "labels" in edited else set()))
    now = digests_of(maps, extras)
    changed = {name for name in {*now, *digests} if now.get(name) != digests.get(name)}
    if not has_segments:  # Its extras were lost with it, not deleted: they are drawn again.
        changed = {"with_veins" if name.startswith("extra ") else name for name in changed}
    return Corrected(maps, extras, {name.removeprefix("extra ") for name in changed})


def _either_edited(folder: Path, file: str) -> bool:
    return any(not (folder / own).is_file() or was_edited(folder, own) for own in (file, SEGMENTS))


def _painted(masks: dict[Structure, Volume], grid: Grid) -> dict[str, Any]:
    parts: dict[str, list] = {"with_veins": [], "chambers": [], "heart": []}
    for own, mask in masks.items():
        parts["with_veins" if own.map == "labels" else str(own.map)].append((own.label, mask))
    maps = in_threads(lambda own: painted_in_turn(own, grid), parts.values())
    return dict(zip(parts, maps, strict=True))


def _merged(
    files: dict[str, Any], segments: dict[str, Any], digests: dict[str, str], folder: Path
) -> Maps:
    """Each map from the file in which it was corrected."""
    apart = segments["with_veins"]
    grid, labels = apart.grid, files.get("labels") or drain_veins(apart.part).padded_to(apart.grid)
    maps = Maps(labels=_drained_as(apart, labels), **segments)
    for name, own in files.items():
        if digest_of(own, grid) == digests.get(name):
            continue
        twin = "with_veins" if name == "labels" else name
        if digest_of(segments[twin], grid) != digests.get(twin):
            other = getattr(maps, name)
            box = box_of_all((own.part, other.part), grid)
            if count := np.count_nonzero(own.crop(box).array != other.crop(box).array):
                raise InputError(
                    f"{NIFTI_FILES[name]} and {SEGMENTS} in {folder} were both edited, and they "
                    f"disagree on {count:,} voxels. Move the one that should not count out of it."
                )
            continue
        maps = replace(maps, **{name: own})
        if name == "labels":
            maps = replace(maps, with_veins=with_veins_of(own, apart))
    return maps


def with_veins_of(labels: Volume, apart: Volume) -> Volume:
    """`labels`, but for the voxels of its atria that are a vein's in `apart`, on any part of it."""
    marked, veins = labels.trimmed(), apart.padded_to(labels.grid)
    marked = marked.with_array(marked.array.copy())

    def mark(slab: Volume) -> None:
        own = veins.crop(labels.grid.box_of(slab.grid)).part
        near = slab.array[slab.grid.box_of(own.grid)]
        np.copyto(near, own.array, where=is_any(own.array, VEINS) & is_any(near, ATRIA))

    in_threads(mark, marked.slabs())
    return marked.padded_to(labels.grid)


def _drained_as(apart: Volume, earlier: Volume) -> Volume:
    """Labels 1-7, where each vein stays with the atrium that it had."""
    box = apart.used_box()
    near, before = apart.crop(box), earlier.crop(box).array
    kept = is_any(near.array, VEINS) & is_any(before, ATRIA)
    return near.with_array(np.where(kept, before, drain_veins(near).array)).padded_to(apart.grid)
