"""Read back a folder written by `segment`, with whatever a person corrected in it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wholeheart.errors import InputError, blaming
from wholeheart.io.image_files import read_image_file
from wholeheart.io.json_files import read_json
from wholeheart.io.label_maps import label_map_path, read_label_map
from wholeheart.io.output import was_edited
from wholeheart.io.regions import frame_of_reference
from wholeheart.io.scan import Scan
from wholeheart.volume import Grid, Volume

MAPS = ("heart.nii.gz", "chambers.nii.gz", "labels.nii.gz")


@dataclass(frozen=True)
class ResultFolder:
    """`chambers_are_stale`: a person corrected the labels, and left the chambers as they were."""

    heart: Volume
    chambers: Volume
    labels: Volume
    frame_of_reference: str | None
    chambers_are_stale: bool
    labels_have_walls: bool = False


def is_result_folder(path: Path) -> bool:
    return any((path / name).is_file() for name in ("result.json", "labels.nii.gz"))


def modality_in(folder: Path) -> str:
    """That of the scan which the folder was made from."""
    record = folder / "result.json"
    return "MR" if record.is_file() and read_json(record).get("modality") == "MR" else "CT"


def read_result_folder(folder: Path, scan: Scan | None = None) -> ResultFolder:
    """The three maps, on the grid of `scan` if it is given, or else on the largest of theirs."""
    for name in ("result.json", *MAPS):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. Give a whole folder written by `segment`.")
    record = read_json(folder / "result.json")
    frame = str(record.get("frame_of_reference_uid") or "") or None
    if frame and scan and frame_of_reference(scan) not in (frame, None):
        raise InputError(
            f"{folder} was made from a scan in another frame of reference than {scan.path}. "
            "Give the scan that was segmented."
        )
    maps = [read_mask(folder / MAPS[0]), *(read_label_map(folder / name) for name in MAPS[1:])]
    grid = scan.volume.grid if scan else max((m.grid for m in maps), key=lambda g: np.prod(g.shape))
    heart, chambers, labels = (
        on_grid(m, grid, folder / n) for m, n in zip(maps, MAPS, strict=True)
    )
    stale = was_edited(folder, "labels.nii.gz") and not was_edited(folder, "chambers.nii.gz")
    with blaming(str(folder / "result.json")):
        walled = any(own.get("includes_wall") for own in record.get("structures", {}).values())
    return ResultFolder(heart, chambers, labels, frame, stale, walled)


def read_mask(path: Path) -> Volume:
    """1 wherever the file is not 0."""
    volume = read_image_file(label_map_path(path))
    return volume.with_array((volume.array != 0).view(np.uint8))


def on_grid(volume: Volume, grid: Grid, name: Path) -> Volume:
    """Undo what editors do to a label map when they save it: reorder its axes, and crop it."""
    volume = volume.aligned(grid.axes)
    first = np.rint(grid.to_index(volume.grid.to_patient((0, 0, 0)))).astype(int)
    box = tuple(map(slice, first.tolist(), (first + volume.grid.shape).tolist()))
    if not grid.crop(box).matches(volume.grid):
        raise InputError(
            f"{name} does not lie on the scan's voxels. Give the scan that was segmented, and "
            "save corrections with that scan as their reference geometry."
        )
    if volume.grid.shape == grid.shape:
        return Volume(volume.array, grid)
    array = np.zeros(grid.shape, np.uint8)
    array[box] = volume.array
    return Volume(array, grid)
