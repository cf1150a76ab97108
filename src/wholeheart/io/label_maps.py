"""Label maps that users supply, in our numbering or another."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wholeheart.core.errors import InputError, PhasesError
from wholeheart.core.masks import runs_in
from wholeheart.core.names import IGNORE, guess_structure, guess_structures, sounds_cardiac
from wholeheart.core.regions import box_of_all
from wholeheart.core.structures import (
    HEART,
    LARGEST_HEART_ML,
    SCHEMES,
    Label,
    renumber,
    structure_named,
)
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.image_files import is_image_file, read_image_file
from wholeheart.io.scan import corrected_grid
from wholeheart.io.segment_files import segment_names, segments_in

WHOLE_HEART = "heart"  # The scheme of a mask that holds the whole heart.
NUMBERINGS: dict[str, dict[int, str]] = {
    scheme: {value: Label(label).name if label else IGNORE for value, label in table.items()}
    for scheme, table in SCHEMES.items()
} | {WHOLE_HEART: dict.fromkeys((1, 255), HEART.name)}
_MOST_VALUES = 255
_UNNAMED = re.compile(r"(segment|label)?[\W_\d]*", re.IGNORECASE)  # As editors name a new one.


class Geometry(NamedTuple):
    """What the user says in place of the headers of files. DICOM keeps its own."""

    spacing: Sequence[float] | None = None
    orientation: str | None = None

    def corrected(self, grid: Grid) -> Grid:
        return corrected_grid(grid, *self)


def scheme_named(name: str | None, choices: Collection[str] = NUMBERINGS) -> str | None:
    """None stays None.

    >>> scheme_named("MM-WHS")
    'mmwhs'
    """
    scheme = name and name.lower().replace("-", "")
    if scheme not in (None, *choices):
        raise InputError(f"There is no label scheme {name!r}. Choose from {', '.join(choices)}.")
    return scheme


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
    """Read uint8 `Label` values: by the names of the file's segments, or else by `scheme`.

    `extra` lets a user's own labels through, as the value in the file -> the value to give it.

    >>> read_label_map("pat01.nii.gz", "hvsmr")  # doctest: +SKIP
    """
    scheme = scheme_named(scheme, SCHEMES) or "wholeheart"
    mapping: dict[int, Any] = {**SCHEMES[scheme], **(extra or {})}
    advice = "" if extra is None else " Or name your own label with --extra VALUE=NAME."
    if any(map(guess_structure, segment_names(path := label_map_path(path)))):
        return _read_by_name(path, extra or {}, advice)
    near, values, grid = read_values(path)
    check_values(values, mapping, scheme, path, advice)
    if near.array.dtype != np.uint8 or any(mapping[value] != value for value in values):
        near = near.with_array(renumber(near.array, mapping))
    return near.padded_to(grid)


def _read_by_name(path: Path, extra: Mapping[int, int], advice: str) -> Volume:
    """Other organs are passed over, but not a segment that may be a missing part of the heart."""
    segments, grid = segments_in(path)
    meanings = guess_structures([own.name for own in segments])
    parts, others = [], []
    for own in segments:
        meant = meanings[own.name]
        if meant in Label.__members__ or (own.value in extra and meant not in (HEART.name, IGNORE)):
            parts.append((Label.__members__.get(meant) or extra[own.value], own.mask))
        elif not guess_structure(own.name) and structure_named(own.name).group == "own":
            others.append(own)
    labels = painted(parts, grid)
    for own in others:
        under = labels.crop(grid.box_of(own.mask.grid)).array[own.mask.array]
        is_new = np.count_nonzero(under) < 0.1 * under.size
        if is_new and (_UNNAMED.fullmatch(own.name) or sounds_cardiac(own.name)):
            raise InputError(
                f"{path} has a segment {own.name!r}, which may be part of the heart. Name it as "
                f"one of {', '.join(Label.__members__)}, or as what else it is.{advice}"
            )
    return labels


def read_values(path: Path, geometry: Geometry | None = None) -> tuple[Volume, set[int], Grid]:
    """The part of a file that is not 0, the values in it, and the whole file's grid.

    `geometry` stands in for a header whose own is impossible.
    """
    try:
        stored = read_image_file(path, any_geometry=any(geometry or ()), sparse=True)
    except PhasesError as error:
        raise InputError(
            f"{path} has {error.count} layers or phases, and no names that say what they are. Give "
            "one label map, or name the segments in 3D Slicer, such as LV."
        ) from error
    if geometry and not stored.grid.is_possible:
        stored = Volume(stored.array, geometry.corrected(stored.grid))
    near, values = stored.trimmed(), set()
    if near.array.dtype != np.uint8:
        near = near.with_array(_whole_numbers(near.array, path))
    for slab in near.slabs():
        flat = slab.array.ravel()  # The start of each run is enough.
        values.update(np.unique(flat[runs_in(flat)[0]]).tolist())
    values.discard(0)
    if len(values) > _MOST_VALUES:
        raise InputError(f"{path} holds {len(values)} values, as a scan does. Give its labels.")
    return near, values, stored.grid


def _whole_numbers(array: np.ndarray, path: Path) -> np.ndarray:
    values = np.empty(array.shape, np.uint16)
    for plane, stored in zip(values, array, strict=True):
        plane[:] = np.rint(np.fmax(stored, 0).clip(max=np.float32(65535)))
        # Files that store integers with a slope give them back slightly off.
        if (odd := ~(abs(stored - plane.astype(np.float32)) < 0.02)).any():
            raise InputError(
                f"{path} holds the value {stored[odd][0]:g}, and labels are whole numbers from 0. "
                "Give the label map; resample one by nearest neighbour only."
            )
    return values


def check_values(
    values: set[int], known: Collection[int], scheme: str, path: Path, advice: str = ""
) -> None:
    if unknown := values.difference(known):
        raise InputError(
            f"{path} holds the value {min(unknown)}, which the {scheme} numbering lacks. "
            f"Name its numbering with --labels: {', '.join(SCHEMES)}.{advice}"
        )


def size_fault(maps: Iterable[Volume], scheme: str | None) -> str | None:
    """Why the voxels of one case's maps cannot be the size that its header says, if so."""
    for own in maps:
        if scheme == "imagechd" and np.allclose(own.grid.spacing, 1):
            return "ImageCHD's headers hold a placeholder."
        if np.count_nonzero(own.part.array) * own.grid.voxel_ml > LARGEST_HEART_ML:
            return "The labels are larger than any heart can be."
    return None


def painted(masks: Iterable[tuple[int, Volume]], grid: Grid) -> Volume:
    """A label map from values and their boolean masks, on parts of `grid`.

    The smaller lies on top, so a wall or a cavity that is drawn inside the other is kept.
    """
    return painted_in_turn(sorted(masks, key=lambda item: -np.count_nonzero(item[1].array)), grid)


def painted_in_turn(masks: Sequence[tuple[int, Volume]], grid: Grid) -> Volume:
    """As `painted`, but each lies on top of those before it."""
    near = grid.crop(box_of_all((mask for _, mask in masks), grid) if masks else (slice(0),) * 3)
    labels = np.zeros(near.shape, np.uint8)
    for label, mask in masks:
        np.copyto(labels[near.box_of(mask.grid)], np.uint8(label), where=mask.array)
    return Volume(labels, near).padded_to(grid)


def read_mask(path: Path) -> Volume:
    """The segment named as the whole heart, or else 1 wherever the file is not 0."""
    if HEART.name in map(guess_structure, segment_names(path)):
        segments, grid = segments_in(path)
        return painted(
            ((1, s.mask) for s in segments if guess_structure(s.name) == HEART.name), grid
        )
    volume = read_image_file(label_map_path(path), sparse=True)
    return volume.part.with_array((volume.part.array != 0).view(np.uint8)).padded_to(volume.grid)


def on_grid(volume: Volume, grid: Grid, name: Path, *, pad: bool = True) -> Volume:
    """Undo what editors do to a label map when they save it: reorder its axes, and crop it."""
    volume = volume.aligned(grid.axes)
    part = grid.crop(grid.box_of(volume.grid))
    if not part.matches(volume.grid):
        raise InputError(
            f"{name} does not lie on the scan's voxels. Give the scan that was segmented, and "
            "save corrections with that scan as their reference geometry."
        )
    used = Volume(volume.part.array, part.crop(volume.grid.box_of(volume.part.grid)))
    return used.padded_to(grid if pad else part)
