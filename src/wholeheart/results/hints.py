"""A model's probabilities of small structures, kept so that they can be drawn whenever asked for.

Each is uint8 on a crop of the network's own grid, and is empty if the model found none of it.
"""

from pathlib import Path

import numpy as np

from wholeheart.core.errors import blaming
from wholeheart.core.volume import Grid, Volume

HINTS = "hints.npz"
CERTAIN = 255
_FAINTEST = 0.02


def hint_of(probability: Volume) -> Volume:
    near = probability.crop(probability.with_array(probability.array > _FAINTEST).used_box(1))
    return near.with_array(np.rint(CERTAIN * near.array).astype(np.uint8))


def probability_of(hint: Volume) -> Volume:
    return hint.with_array(hint.array / np.float32(CERTAIN))


def write_hints(hints: dict[str, Volume], folder: Path) -> None:
    if hints:
        arrays = {name: own.array for name, own in hints.items()}
        arrays |= {f"{name}.affine": own.grid.affine for name, own in hints.items()}
        np.savez_compressed(folder / HINTS, **arrays)  # type: ignore[arg-type]


def read_hints(folder: Path) -> dict[str, Volume]:
    if not (path := folder / HINTS).is_file():
        return {}
    hints = {}
    with blaming(str(path)), path.open("rb") as file, np.load(file) as stored:
        for name in (key.removesuffix(".affine") for key in stored if key.endswith(".affine")):
            array = stored[name]
            grid = Grid(array.shape, stored[f"{name}.affine"])
            if array.dtype != np.uint8 or array.ndim != 3 or not grid.is_possible:
                raise ValueError(f"its {name} is no volume of bytes")
            hints[name] = Volume(array, grid)
    return hints
