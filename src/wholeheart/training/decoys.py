"""Scans with no heart, which the training chests cannot supply."""

import numpy as np
import torch
from torch import Tensor

from wholeheart.core.structures import HEART
from wholeheart.training import appearance
from wholeheart.training.fields import Field
from wholeheart.training.subjects import Scene, Viewport
from wholeheart.training.tensors import Random, noise_field, send


def draw_decoy(
    shape: tuple[int, ...], spacing: np.ndarray, rng: Random, device: torch.device
) -> Scene:
    """A head, or a trunk or limb of fat and organs with bone and pockets of gas."""
    index = np.moveaxis(np.indices(shape), 0, -1)
    position = (index - np.array(shape) / 2) * spacing + rng.normal(0, 20, 3)
    head = rng.random() < 0.6
    radii = rng.uniform(70, 145, 3) * (1 if head else rng.uniform(1, 6), 1, 1)
    reach = send(np.linalg.norm(position / radii, axis=-1), device)
    unit = 5 / float(spacing.min())
    reach += 0.03 * noise_field(rng, reach, 12 * unit)

    def patches(size: float, level: float) -> Tensor:
        return ((noise_field(rng, reach, size * unit) - level) * 3).clamp(0, 1)

    hu = torch.full_like(reach, rng.uniform(20, 120)).lerp(reach * 0 - 100, patches(8, 0.2))
    hu += patches(rng.uniform(3, 10), 1.2) * rng.uniform(100, 900)
    hu = hu.lerp(reach * 0 - 1000, patches(rng.uniform(3, 9), rng.uniform(0.8, 2.5)))
    if head:
        vault = send(position[..., 0], device) > -rng.uniform(0, 60)
        brain = rng.uniform(22, 45) + 7 * noise_field(rng, reach, 4 * unit)
        skull = (reach > rng.uniform(0.8, 0.88)) & (reach < 0.94)
        hu = torch.where(vault, torch.where(skull, rng.uniform(400, 1400), brain), hu)
    hu = hu.lerp(reach * 0 - 1000, ((reach - 1) * 20 + 0.5).clamp(0, 1))
    hu = appearance.scan(hu, spacing, rng)
    Field.draw(rng).cut(hu, Viewport(shape, spacing, np.array(shape) / 2))
    empty = torch.zeros_like(hu, dtype=torch.long)
    return Scene(hu, empty, {HEART.name: empty > 0}, empty.float, empty.clone)
