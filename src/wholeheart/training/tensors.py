"""Random fields and look-ups that never make the host wait for a GPU."""

from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

Random = np.random.Generator


def send(values: ArrayLike, device: torch.device) -> Tensor:
    """A few numbers, as float32 on `device`."""
    return torch.from_numpy(np.array(values, np.float32)).to(device, non_blocking=True)


def per_axis(values: ArrayLike, points: Tensor) -> Tensor:
    """Three numbers, shaped to go with (3, z, y, x) `points`."""
    return send(values, points.device).view(3, 1, 1, 1)


class Resident:
    """An array that is copied to a device once, when it is first needed there."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self._copies: dict[torch.device, Tensor] = {}

    def on(self, device: torch.device) -> Tensor:
        if device not in self._copies:
            self._copies[device] = torch.as_tensor(self.array, device=device)
        return self._copies[device]


def by_tissue(table: ArrayLike, tissue: Tensor) -> Tensor:
    """Each voxel's entry of a table, as float32."""
    return send(table, tissue.device).index_select(0, tissue.flatten().int()).view(tissue.shape)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def generator(rng: Random, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(rng.integers(1 << 62)))


def noise_field(rng: Random, like: Tensor, size: float) -> Tensor:
    """A random field of about unit spread, with features `size` voxels across."""
    counts = [int(length / max(size, 1)) + 2 for length in like.shape] if size > 1 else like.shape
    field = torch.randn(counts, generator=generator(rng, like.device), device=like.device)
    if size <= 1:
        return field
    field = 1.8 * field
    # One matrix product an axis is several times quicker than `interpolate`.
    for count, length in zip(counts, like.shape, strict=True):
        field = field.reshape(count, -1).T @ _ramps(count, length, like.device)
    return field.reshape(like.shape)


@cache
def _ramps(count: int, length: int, device: torch.device) -> Tensor:
    """Weights that interpolate `count` values linearly to `length`."""
    places = torch.linspace(0, count - 1, length, device=device)
    return (1 - (places - torch.arange(count, device=device)[:, None]).abs()).clamp(min=0)


def sample(values: Tensor, index: Tensor, mode: str = "bilinear") -> Tensor:
    """(channels, z, y, x) `values` at (3, ...) voxel positions. Edges repeat."""
    scale = send(2 / np.maximum(np.array(values.shape[1:]) - 1, 1), index.device)
    where = (index.movedim(0, -1) * scale - 1).flip(-1)[None]
    return functional.grid_sample(values[None].float(), where, mode, "border", True)[0]


def look_up(values: Tensor, index: Tensor) -> Tensor:
    """The nearest voxels of 3D `values`, of any type, at (3, ...) positions. Edges repeat."""
    z, y, x = (
        (place + 0.5).clamp(0, length - 1).long()
        for place, length in zip(index, values.shape, strict=True)
    )
    return values[z, y, x]
