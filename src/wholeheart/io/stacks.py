"""What NRRD and MetaImage files share, and what their libraries take on trust.

Both take memory on the header's word, inflate without a bound, and ignore units of length.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.limits import MAX_FILES
from wholeheart.core.volume import Grid

LONGEST_HEADER_BYTES = 1 << 20
_NUMBERED = re.compile(r"([^%]*%\d{0,2}[di][^%]*?)((?:\s+-?\d+)*)")
_MM_PER_UNIT = {
    **dict.fromkeys(("mm", "millimeter", "millimetre", "?", "???", "pixel"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(
        ("um", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"), 1e-3
    ),
    **dict.fromkeys(("in", "inch", "inche"), 25.4),
}


class Stack(NamedTuple):
    """Volumes on one grid, such as phases or layers, of which only the header has been read.

    Attributes:
        sizes: Along x, y and z, then along any other axes.
        steps: A row in LPS millimetres for each of x, y and z.
        read: Gives (volumes, z, y, x). Check `sizes` against the limits first.
        stream: Gives the same a few slices at a time, where the file allows that.
    """

    sizes: tuple[int, ...]
    steps: np.ndarray
    origin: np.ndarray
    read: Callable[[], np.ndarray]
    stream: Callable[[], Iterator[np.ndarray]] | None = None

    @property
    def grid(self) -> Grid:
        return Grid.from_axes(self.sizes[2::-1], self.steps[::-1].T, self.origin)


def millimetres_per_unit(units: Iterable[str], path: Path) -> np.ndarray:
    """Along each patient axis."""
    names = [name for name in map(str.casefold, units) if name not in ("", "s", "ms", "sec")]
    for name in names:
        if name.removesuffix("s") not in _MM_PER_UNIT:
            raise InputError(f"{path} gives lengths in {name!r}. Save it again in millimetres.")
    return np.resize([_MM_PER_UNIT[name.removesuffix("s")] for name in names] or [1.0], 3)


def data_files(path: Path, stated: str, listed: Iterable[str], sizes: Sequence[int]) -> list[Path]:
    """The files that a header names: one, a `LIST` on the lines below, or a numbered series."""
    names: Iterable[str]
    if hit := re.fullmatch(r"LIST(?:\s+(\d+)D?)?", stated):
        names, dimensions = filter(None, map(str.strip, listed)), hit[1]
    elif hit := _NUMBERED.fullmatch(stated):
        numbers = dict(enumerate(map(int, hit[2].split())))
        first, step = numbers.get(0, 1), numbers.get(2, 1)
        series = range(first, numbers[1] + np.sign(step), step) if 1 in numbers else count(first)
        names, dimensions = (hit[1] % number for number in series), numbers.get(3)
    else:
        names, dimensions = [stated], len(sizes)
    # Each file holds that many dimensions, or else any even share of the last.
    rest = sizes[int(dimensions or len(sizes) - 1) :]
    files = []
    for name in islice(names, min(prod(rest or sizes[-1:]), MAX_FILES)):
        if not (file := path.parent / name).is_file():
            raise InputError(f"{path} has its voxels in {file}, which is missing. Copy both files.")
        files.append(file)
    if len(files) < prod(rest) or sizes[-1] * prod(rest) % len(files):
        raise EOFError("it names too few files")
    return files
