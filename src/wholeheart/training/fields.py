"""Fields of view that end near the heart, or inside it. Lengths are an adult's millimetres."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from wholeheart.core.intensity import AIR_HU, OUTSIDE_HU
from wholeheart.training.subjects import Viewport
from wholeheart.training.tensors import Random, send

_CUBE = np.random.default_rng(0).uniform(-1, 1, (600, 3))
_HEART = _CUBE[np.linalg.norm(_CUBE, axis=1) < 1] * (48, 50, 60)  # Points all through one.
_LEAST_SEEN = 0.25


@dataclass(frozen=True)
class Field:
    """From the heart's centre: a box, and the middle and radius of a circle in each slice.

    The corners beyond the circle reach the networks both as air and marked as beyond the scan.
    """

    low: np.ndarray
    high: np.ndarray
    middle: np.ndarray
    radius: float
    padding: float

    @classmethod
    def draw(cls, rng: Random, tight_share: float = 0.2) -> "Field":
        ends = rng.random((2, 3)) < (0.7 if rng.random() < tight_share else (0.15, 0, 0))
        reach = rng.uniform(62, 135, (2, 3)) + ((0, 0, 0), (20, 20, 0))
        if rng.random() < 0.5:
            reach[rng.integers(2), 0] = rng.uniform(-12, 62)
        low, high = np.where(ends, reach, np.inf) * ((-1,), (1,))
        # Such a circle is often centred on the spine.
        middle = np.array([rng.uniform(-20, 90), rng.normal(-8, 22)])
        radius = rng.uniform(70, 145) if rng.random() < 0.16 else np.inf
        field = cls(low, high, middle, radius, rng.choice([AIR_HU, OUTSIDE_HU]))
        return field if field._shows(_HEART).mean() > _LEAST_SEEN else cls.draw(rng, tight_share)

    def framed(self, view: Viewport) -> Viewport:
        """A method centres and scales its view by the part of the heart that it sees."""
        seen = _HEART[self._shows(_HEART)]
        spacing = view.spacing * np.cbrt(len(seen) / len(_HEART))
        shift = seen.mean(0) - _HEART.mean(0)
        return replace(view, spacing=spacing, centre=view.centre - shift / spacing)

    def cut(self, hu: Tensor, view: Viewport) -> Tensor:
        """Pad `hu` in place, and give the mask of the padding."""
        places = zip(np.ix_(*map(np.arange, view.shape)), view.centre, view.spacing, strict=True)
        axes = [(index - centre) * step for index, centre, step in places]
        z, y, x = (
            send((axis < low) | (axis > high), hu.device) > 0
            for axis, low, high in zip(axes, self.low, self.high, strict=True)
        )
        beyond = padded = z | y | x
        if self.radius < np.inf:
            y, x = (send(axes[1 + n] - self.middle[n], hu.device) for n in range(2))
            padded = beyond | (torch.hypot(y, x) > self.radius)
            hu.masked_fill_(padded, self.padding)
        hu.masked_fill_(beyond, OUTSIDE_HU)
        return padded

    def _shows(self, points: np.ndarray) -> np.ndarray:
        in_circle = np.linalg.norm(points[:, 1:] - self.middle, axis=1) < self.radius
        return in_circle & ((points > self.low) & (points < self.high)).all(1)


WHOLE = Field(np.full(3, -np.inf), np.full(3, np.inf), np.zeros(2), np.inf, OUTSIDE_HU)
