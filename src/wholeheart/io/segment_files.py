"""3D Slicer's `.seg.nrrd`: named segments, in layers where they overlap."""

import re
from collections import Counter
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import igzip

from wholeheart.core.errors import InputError, blaming
from wholeheart.core.limits import MAX_VOXELS, check_voxels
from wholeheart.core.names import ORGAN_NAMES, STRUCTURE_NAMES, guess_structure
from wholeheart.core.regions import Region, box_of_all
from wholeheart.core.structures import Structure, structure_named
from wholeheart.core.volume import Box, Grid, Volume, boxes_by_value
from wholeheart.io.nrrd_files import read_nrrd
from wholeheart.io.stacks import LONGEST_HEADER_BYTES, Stack

_RAS, _FILE_ORDER = np.diag([-1, -1, 1, 1]), [2, 1, 0, 3]
_Key = tuple[int, int]  # A segment's layer, and its value there.


class Segment(NamedTuple):
    """`value` is its value in its layer, and `mask` is cropped to it."""

    name: str
    value: int
    colour: tuple[int, int, int] | None
    mask: Volume


def write_segments(regions: list[Region], grid: Grid, path: Path) -> None:
    """Write regions that lie on `grid`, cropped to them."""
    box = box_of_all((region.mask for region in regions), grid)
    part = grid.crop(box)
    layers: list[list[tuple[Box, np.ndarray, np.uint8]]] = []
    lines = _geometry_lines(grid, box)
    for number, region in enumerate(regions):
        own, mask, value = part.box_of(region.mask.grid), region.mask.array, number % 255 + 1
        free = (n for n, held in enumerate(layers) if not any(_meet(own, mask, *h) for h in held))
        layer = next(free, len(layers))
        if layer == len(layers):
            layers.append([])
        layers[layer].append((own, mask, np.uint8(value)))
        fields = {
            "ID": f"Segment_{number + 1}",
            "Name": " ".join(region.structure.name.split()),
            "Color": " ".join(f"{share / 255:.4f}" for share in region.structure.colour),
            "Layer": layer,
            "LabelValue": value,
            "Extent": " ".join(f"{span.start} {span.stop - 1}" for span in own[::-1]),
        }
        lines += [f"Segment{number}_{key}:={text}" for key, text in fields.items()]
    sizes = " ".join(map(str, (len(layers), *part.shape[::-1])))
    start = ["NRRD0004", "type: unsigned char", "dimension: 4", f"sizes: {sizes}"]
    with path.open("wb") as file:
        file.write("\n".join([*start, *lines, "", ""]).encode())
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:
            for number in range(part.shape[0]):  # A slice at a time, as most of it is empty.
                plane = np.zeros((*part.shape[1:], len(layers)), np.uint8)
                for layer, held in enumerate(layers):
                    for (slices, rows, columns), mask, mark in held:
                        if slices.start <= number < slices.stop:
                            where = mask[number - slices.start]
                            np.copyto(plane[rows, columns, layer], mark, where=where)
                packed.write(plane)


def _meet(box: Box, mask: np.ndarray, other_box: Box, other: np.ndarray, _: object) -> bool:
    """Whether two cropped masks share a voxel."""
    starts = np.array([[span.start for span in own] for own in (box, other_box)])
    first = starts.max(0)
    last = np.maximum(np.minimum(*(starts + [mask.shape, other.shape])), first)
    here, there = (tuple(map(slice, first - start, last - start)) for start in starts)
    return any((ours & theirs).any() for ours, theirs in zip(mask[here], other[there], strict=True))


def _geometry_lines(grid: Grid, box: Box) -> list[str]:
    def vector(values: np.ndarray) -> str:
        return f"({','.join(map(repr, values.tolist()))})"

    # With the whole scan's geometry, Slicer lets a person draw beyond the crop.
    in_ras = _RAS @ grid.affine[:, _FILE_ORDER]
    whole = [*in_ras.ravel().tolist(), *(end for n in grid.shape[::-1] for end in (0, n - 1))]
    return [
        "space: left-posterior-superior",
        f"space directions: none {' '.join(map(vector, grid.axes.T[::-1]))}",
        "kinds: list domain domain domain",
        "encoding: gzip",
        f"space origin: {vector(grid.crop(box).affine[:3, 3])}",
        "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_ConversionParameters:=Reference image geometry|"
        f"{';'.join(map(repr, whole))};|The scan's voxels.&",
        f"Segmentation_ReferenceImageExtentOffset:={' '.join(str(s.start) for s in box[::-1])}",
    ]


def segment_names(path: Path) -> list[str]:
    """From the header alone. A file of another kind, or one that is absent, has none."""
    if path.suffix.lower() != ".nrrd" or not path.is_file():
        return []
    with blaming(str(path)), path.open("rb") as file:
        if not re.search(rb"\nSegment\d+_Name:=", file.read(LONGEST_HEADER_BYTES)):
            return []
        return [own["Name"] for own in _segment_fields(read_nrrd(path)[1])]


def segments_in(path: Path) -> tuple[list[Segment], Grid]:
    """The segments that are not empty, and the scan's grid or, if none is stated, the file's."""
    with blaming(str(path)), np.errstate(all="ignore"):
        stack, header = read_nrrd(path)
        check_voxels(stack.sizes[:3], str(path))
        if not (grid := stack.grid).is_possible:
            raise ValueError("its voxels have no size or place that can be")
        fields, count = _segment_fields(header), prod(stack.sizes[3:])
        # Before Slicer 4.11 each segment had a layer to itself.
        layers = (int(own.get("Layer", own["Number"])) if count > 1 else 0 for own in fields)
        values = (int(own.get("LabelValue", 1)) for own in fields)
        keys = [(range(count)[layer], value) for layer, value in zip(layers, values, strict=True)]
        extents = {key: own.get("Extent", "") for key, own in zip(keys, fields, strict=True)}
        if (masks := _in_extents(stack, extents)) is None:
            masks = _wherever_they_lie(stack, keys)
        segments = [
            Segment(own["Name"], key[1], _colour(own), masks[key])
            for key, own in zip(keys, fields, strict=True)
            if key in masks and masks[key].array.size
        ]
        return segments, _scan_grid(header, grid)


def _in_extents(stack: Stack, extents: dict[_Key, str]) -> dict[_Key, Volume] | None:
    """The quick way: each mask from the box that the header states. None unless those are true."""
    is_stated = all(re.fullmatch(r"(\d+ ){5}\d+", text) for text in extents.values())
    if not (stack.stream and is_stated and all(0 < value < 256 for _, value in extents)):
        return None
    masks: dict[_Key, Volume] = {}
    ends = {key: np.array(text.split(), int).reshape(3, 2)[::-1] for key, text in extents.items()}
    boxes = {key: [slice(low, high + 1) for low, high in own.tolist()] for key, own in ends.items()}
    grids = {key: stack.grid.crop(tuple(box)) for key, box in boxes.items()}
    # Slicer states one extent for all, and so many masks of that size would not fit in memory.
    if sum(prod(own.shape) for own in grids.values()) > prod(stack.sizes):
        return None
    first = 0
    for layers in stack.stream():
        unclaimed = np.count_nonzero(layers.ravel("K"))
        for (layer, value), (slices, rows, columns) in boxes.items():
            start, stop = max(slices.start, first), min(slices.stop, first + layers.shape[1])
            if start < stop:
                if (own := masks.get((layer, value))) is None:
                    part = grids[layer, value]
                    own = masks[layer, value] = Volume(np.empty(part.shape, bool), part)
                found = own.array[start - slices.start : stop - slices.start]
                np.equal(layers[layer, start - first : stop - first, rows, columns], value, found)
                unclaimed -= np.count_nonzero(found)
        if unclaimed:
            return None
        first += layers.shape[1]
    return {key: own.trimmed() for key, own in masks.items()}


def _wherever_they_lie(stack: Stack, keys: list[_Key]) -> dict[_Key, Volume]:
    layers = stack.read()
    return {
        (layer, value): Volume(np.equal(layers[layer][box], value, order="C"), stack.grid.crop(box))
        for (layer, value), box in _boxes(layers).items()
        if (layer, value) in keys
    }


def _boxes(layers: np.ndarray) -> dict[_Key, Box]:
    """Around each value of each layer. A file interleaves them, and sorting them apart is slow."""
    found = [np.zeros((4, 0), int)]
    for number, plane in enumerate(np.moveaxis(layers, 0, -1)):
        padded = np.pad(plane, ((0, 0), (1, 1), (0, 0)))
        changes = padded[:, 1:] != padded[:, :-1]
        rows, columns, layer = np.unravel_index(np.flatnonzero(changes), changes.shape)
        for side in (0, 1):  # The end of one run, and the start of the next.
            keys = padded[rows, columns + side, layer].astype(int) * len(layers) + layer
            ends = np.array([keys, np.full_like(rows, number), rows, columns + side - 1])
            found.append(ends.compress(keys >= len(layers), axis=1))
    return {
        (key % len(layers), key // len(layers)): box
        for key, box in boxes_by_value(np.hstack(found)).items()
    }


def read_segments(path: Path) -> tuple[dict[Structure, Volume], Grid]:
    """Of a result's file. A segment that a person renamed `left ventricle` is still the LV."""
    segments, grid = segments_in(path)
    taken, masks = {structure_named(own.name).name for own in segments}, []
    for own in segments:
        structure = structure_named(own.name)
        if structure.group == "own" and (meant := guess_structure(own.name)) in STRUCTURE_NAMES:
            free = (name for name in (meant, ORGAN_NAMES.get(meant, meant)) if name not in taken)
            structure = structure_named(next(free, own.name))
        if structure.group == "own" and own.colour:
            structure = replace(structure, colour=own.colour)
        masks.append((structure, own.mask))
    for name, count in Counter(structure.name for structure, _ in masks).items():
        if count > 1:
            raise InputError(f"{path} has {count} segments named {name!r}. Merge or rename them.")
    return dict(masks), grid


def _segment_fields(header: dict[str, str]) -> list[dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for key, text in header.items():
        if hit := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            found.setdefault(hit[1], {"Number": hit[1]})[hit[2]] = text
    return [fields for fields in found.values() if "Name" in fields]


def _colour(fields: dict[str, str]) -> tuple[int, int, int] | None:
    if "Color" not in fields:
        return None
    red, green, blue = (round(255 * float(share)) for share in fields["Color"].split())
    return red, green, blue


def _scan_grid(header: dict[str, str], stored: Grid) -> Grid:
    """Slicer crops what it saves, and notes the geometry of the scan that was drawn on."""
    stated = header.get("Segmentation_ConversionParameters", "")
    if not (hit := re.search(r"Reference image geometry\|((?:[-+.\de]+;){22})", stated)):
        return stored
    numbers = np.array(hit[1].split(";")[:-1], float)
    affine = (_RAS @ numbers[:16].reshape(4, 4))[:, _FILE_ORDER]
    first, last = numbers[16:].reshape(3, 2)[::-1].T
    whole = Grid.from_axes(last - first + 1, affine[:3, :3], (affine @ [*first, 1])[:3])
    is_sound = min(whole.shape) > 0 and prod(whole.shape) <= MAX_VOXELS and whole.is_possible
    return whole if is_sound and whole.crop(whole.box_of(stored)).matches(stored) else stored
