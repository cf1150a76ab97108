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
class Record:
    """What `result.json` says of the scan and the model. The defaults suit any other label map."""

    modality: str = "CT"
    has_contrast: bool = True
    frame_of_reference: str | None = None
    unlearnt: frozenset[str] = frozenset()
    walled: bool = False


@dataclass(frozen=True)
class ResultFolder:
    """`chambers_are_stale`: a person corrected the labels, and left the chambers as they were."""

    heart: Volume
    chambers: Volume
    labels: Volume
    record: Record
    chambers_are_stale: bool


def is_result_folder(path: Path) -> bool:
    return any((path / name).is_file() for name in ("result.json", "labels.nii.gz"))


def is_result_map(path: Path) -> bool:
    """Whether a file is one of the three maps in a folder written by `segment`."""
    return path.name in MAPS and path.with_name("result.json").is_file()


def read_record(path: Path) -> Record:
    """Of a folder written by `segment`, or of one of its maps."""
    file = path.with_name("result.json") if path.name in MAPS else path / "result.json"
    if not file.is_file():
        return Record()
    content = read_json(file)
    with blaming(str(file)):
        sizes = content.get("structures", {})
        return Record(
            modality="MR" if content.get("modality") == "MR" else "CT",
            has_contrast=content.get("contrast") is not False,
            frame_of_reference=str(content.get("frame_of_reference_uid") or "") or None,
            unlearnt=frozenset(name for name, own in sizes.items() if own.get("learnt") is False),
            walled=any(own.get("includes_wall") for own in sizes.values()),
        )


def read_result_folder(folder: Path, scan: Scan | None = None) -> ResultFolder:
    """The three maps, on the grid of `scan` if it is given, or else on the largest of theirs."""
    for name in ("result.json", *MAPS):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. Give a whole folder written by `segment`.")
    record = read_record(folder)
    frame = record.frame_of_reference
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
    return ResultFolder(heart, chambers, labels, record, stale)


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
