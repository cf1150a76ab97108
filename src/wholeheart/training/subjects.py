"""What a task asks of its training data, whether that is synthetic or a user's cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.structures import HEART
from wholeheart.training.losses import IGNORED
from wholeheart.training.tensors import Random, send

_SLACK_MM = 16  # How far a patch may reach past its scan.


@dataclass(frozen=True)
class Viewport:
    """A patch: its voxel size in adult millimetres, and where in it the heart's centre is."""

    shape: tuple[int, ...]
    spacing: np.ndarray
    centre: np.ndarray

    def knots(self, counts: Sequence[int]) -> np.ndarray:
        """The offsets from the heart's centre of an even lattice over the patch, as (..., 3)."""
        axes = [np.linspace(0, n - 1, count) for n, count in zip(self.shape, counts, strict=True)]
        return (np.stack(np.meshgrid(*axes, indexing="ij"), -1) - self.centre) * self.spacing

    def slice_at(self, height_mm: float) -> int:
        """The slice that lies so far above the heart's centre, or the first."""
        return max(round(self.centre[0] + height_mm / self.spacing[0]), 0)


@dataclass(frozen=True)
class Scene:
    """A patch in Hounsfield units, with what is in it.

    Attributes:
        labels: `Label` values, or `IGNORED` where nobody knows.
        masks: The whole heart and other structures that may overlap, by name.
        blood: Gives the share of each voxel that blood fills.
        chambers: Gives labels 1-4 with their walls.
    """

    hu: Tensor
    labels: Tensor
    masks: dict[str, Tensor]
    blood: Callable[[], Tensor]
    chambers: Callable[[], Tensor]

    def stacked(self, names: Sequence[str]) -> Tensor:
        """These masks along a last axis. One that it lacks is empty."""
        empty = torch.zeros_like(self.masks[HEART.name])
        return torch.stack([self.masks.get(name, empty) for name in names], -1)

    def hide(self, where: slice | Tensor) -> "Scene":
        """Put these slices or voxels beyond the scan."""
        self.hu[where] = OUTSIDE_HU
        return self.unlabel(where)

    def unlabel(self, where: slice | Tensor) -> "Scene":
        self.labels[where] = IGNORED
        for mask in self.masks.values():
            mask[where] = False
        return self


@dataclass(frozen=True)
class Framing:
    """How the methods would show a scan to their networks. Lengths are an adult's millimetres."""

    search_voxel: float
    cubes: list[Viewport]
    fine_voxel: float
    pool_pixel: float
    slice_zoom: float  # The cascade's millimetre.
    slice_gap: float  # Between the scan's own slices.


@dataclass(frozen=True)
class Subject:
    """A scan to draw random patches from. Only what is `labelled` in it is to be learnt.

    `bounds` are its lowest and highest (z, y, x) from the heart's centre, if it has any.
    """

    framing: Framing
    draw: Callable[[Viewport, Random, torch.device], Scene]
    labelled: frozenset[str]
    bounds: np.ndarray | None = None

    def view(
        self, shape: tuple[int, ...], spacing: np.ndarray, offset: np.ndarray, rng: Random
    ) -> Viewport:
        """A patch at `offset` from the heart's centre, moved so that it is not mostly empty."""
        if self.bounds is not None:
            spare = np.ptp(self.bounds, 0) - spacing * shape
            play, middle = spare.clip(0) / 2 + _SLACK_MM * rng.random(3), self.bounds.mean(0)
            offset = offset.clip(middle - play, middle + play)
        return Viewport(shape, spacing, (np.array(shape) - 1) / 2 - offset / spacing)


Picker = Callable[[Random], Subject]


def warped_offsets(
    view: Viewport,
    rng: Random,
    device: torch.device,
    *,
    mirrored: float = 0.0,
    rolled: float = 0.0,
    strength: float = 1.0,
) -> Tensor:
    """Each voxel's offset from the heart's centre under a random deformation, as (3, ...).

    The offsets are in adult millimetres. `mirrored` is the chance of situs inversus, and `rolled`
    that of a patient who does not lie on the back.
    """
    offsets = view.knots(np.maximum(np.round(view.spacing * view.shape / 24), 2).astype(int) + 1)
    stretch = np.exp(rng.normal(0, 0.09 * strength, 3))
    if rng.random() < mirrored:
        stretch[2] *= -1
    turn = Rotation.from_rotvec(strength * rng.normal(0, (10, 7, 6)), degrees=True).as_matrix()
    if rolled and rng.random() < rolled:
        turn = turn @ Rotation.from_rotvec((rng.uniform(-90, 90), 0, 0), degrees=True).as_matrix()
    linear = turn @ (np.diag(stretch) + rng.normal(0, 0.04 * strength, (3, 3)))
    linear /= np.cbrt(abs(np.linalg.det(linear)))
    warp = rng.normal(0, rng.uniform(0.7, 3.2), offsets.shape)
    for _ in range(3):  # Shunts enlarge one chamber or vessel, and leave another small.
        outward = offsets - rng.normal((12, 12, -5), 25)
        nearness = np.exp(-np.square(outward).sum(-1, keepdims=True) / (2 * 30**2))
        warp += nearness * (rng.normal(0, 4, 3) - outward * rng.uniform(-0.25, 0.3))
    return between_knots(offsets @ linear.T + strength * warp, view, device)


def between_knots(offsets: np.ndarray, view: Viewport, device: torch.device) -> Tensor:
    """Each voxel's offset as (3, ...), from those at the view's `knots`."""
    field = send(np.moveaxis(offsets, -1, 0), device)[None].contiguous()
    return functional.interpolate(field, view.shape, mode="trilinear", align_corners=True)[0]
