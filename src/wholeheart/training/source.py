"""What a task asks of its training data, whether that is synthetic or a user's cases."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from wholeheart.training.tensors import Random, send


@dataclass(frozen=True)
class View:
    """A patch: its voxel size in adult millimetres, and where in it the heart's centre is."""

    shape: tuple[int, ...]
    spacing: np.ndarray
    centre: np.ndarray


@dataclass(frozen=True)
class Mix:
    """How often each kind of synthetic scan is drawn."""

    real: float
    adult: float
    child: float
    adult_contrast: float
    cut_off: bool = True
    bright: bool = False  # Always strong contrast, and bone that could be taken for it.


EVERYTHING = Mix(real=0.42, adult=0.15, child=0.43, adult_contrast=0.42)
PLANNING = Mix(real=0.7, adult=0.22, child=0.08, adult_contrast=0.35, cut_off=False)
ANGIOGRAMS = Mix(real=0.2, adult=0.05, child=0.75, adult_contrast=1.0, cut_off=False, bright=True)


class Scene(Protocol):
    """A patch in Hounsfield units, with its tissue map."""

    @property
    def hu(self) -> Tensor: ...

    @property
    def tissue(self) -> Tensor: ...

    def share_of(self, tissues: tuple[int, ...]) -> Tensor:
        """How much of each voxel these tissues fill."""

    def chambers(self) -> Tensor:
        """Labels 1-4 with their walls."""


class Source(Protocol):
    def draw(self, view: View, rng: Random, device: torch.device, mix: Mix = EVERYTHING) -> Scene:
        """One random patch."""


def warped_offsets(
    view: View, rng: Random, device: torch.device, *, mirrored: float = 0.0, strength: float = 1.0
) -> Tensor:
    """Each voxel's offset from the heart's centre under a random deformation, as (3, ...).

    The offsets are in adult millimetres. `mirrored` is the chance of situs inversus.
    """
    knots = np.maximum(np.round(view.spacing * view.shape / 24), 2).astype(int) + 1
    axes = [np.linspace(0, n - 1, count) for n, count in zip(view.shape, knots, strict=True)]
    offsets = (np.stack(np.meshgrid(*axes, indexing="ij"), -1) - view.centre) * view.spacing
    stretch = np.exp(rng.normal(0, 0.09 * strength, 3))
    if rng.random() < mirrored:
        stretch[2] *= -1
    turn = Rotation.from_rotvec(strength * rng.normal(0, (10, 7, 6)), degrees=True).as_matrix()
    linear = turn @ (np.diag(stretch) + rng.normal(0, 0.04 * strength, (3, 3)))
    linear /= np.cbrt(abs(np.linalg.det(linear)))
    warp = rng.normal(0, rng.uniform(0.7, 3.2), offsets.shape)
    for _ in range(3):  # Shunts enlarge one chamber or vessel, and leave another small.
        outward = offsets - rng.normal((12, 12, -5), 25)
        nearness = np.exp(-np.square(outward).sum(-1, keepdims=True) / (2 * 30**2))
        warp += nearness * (rng.normal(0, 4, 3) - outward * rng.uniform(-0.25, 0.3))
    field = send(np.moveaxis(offsets @ linear.T + strength * warp, -1, 0), device)
    field = field[None].contiguous()
    return functional.interpolate(field, view.shape, mode="trilinear", align_corners=True)[0]
