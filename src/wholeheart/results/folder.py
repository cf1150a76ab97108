"""The files of a result's folder."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wholeheart.core.errors import InputError, blaming
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.notes import Note
from wholeheart.core.regions import Region, regions_in
from wholeheart.core.structures import HEART, LABELLED, LABELLED_VEINS, ORGANS
from wholeheart.core.volume import Volume
from wholeheart.dicom.contour_files import DICOM_FILES
from wholeheart.io.colour_tables import colour_tables
from wholeheart.io.image_files import read_image_file, write_nifti
from wholeheart.io.json_files import read_json
from wholeheart.io.output import CHECKSUMS
from wholeheart.io.scan import Scan, read_scan
from wholeheart.io.segment_files import write_segments
from wholeheart.results.hints import HINTS
from wholeheart.results.maps import MAP_FILES, NIFTI_FILES, SEGMENTS, Maps
from wholeheart.results.provenance import RECORD, Provenance
from wholeheart.results.sections import all_sections
from wholeheart.results.sizes import measure_structures

FORMAT = 2
IMAGE = "scan-around-heart.nii.gz"
PHASES_TABLE = "phases.csv"
_IMAGE_MARGIN = 0.5  # Of the heart's size. That takes in the spine and the sternum.
_IMAGE_VOXELS_ACROSS = 100  # Of the heart's size, at most: 0.85 mm each for an adult.
_CORRECTED_SHARE = 0.02  # A structure whose volume changed more is no longer the model's.
_EDITED = {"with_veins": "labels", "pools": None}  # Digests that are no map of the user's.
_OWN_KEYS = {"format", "structures", "review", "notes", "digests", *Provenance().to_dict()}


class Record(NamedTuple):
    """What `result.json` holds. Format 1 has `sentences` in place of notes, and no digests."""

    provenance: Provenance
    volumes_ml: dict[str, float]
    sections: dict[str, Any]
    notes: dict[str, list[Note]]
    sentences: list[str]
    digests: dict[str, str]


def result_files() -> tuple[str, ...]:
    """All that a result may write."""
    of_sections = (name for own in all_sections().values() if own.write for name in own.files)
    return (RECORD, *MAP_FILES, IMAGE, HINTS, *colour_tables(), *DICOM_FILES, *of_sections)


def phase_files(folder: Path) -> list[str]:
    """Those that a 4D scan's result left in `folder`, beyond the usual."""
    names = (*result_files(), CHECKSUMS)
    paths = (own / name for own in folder.glob("phase-[0-9][0-9]") for name in names)
    return [PHASES_TABLE, *(path.relative_to(folder).as_posix() for path in paths if path.exists())]


def read_record(folder: Path) -> Record:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} has no {RECORD}. Give a whole folder written by `segment`.")
    content = read_json(folder / RECORD)
    with blaming(str(folder / RECORD)):
        if content.get("format", 1) > FORMAT:
            raise InputError(
                f"{folder} is in result format {content['format']}, and this release reads up to "
                f"{FORMAT}. Upgrade wholeheart."
            )
        notes = defaultdict(list)
        for fields in content.get("notes", ()):
            notes[str(fields["section"])].append(Note.from_dict(fields))
        sizes = content.get("structures", {})
        return Record(
            Provenance.from_dict(content),
            {name: float(own.get("volume_ml") or 0) for name, own in sizes.items()},
            {name: dict(own) for name, own in content.items() if name not in _OWN_KEYS and own},
            dict(notes),
            [] if "notes" in content else list(map(str, content.get("review", ()))),
            dict(content.get("digests", {})),
        )


def scan_of(scan: str | Path | Scan | None, provenance: Provenance, name: object) -> Scan | None:
    """Read the scan of the result `name`, and refuse another patient's."""
    if scan is not None and not isinstance(scan, Scan):
        scan = read_scan(scan, modality=provenance.modality)
    frames = {provenance.frame_of_reference, scan.frame_of_reference if scan else None}
    if scan and len(frames - {None}) > 1:
        raise InputError(
            f"{name} was made from a scan in another frame of reference than {scan.path}. "
            "Give the scan that was segmented."
        )
    return scan


def corrected_provenance(stored: Record, maps: Maps, edited: set[str], folder: Path) -> Provenance:
    """What a person drew is no longer unlearnt, and what they changed is not the model's."""
    before = stored.provenance
    sizes = measure_structures(maps, (), Provenance())
    found = {name: size.volume_ml for name, size in sizes.items() if size.volume_ml}
    if not found or HEART.name not in {*found, *before.unlearnt}:
        raise InputError(f"The heart in {folder} is empty. Draw it, or segment again.")
    changed = edited | {
        name
        for name, size in sizes.items()
        if not np.isclose(size.volume_ml or 0, stored.volumes_ml.get(name, 0), _CORRECTED_SHARE)
    }
    return replace(
        before,
        unlearnt=before.unlearnt - found.keys(),
        confidence={name: own for name, own in before.confidence.items() if name not in changed},
        expected_dice={n: own for n, own in before.expected_dice.items() if n not in changed},
        edited=before.edited | {name for own in edited if (name := _EDITED.get(own, own))},
    )


def image_around(scan: Scan, maps: Maps) -> Volume:
    """The part of a scan that holds the labels, on its own voxels unless those are very fine.

    It is `OUTSIDE_HU` where the scan shows nothing.
    """
    parts = [own.trimmed() for own in (maps.heart, maps.labels)]
    parts = [part for part in parts if part.array.size] or [maps.heart]
    size_mm = 10 * np.cbrt((np.count_nonzero(parts[0].array) or 1) * maps.grid.voxel_ml)
    corners = np.vstack([part.grid.corners for part in parts])
    margin = _IMAGE_MARGIN * size_mm * np.array([1, 1, 0.2])
    wanted = np.vstack([corners + margin * sides for sides in product((-1, 1), repeat=3)])
    near = scan.volume.crop(scan.volume.grid.box_around(wanted))
    finest = size_mm / _IMAGE_VOXELS_ACROSS
    if near.grid.spacing.min() > 0.7 * finest:
        return scan.extent.blank(near, OUTSIDE_HU)
    coarse = near.resample(near.grid.coarsened(finest))
    coarse = coarse.with_array(np.rint(coarse.array).astype(np.int16))
    return scan.extent.blank(coarse, OUTSIDE_HU, margin_mm=0.5 * finest)


def read_image(folder: Path, scan: Scan | None, maps: Maps) -> Volume | None:
    if (folder / IMAGE).is_file():
        return read_image_file(folder / IMAGE)
    return image_around(scan, maps) if scan else None


def map_writers(maps: Maps, extras: dict[str, Region]) -> list[Callable[[Path], object]]:
    """Jobs that each write into a folder, the longest first."""

    def segments(folder: Path) -> None:
        regions = regions_in(maps.with_veins, (*LABELLED, *LABELLED_VEINS), maps.grid)
        regions += maps.regions(own for own in ORGANS if own.map != "labels")
        write_segments([*regions, *extras.values()], maps.grid, folder / SEGMENTS)
        for name, text in colour_tables().items():
            (folder / name).write_text(text)

    def image(folder: Path) -> None:
        if (volume := maps.load_image()) is not None:
            write_nifti(volume, folder / IMAGE)

    def nifti(name: str, folder: Path) -> None:
        write_nifti(getattr(maps, name), folder / NIFTI_FILES[name])

    return [segments, image, *(partial(nifti, name) for name in NIFTI_FILES)]
