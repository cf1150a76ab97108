"""NRRD files, scans and segmentations alike, through pynrrd."""

import re
from collections.abc import Iterator
from io import BytesIO
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from wholeheart.core.errors import InputError
from wholeheart.core.limits import BEST_DEFLATE_RATIO, check_unpacked
from wholeheart.io.stacks import LONGEST_HEADER_BYTES, Stack, data_files, millimetres_per_unit

_TEXT, _GZIP = ("text", "txt", "ascii"), ("gzip", "gz")
_BYTES = ("unsigned char", "uchar", "uint8", "uint8_t")
_DEFLATED = 32 + isal_zlib.MAX_WBITS  # With zlib's header or gzip's.
_CHUNK_BYTES = 1 << 20
_TO_LPS = {
    **dict.fromkeys(("right-anterior-superior", "ras", "rast"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las", "last"), (1, -1, 1)),
}
_ALIASES = {
    **{
        name.replace(" ", ""): name for name in ("data file", "line skip", "byte skip", "axis mins")
    },
    "centers": "centerings",
}
_ANY_CASE = ("type", "encoding", "endian", "space", "kinds", "centerings")
_SPATIAL_KINDS = ("domain", "space", "???", "none")


def read_nrrd(path: Path) -> tuple[Stack, dict[str, str]]:
    """Its volumes, and its `key:=value` pairs."""
    with path.open("rb") as file:
        start = file.read(LONGEST_HEADER_BYTES)
    end = re.search(rb"\n\r?\n", start)
    # The library's own decoding drops accents.
    lines = re.split(r"\r?\n", start[: end.start() if end else None].decode(errors="replace"))
    header, pairs, listed = _parse(lines)
    if end is None and "data file" not in header:
        raise EOFError("its header does not end")
    sizes = header["sizes"].tolist()
    if min(sizes) < 1 or len(sizes) != header["dimension"]:
        raise ValueError("its sizes are impossible")
    spatial, steps, origin = _geometry(header)
    scales = millimetres_per_unit([*header.get("space units", ()), *header.get("units", ())], path)
    scales *= _TO_LPS.get(header.get("space", "").removesuffix("-time"), 1)
    order = spatial + [axis for axis in range(len(sizes)) if axis not in spatial]

    def read() -> np.ndarray:
        if "data file" in header:
            values = read_raw_values(
                header, data_files(path, header["data file"], listed, sizes), 0
            )
        else:
            values = read_raw_values(header, [path], end.end() if end else 0)
        array = values.reshape(sizes, order="F").transpose(order[::-1])
        return array.reshape(-1, *array.shape[-3:])

    def stream() -> Iterator[np.ndarray]:
        for values in _inflate_slices(path, end.end() if end else 0, prod(sizes[:-1]), sizes[-1]):
            yield np.moveaxis(values.reshape(-1, *sizes[-2::-1]), -1, 0)

    stated = tuple(sizes[axis] for axis in (order if len(spatial) == 3 else spatial))
    is_plain = header.keys().isdisjoint(("data file", "line skip", "byte skip"))
    is_bytes = header.get("encoding") in _GZIP and header.get("type") in _BYTES
    can_stream = is_plain and is_bytes and order == [1, 2, 3, 0]  # As Slicer saves its layers.
    return Stack(
        stated, steps * scales, origin * scales, read, stream if can_stream else None
    ), pairs


def _inflate_slices(path: Path, start: int, each: int, count: int) -> Iterator[np.ndarray]:
    """`count` slices of `each` bytes, a few at a time."""
    check_unpacked(left := each * count, str(path))
    held = bytearray()
    with path.open("rb") as file:
        file.seek(start)
        for piece in _inflate(file, left, left + LONGEST_HEADER_BYTES):
            held += piece
            if size := min(len(held) // each * each, left):
                yield np.frombuffer(held, np.uint8, size)
                held, left = held[size:], left - size


def read_raw_values(header: dict[str, Any], files: list[Path], start: int) -> np.ndarray:
    """Flat, from files that each hold an even share of them from `start` on."""
    import nrrd

    encoding, count = header["encoding"], prod(map(int, header["sizes"]))
    if encoding not in ("raw", "hex", *_TEXT, *_GZIP):
        raise InputError(f"{files[0]} is encoded as {encoding!r}. Save it again as raw or gzip.")
    flat = {"endian": "little"} if encoding in _TEXT else {}
    flat |= {name: header[name] for name in ("type", "endian") if name in header}

    def decode(data: bytes, count: int, encoding: str) -> np.ndarray:
        fields = flat | {"dimension": 1, "sizes": np.array([count]), "encoding": encoding}
        return nrrd.read_data(fields, BytesIO(data))

    dtype = decode(bytes(8), 1, "raw").dtype
    size = count * dtype.itemsize
    check_unpacked(size, str(files[0]))
    data = BytesIO()
    for path in files:
        with path.open("rb") as file:
            file.seek(start)
            for _ in range(header.get("line skip", 0)):
                if not file.readline(LONGEST_HEADER_BYTES):
                    break
            room = path.stat().st_size - file.tell()
            _unpack(file, room, encoding, header.get("byte skip", 0), size // len(files), data)
    if encoding in _TEXT:
        values = decode(data.getvalue(), count, "text")
    else:  # The library would copy them twice.
        values = np.frombuffer(data.getbuffer(), dtype, count)
    return (
        values if values.dtype.isnative else values.byteswap(True).view(values.dtype.newbyteorder())
    )


def _unpack(file: IO[bytes], room: int, encoding: str, skip: int, size: int, to: BytesIO) -> None:
    """Add `size` bytes of voxels, or their text. They come after `skip` bytes, or last if -1."""
    if not -1 <= skip <= max(room, LONGEST_HEADER_BYTES):
        raise ValueError("its byte skip is impossible")
    # Written as text, a double may take only two bytes.
    gain = BEST_DEFLATE_RATIO if encoding in _GZIP else 4 if encoding in _TEXT else 1
    if size > room * gain:
        raise EOFError("the voxels end early")
    if encoding in _GZIP:
        first, least = to.tell(), size + max(skip, 0)
        to.writelines(_inflate(file, least, least + LONGEST_HEADER_BYTES))
        if skip := to.tell() - first - size if skip < 0 else skip:
            with to.getbuffer() as view:
                view[first : first + size] = view[first + skip : first + skip + size]
        to.seek(to.truncate(first + size))
        return
    file.seek(room - size if skip < 0 else skip, 1)
    if encoding == "raw":
        to.write(file.read(size))
    elif encoding == "hex":
        to.write(bytes.fromhex(file.read(min(room, 4 * size)).decode())[:size])
    else:
        to.write(file.read(min(room, 32 * size)).replace(b",", b" ") + b" ")


def _inflate(file: IO[bytes], least: int, most: int) -> Iterator[bytes]:
    """Piece by piece, to the stream's end, which is what checks its checksum."""
    inflater, total = isal_zlib.decompressobj(_DEFLATED), 0
    while not (inflater.eof and total >= least):
        packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        packed = packed or file.read(_CHUNK_BYTES)
        if inflater.eof:  # gzip's streams may follow one another.
            inflater = isal_zlib.decompressobj(_DEFLATED)
        piece = inflater.decompress(packed, _CHUNK_BYTES)
        if not (packed or piece or inflater.eof):
            raise EOFError("the voxels end early")
        if (total := total + len(piece)) > most:
            raise EOFError("the compressed voxels do not end where they should")
        yield piece


def _parse(lines: list[str]) -> tuple[dict[str, Any], dict[str, str], list[str]]:
    """Its fields, pairs and listed files. The library takes only the fields, as it spells them."""
    import nrrd

    fields, pairs, rest = {}, {}, iter(lines[1:])
    for line in rest:
        if line.startswith("#") or not line.strip():
            continue
        name, _, text = line.partition(":")
        if text.startswith("="):
            pairs[name] = text[1:].strip()
            continue
        name = _ALIASES.get(name.lower(), name.lower())
        if name in ("space directions", "space origin", "measurement frame"):
            text = re.sub(r"(?<=[(,]) | (?=[,)])", "", " ".join(text.split()))
        fields[name] = f"{name}: {text.lower() if name in _ANY_CASE else text}"
        if name == "data file" and text.split()[:1] == ["LIST"]:
            break
    plain: Any = iter([lines[0], *fields.values()])
    return nrrd.read_header(plain), pairs, list(rest)


def _geometry(header: dict[str, Any]) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The axes that lie in space, their steps, and the origin, in the file's space and units."""
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    spatial = [axis for axis, kind in enumerate(kinds) if kind in _SPATIAL_KINDS]
    if "space directions" in header:
        directions = header["space directions"]
        spatial = [axis for axis in spatial if not np.isnan(directions[axis]).all()]
    if len(spatial := spatial[:3]) < 3:
        return spatial, np.eye(3), np.zeros(3)
    if "space directions" in header:
        return spatial, directions[spatial, :3], header.get("space origin", np.zeros(3))[:3]
    unknown = np.full(len(kinds), np.nan)
    spacings = np.nan_to_num(header.get("spacings", unknown)[spatial], nan=1)
    on_cells = np.array(header.get("centerings", ["cell"] * len(kinds)))[spatial] != "node"
    origin = np.nan_to_num(header.get("axis mins", unknown)[spatial] + on_cells * spacings / 2)
    return spatial, np.diag(spacings), header.get("space origin", origin)[:3]
