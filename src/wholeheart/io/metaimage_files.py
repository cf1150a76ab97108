"""MetaImage files, through MetaImageIO, or pynrrd for compressed voxels and text.

MetaImageIO knows fewer of the header's forms than ITK does, so it is given the header restated.
"""

import re
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wholeheart.io.nrrd_files import read_raw_values
from wholeheart.io.stacks import LONGEST_HEADER_BYTES, Stack, data_files, millimetres_per_unit

_FIELD = re.compile(rb"^[ \t]*(\w+)[ \t]*[=:](.*)\n?", re.M)
_ITEM_TYPES = {"CHAR": "int8", "SHORT": "int16", "INT": "int32", "LONG": "int64"}
_ITEM_TYPES |= {f"U{name}": f"u{kind}" for name, kind in _ITEM_TYPES.items()}
_ITEM_TYPES |= {"FLOAT": "float", "DOUBLE": "double"}
_RENAMED = {"LONG": "INT", "ULONG": "UINT", "LONG_LONG": "LONG", "ULONG_LONG": "ULONG"}


def read_metaimage(path: Path) -> Stack:
    fields, end, listed = _header(path)
    sizes = [int(size) for size in fields["DimSize"].split()]
    if not 0 < (count := int(fields["NDims"])) <= min(len(sizes), 10):
        raise ValueError("its NDims is impossible")
    sizes, channels = sizes[:count], int(fields.get("ElementNumberOfChannels", 1))
    if min(*sizes, channels) < 1:
        raise ValueError("its sizes are impossible")

    def numbers(default: np.ndarray, *names: str) -> np.ndarray:
        """Under the first of the names that it has, which is ITK's choice too."""
        text = next((fields[name] for name in names if name in fields), None)
        found = default if text is None else np.array(text.split()[: default.size], float)
        return found.reshape(default.shape)

    def read() -> np.ndarray:
        stated = fields["ElementDataFile"]
        is_local = stated.upper() == "LOCAL"
        files = [path] if is_local else data_files(path, stated, listed, sizes)
        values = _read_values(fields, prod(sizes) * channels, files, end if is_local else 0)
        array = np.moveaxis(values.reshape(-1, *sizes[2::-1], channels), -1, 0)
        return array.reshape(-1, *sizes[2::-1])

    if count < 3:
        return Stack(tuple(sizes), np.eye(3), np.zeros(3), read)
    steps = numbers(np.eye(count), "TransformMatrix", "Rotation", "Orientation")
    steps *= numbers(np.ones(count), "ElementSpacing", "ElementSize")[:, None]
    origin = numbers(np.zeros(count), "Origin", "Offset", "Position")
    scales = millimetres_per_unit(fields.get("DistanceUnits", "").split(), path)
    return Stack((*sizes, channels), steps[:3, :3] * scales, origin[:3] * scales, read)


def _header(path: Path) -> tuple[dict[str, str], int, list[str]]:
    """Its fields, where they end, and the lines that follow."""
    with path.open("rb") as file:
        start = file.read(LONGEST_HEADER_BYTES)
    fields = {}
    for hit in _FIELD.finditer(start):
        fields[hit[1].decode()] = hit[2].strip().decode(errors="surrogateescape")
        if "ElementDataFile" in fields:
            break
    for name in ("NDims", "DimSize", "ElementType", "ElementDataFile"):
        if name not in fields:
            raise ValueError(f"its header lacks {name}")
    return fields, hit.end(), start[hit.end() :].decode(errors="surrogateescape").splitlines()


def _read_values(fields: dict[str, str], count: int, files: list[Path], start: int) -> np.ndarray:
    import metaimageio

    def is_set(*names: str, default: str = "") -> bool:
        return next((fields[n] for n in names if n in fields), default).startswith(("T", "t", "1"))

    item = fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    item = _RENAMED.get(item, item)  # To ITK a long has four bytes, and to the library eight.
    is_big_endian = is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    is_text, skip = not is_set("BinaryData", default="True"), int(fields.get("HeaderSize", 0))
    # These two are as in NRRD. The library reads no text, and would inflate without a bound.
    if is_text or is_set("CompressedData"):
        as_nrrd = {"type": _ITEM_TYPES[item], "endian": "big" if is_big_endian else "little"}
        encoding = "text" if is_text else "gzip"
        return read_raw_values(
            as_nrrd | {"sizes": [count], "encoding": encoding}, files, skip or start
        )

    size = count // len(files) * np.dtype(_ITEM_TYPES[item].replace("float", "single")).itemsize
    lasts = [file.stat().st_size - size for file in files]
    starts = lasts if skip == -1 else [skip or start] * len(files)
    if not all(0 <= first <= last for first, last in zip(starts, lasts, strict=True)):
        raise EOFError("the voxels end early")
    restated = {
        "DimSize": f"{count // len(files)} {len(files)}",
        "ElementType": f"MET_{item}",
        "BinaryDataByteOrderMSB": is_big_endian,
        "HeaderSizesPerDataFile": " ".join(map(str, starts)),
        "ElementDataFile": "\n".join(["LIST", *(str(file.absolute()) for file in files)]),
    }
    with TemporaryDirectory() as folder:
        header = Path(folder, "header.mhd")
        header.write_text("".join(f"{k} = {v}\n" for k, v in restated.items()), encoding="utf-8")
        return metaimageio.read(header)[0]
