"""Read a DICOM RT Structure Set or Segmentation, from any program."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from wholeheart.core.errors import InputError, blaming
from wholeheart.core.notes import Note
from wholeheart.dicom.derived import MAKER
from wholeheart.dicom.encoding import CUT_OFF_MARK, DOUBT_MARK
from wholeheart.dicom.nesting import nesting_levels
from wholeheart.dicom.objects import read_objects
from wholeheart.dicom.outlines import Outline, Slab, StructureSet, axes_across
from wholeheart.dicom.polygons import trace
from wholeheart.dicom.stacking import Planes, made_whole, snap_heights, stack_planes

AGAIN = " (again)"  # What a repeated name ends in.
NO_CONTOURS = "it has no closed contours"
_XOR = "CLOSEDPLANAR_XOR"
_OPEN = ("OPEN_PLANAR", "OPEN_NONPLANAR")
_BODY_NAMES = ("body", "external", "patient", "skin")
_WARP_MM = 0.5


@dataclass
class _Drawing:
    """One structure as its file has it: closed contours in patient millimetres."""

    name: str
    frame_of_reference: str
    description: str
    is_body: bool = False
    is_xor: bool = False
    open_contours: int = 0
    contours: list[np.ndarray] = field(default_factory=list)


def read_structures(path: str | Path) -> StructureSet:
    """Read an RTSTRUCT or SEG file, or the only one in a folder or zip.

    >>> heart = read_structures("rtstruct.dcm").outlines["Heart"]  # doctest: +SKIP
    >>> heart.to_mask(scan.volume.grid)  # doctest: +SKIP
    """
    found = read_objects(Path(path), ("RTSTRUCT", "SEG"))
    if not found:
        raise InputError(
            f"{path} is not an RTSTRUCT or SEG file and holds none. Give one, or a folder written "
            "by `segment`."
        )
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} structure sets. Give one: {', '.join(found)}")
    ((name, dataset),) = found.items()
    return structures_in(dataset, name)


def structure_names(dataset: Dataset) -> list[str]:
    """Those that the header of an RTSTRUCT or SEG lists, whether or not they were drawn."""
    listed = _rois(dataset) if dataset.Modality == "RTSTRUCT" else _segments(dataset)
    return [drawing.name for drawing in listed.values()]


def structures_in(
    dataset: Dataset, name: str, wanted: Collection[str] | None = None
) -> StructureSet:
    """Only the `wanted` get outlines. All of an RTSTRUCT's tell where its slices lie."""
    with blaming(name):
        is_ours = dataset.get("Manufacturer") == MAKER
        if dataset.Modality == "RTSTRUCT":
            return _assemble(_read_rtstruct(dataset), None, name, is_ours, wanted)
        measures = _group(dataset, 0, "PixelMeasuresSequence")
        spacing = measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 0
        return _assemble(_read_seg(dataset, wanted), abs(float(spacing)), name, is_ours, wanted)


def _printable(name: object) -> str:
    return "".join(filter(str.isprintable, str(name))).strip()


def _rois(dataset: Dataset) -> dict[int, _Drawing]:
    return {
        roi.ROINumber: _Drawing(
            _printable(roi.get("ROIName") or f"ROI {roi.ROINumber}"),
            str(roi.get("ReferencedFrameOfReferenceUID") or ""),
            str(roi.get("ROIDescription")),
        )
        for roi in dataset.StructureSetROISequence
    }


def _read_rtstruct(dataset: Dataset) -> list[_Drawing]:
    # The images that contours refer to are often absent or renamed, so only positions count.
    drawings = _rois(dataset)
    for roi in dataset.ROIContourSequence:
        if roi.ReferencedROINumber in drawings:
            _add_contours(drawings[roi.ReferencedROINumber], roi)
    for observation in dataset.get("RTROIObservationsSequence", []):
        drawing = drawings.get(observation.get("ReferencedROINumber"))
        if drawing and observation.get("RTROIInterpretedType") == "EXTERNAL":
            drawing.is_body = True
    return list(drawings.values())


def _add_contours(drawing: _Drawing, roi: Dataset) -> None:
    # From the bytes, since pydicom would make an object of each number. Copies count once.
    kinds = {
        contour.get_item("ContourData").value: str(contour.get("ContourGeometricType")).upper()
        for contour in roi.get("ContourSequence", [])
        if "ContourData" in contour
    }
    drawing.is_xor |= _XOR in kinds.values()
    for text, kind in kinds.items():
        if not text or kind == "POINT":
            continue
        points = np.array(text.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3)
        if not abs(points).max() < 1e4:
            raise ValueError("a contour lies at an impossible position")
        # Programs have their own words for closed contours, such as INTERPOLATED_PLANAR.
        if kind in _OPEN and (points[0] != points[-1]).any():
            drawing.open_contours += 1
        elif len(points) >= 3:
            drawing.contours.append(points)


def _segments(dataset: Dataset) -> dict[int, _Drawing]:
    return {
        segment.SegmentNumber: _Drawing(
            _printable(segment.get("SegmentLabel") or f"Segment {segment.SegmentNumber}"),
            str(dataset.get("FrameOfReferenceUID") or ""),
            str(segment.get("SegmentDescription")),
        )
        for segment in dataset.SegmentSequence
        if segment.SegmentNumber  # A label map describes its background too.
    }


def _read_seg(dataset: Dataset, wanted: Collection[str] | None) -> list[_Drawing]:
    drawings = _segments(dataset)
    for index, pixels in enumerate(_frames(dataset)):
        position = np.array(_group(dataset, index, "PlanePositionSequence").ImagePositionPatient)
        cosines = _group(dataset, index, "PlaneOrientationSequence").ImageOrientationPatient
        spacing = _group(dataset, index, "PixelMeasuresSequence").PixelSpacing
        steps = np.reshape(cosines, (2, 3))[::-1] * np.c_[spacing]
        if dataset.SegmentationType == "LABELMAP":
            masks = {number: pixels == number for number in drawings}
        else:
            segment = _group(dataset, index, "SegmentIdentificationSequence")
            full = dataset.get("MaximumFractionalValue") or 1
            masks = {segment.ReferencedSegmentNumber: pixels >= (full + 1) // 2}
        for number, mask in masks.items():
            if mask.any() and (wanted is None or drawings[number].name in wanted):
                drawings[number].contours += [position + points @ steps for points in trace(mask)]
    return list(drawings.values())


def _frames(dataset: Dataset) -> Iterator[np.ndarray]:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_encapsulated:
        yield from iter_pixels(dataset)
        return
    # pydicom 3.0 misplaces single frames that start inside a byte.
    packed, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, size * int(dataset.NumberOfFrames), size):
        bits = np.unpackbits(packed[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:size].reshape(dataset.Rows, dataset.Columns)


def _group(dataset: Dataset, index: int, keyword: str) -> Any:
    own = dataset.PerFrameFunctionalGroupsSequence[index]
    return (own if keyword in own else dataset.SharedFunctionalGroupsSequence[0])[keyword][0]


def _assemble(
    drawings: list[_Drawing],
    spacing: float | None,
    file: str,
    is_ours: bool,
    wanted: Collection[str] | None,
) -> StructureSet:
    """Our own files are drawn on every slice, and say themselves what is in doubt."""
    frames = {drawing.frame_of_reference for drawing in drawings if drawing.contours}
    if not frames:
        raise InputError(f"{file} holds no closed contours. Export it with its structures.")
    if len(frames) > 1:
        raise InputError(
            f"{file} has structures in {len(frames)} frames of reference. Export those of one scan."
        )
    axes = axes_across(_usual_normal(drawings))
    planes = _sort_into_planes(drawings, axes)
    # The body's outline ends where the scan does.
    ends = {
        end(own)
        for drawing, own in zip(drawings, planes, strict=True)
        if own and (drawing.is_body or drawing.name.lower() in _BODY_NAMES)
        for end in (min, max)
    }
    outlines, unusable, notes = {}, {}, _marked_doubts(drawings)
    for drawing, own, slabs in zip(drawings, planes, stack_planes(planes, spacing), strict=True):
        if wanted is not None and drawing.name not in wanted:
            continue
        name = drawing.name
        while name in outlines or name in unusable:
            name += AGAIN
        if slabs:
            slabs = slabs if drawing.is_xor else list(map(_nested, slabs))
            slabs, found = (slabs, []) if is_ours else made_whole(name, slabs)
            notes += found
            if drawing.open_contours:
                text = f"{drawing.open_contours} contours of {name} are open, and were left out."
                notes.append(Note("open_contours", text, (name,), is_doubt=True))
            at_end = not ends.isdisjoint((min(own), max(own)))
            outlines[name] = Outline(axes, slabs, at_end or drawing.description == CUT_OFF_MARK)
        elif drawing.contours:
            unusable[name] = "its contours do not lie on a stack of parallel slices"
        else:
            unusable[name] = NO_CONTOURS
    return StructureSet(outlines, unusable, frames.pop() or None, notes)


def _nested(slab: Slab) -> Slab:
    return replace(slab, levels=nesting_levels(slab.polygons)) if slab.polygons[1:] else slab


def _marked_doubts(drawings: list[_Drawing]) -> list[Note]:
    doubts = defaultdict(list)
    for drawing in drawings:
        if drawing.description.startswith(DOUBT_MARK):
            doubts[_printable(drawing.description.removeprefix(DOUBT_MARK))].append(drawing.name)
    return [Note("in_doubt", text, tuple(names), is_doubt=True) for text, names in doubts.items()]


def _usual_normal(drawings: list[_Drawing]) -> np.ndarray:
    """That of the largest contour, in the structure with the most: rounding disturbs it least."""
    contours = max((drawing.contours for drawing in drawings), key=len)
    centred = (points - points[0] for points in contours)
    areas = [np.cross(points[:-1], points[1:]).sum(0) for points in centred]
    return max(areas, key=lambda area: area @ area)


def _sort_into_planes(drawings: list[_Drawing], axes: np.ndarray) -> list[Planes]:
    """No planes for a structure that has a contour across them."""
    turned = [[points @ axes for points in drawing.contours] for drawing in drawings]
    flat = [own if all(np.ptp(p[:, 0]) < _WARP_MM for p in own) else [] for own in turned]
    snapped = snap_heights([points[:, 0].mean() for own in flat for points in own])
    structures: list[Planes] = [defaultdict(list) for _ in flat]
    for planes, own in zip(structures, flat, strict=True):
        for points in own:
            planes[snapped[points[:, 0].mean()]].append(points[:, 1:])
    return structures
