"""What makes a clinic's scans hard: metal, fluid and diseased aortas.

`points` are (3, ...) positions in a tissue map, in millimetres.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from wholeheart.synthesis.tissue import IN_HEART, SPACING_MM, Tissue
from wholeheart.training.appearance import polar_from
from wholeheart.training.bodies import Chest, TissueMap
from wholeheart.training.tensors import (
    Random,
    log_uniform,
    look_up,
    noise_field,
    per_axis,
    sample,
    send,
)

_METAL_HU = 3071.0


def add_metal(hu: Tensor, points: Tensor, heart: TissueMap, pixel: float, rng: Random) -> Tensor:
    """A ring in a valve or a lead into the right ventricle, with its streaks."""
    at = heart.landmarks
    if rng.random() < 0.7:
        valves = [(at["mitral"], "LV"), (at["aortic"], "LV"), ((at["RA"] + at["RV"]) / 2, "RV")]
        middle, beyond = valves[rng.choice(3, p=[0.55, 0.3, 0.15])]
        along, across = _along_and_across(
            points, middle + rng.normal(0, 4, 3), at[beyond] + rng.normal(0, 10, 3)
        )
        distance = torch.hypot(along, across - rng.uniform(9, 16))
    else:
        path = np.array([at["SVC"] + (60, 0, 0), at["SVC"], at["RA"], at["RV"] + (-12, -8, 15)])
        distance = torch.full_like(hu, 99)
        for start, end in pairwise(path + rng.normal(0, 3, path.shape)):
            along, across = _along_and_across(points, start, end)
            past = along - along.clamp(0, float(np.linalg.norm(end - start)))
            distance = torch.minimum(distance, torch.hypot(past, across))
    metal = ((rng.uniform(0.8, 3.5) - distance) / pixel + 0.5).clamp(0, 1)
    strength = metal.amax((1, 2), keepdim=True) * log_uniform(rng, 15, 170)
    for side in (-1, 1):  # A ring crosses each slice twice.
        sources = (metal * (1000 + side * points[2])).flatten(1).argmax(1)
        hu = hu + strength * _streaks(sources, hu.shape, rng.uniform(8, 25) / pixel, rng)
    return hu.lerp(torch.full_like(hu, _METAL_HU), metal)


def _streaks(sources: Tensor, shape: tuple[int, ...], reach: float, rng: Random) -> Tensor:
    """Rays from a pixel of each slice, which change every few slices."""
    angle, distance = polar_from(sources, shape)
    runs = np.arange(shape[0]) // rng.choice([1, 2, 3, shape[0]])
    counts, phases = (
        send(own[:, runs, None, None], sources.device)
        for own in (2 * rng.integers(1, 16, (4, shape[0])), rng.uniform(0, 7, (4, shape[0])))
    )
    return (counts * angle + phases).sin().sum(0) * reach / (distance + reach)


def _along_and_across(points: Tensor, start: np.ndarray, end: np.ndarray) -> tuple[Tensor, Tensor]:
    offsets = points - per_axis(start, points)
    along = (offsets * per_axis((end - start) / np.linalg.norm(end - start), points)).sum(0)
    return along, (offsets.square().sum(0) - along.square()).clamp(min=0).sqrt()


def effusion(
    points: Tensor, hu: Tensor, tissue: Tensor, chest: Chest, mean_depth: float, rng: Random
) -> Tensor:
    """The share of each voxel that fluid fills: around the heart, and often deepest behind it."""
    index, heart = points / chest.heart.spacing, chest.heart
    outward, uneven = sample(chest.from_heart_mm.on(hu.device), index), rng.random()
    slope = (points[1] - heart.centre[1]) / 110 + 0.2 * noise_field(rng, hu, 20)
    depth = mean_depth * (1 + uneven * slope)
    # It thins out toward the vessels' roots, and before the descending aorta.
    top = (heart.high[0] + rng.uniform(0, 30) - points[0]).clamp(max=20) / 20
    back = (heart.high[1] + rng.uniform(-12, 15) - points[1]).clamp(max=10) / 10
    free = ((tissue == Tissue.NONE) | (tissue == Tissue.UNSURE)) & (hu < rng.uniform(0, 250))
    if rng.random() < 0.6:  # Or the wall gives way to it.
        free &= look_up(chest.wall_depth_mm.on(hu.device), index) < 3
    if rng.random() < 0.4:  # A lean heart has no fat under the fluid.
        free |= (tissue == IN_HEART) & (hu < 10)
    return ((depth * torch.minimum(top, back) - outward) / 2).clamp(0, 1) * free


def filled_lung(points: Tensor, chest: Chest, rng: Random) -> Tensor:
    """Where the air goes: on one side or both, and all through or behind a level of fluid."""
    side = (points[2] - chest.heart.midline) * rng.choice([-1, 0, 1])
    level = chest.heart.centre[1] + (rng.uniform(-20, 70) if rng.random() < 0.5 else -200)
    inside = look_up(chest.wall_depth_mm.on(points.device), points / chest.heart.spacing) < 6
    return ((points[1] - level) / 6).clamp(0, 1) * (side >= 0) * inside


def deform_aorta(points: Tensor, heart: TissueMap, rng: Random) -> Tensor:
    """Other `points`, from which the aorta shows dilated and winding."""
    for _ in range(rng.integers(3)):
        outward = points - per_axis(rng.choice(heart.aorta), points)
        nearness = torch.exp(outward.square().sum(0) / (-2 * rng.uniform(20, 32) ** 2))
        points = points - outward * nearness * rng.uniform(0.15, 0.5)
    y, x, runs = heart.descending
    heights = np.arange(len(runs)) * SPACING_MM

    def wave() -> np.ndarray:
        return np.sin(heights / rng.uniform(25, 70) + rng.uniform(0, 7))

    swell = runs * rng.uniform(0, 0.55) * (1 + 0.2 * wave())
    sway = runs * np.array([(6 + 6 * wave()) * rng.random(), (6 + 15 * wave()) * rng.random()])
    table = send([y + sway[0], x + sway[1], *sway, swell], points.device)
    middle, shift, swollen = table[
        :, (points[0] / SPACING_MM).long().clamp(0, len(runs) - 1)
    ].split(2)
    outward = points[1:] - middle
    nearness = torch.exp(outward.square().sum(0) / (-2 * 30**2))
    return torch.cat([points[:1], points[1:] - nearness * (shift + outward * swollen)])


def dissect(hu: Tensor, points: Tensor, heart: TissueMap, rng: Random) -> Tensor:
    """A flap that spirals along the aorta, and a false lumen that is darker or clotted."""
    is_aorta = np.arange(2 * IN_HEART) % IN_HEART == Tissue.Ao
    turn = points[0] * rng.normal(0, 0.015) + rng.uniform(0, 7)
    aside = torch.stack([0 * turn + rng.normal(0, 0.4), turn.sin(), turn.cos()])
    aorta, true_lumen, other = (
        sample(heart.tissue.on(hu.device), (points + aside * mm) / heart.spacing, is_aorta)
        for mm in (0, rng.uniform(5, 18), -rng.uniform(2, 8))
    )
    flap = 4 * true_lumen * (1 - true_lumen) * rng.uniform(0.3, 1)
    dark = torch.maximum((1 - true_lumen) * rng.uniform(-0.1, 1.25), flap)
    if rng.random() < 0.3:  # Clot lines the wall on the other side too.
        dark = torch.maximum(dark, 1 - other)
    if rng.random() < 0.55:  # The ascending aorta is spared.
        dark = dark * ((points[1] - heart.centre[1] - rng.uniform(5, 30)) / 8).clamp(0, 1)
    return hu - dark.clamp(max=1) * aorta * (hu - rng.uniform(30, 65)).clamp(min=0)
