"""What tissue looks like on CT: contrast, disease next to the heart, and the scanner."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wholeheart.inference.framing import OUTSIDE_HU
from wholeheart.structures import BLOOD, Label
from wholeheart.synthesis.tissue import IN_HEART, Tissue
from wholeheart.training.tensors import Random, noise_field

_LEFT_HEART = [Label.PV, Label.LA, Label.LV, Label.Ao]
_RIGHT_HEART = [Label.SVC, Label.RA, Label.RV, Label.PA]


def draw_enhancement(rng: Random, *, child: bool) -> np.ndarray:
    """Hounsfield units that contrast adds to each tissue."""
    left = rng.uniform(180, 750) if child else np.exp(rng.uniform(np.log(40), np.log(500)))
    # Even filling matters most: it leaves no step at a valve to go by.
    even = rng.random() < 0.4
    right = left * (1 if even else rng.uniform(0.35, 1.6))
    added = np.zeros(IN_HEART, np.float32)
    added[_LEFT_HEART], added[_RIGHT_HEART] = left, right
    if rng.random() < 0.5:
        added *= rng.normal(1, 0.09, IN_HEART)
    if rng.random() < 0.5:
        added[Label.SVC] *= rng.uniform(0.4, 3)
        added[Label.RA] *= rng.uniform(0.7, 1.35)
    added[Label.IVC] = right * rng.uniform(0.05, 1.1 if child else 0.6)
    added[Label.Myo] = min(left, 500) * rng.uniform(0.08, 0.3)
    added[Tissue.CORONARY] = 0.6 * left
    added[Tissue.THIN_WALL] = min(left, right) * rng.uniform(0.1, 0.5)
    return added


def draw_plain_tissues(rng: Random, *, child: bool) -> np.ndarray:
    """Each tissue's Hounsfield units without contrast."""
    hu = np.zeros(IN_HEART, np.float32)
    hu[list(BLOOD)] = rng.uniform(30, 50)
    hu[[Label.Myo, Tissue.THIN_WALL, Tissue.CORONARY]] = rng.uniform(33, 48)
    fat = rng.uniform(-40, 60) if child else rng.uniform(-105, -25)
    hu[Tissue.FAT] = fat if child or rng.random() > 0.08 else 15  # An effusion.
    hu[Tissue.MEDIASTINUM] = fat - rng.uniform(0, 20)
    hu[Tissue.PERICARDIUM] = rng.uniform(fat, max(fat, 20))
    hu[Tissue.THYMUS] = rng.uniform(35, 100)
    return hu


def mix_unevenly(hu: Tensor, tissue: Tensor, added: np.ndarray, rng: Random) -> Tensor:
    """Swirls where contrast meets plain blood, and a slow drift everywhere else."""
    swirl = np.zeros_like(added)
    swirl[[Label.SVC, Label.IVC, Label.RA, Label.RV]] = rng.random() * np.array([4, 3, 3, 1]) / 10
    drift, swirl_hu = (hu.new_tensor(table)[tissue] for table in (0.06 * added, swirl * added))
    swirls = noise_field(rng, hu, rng.uniform(3, 9)).clamp(-2, 2)
    return hu + drift * noise_field(rng, hu, 25) + swirl_hu * swirls


def fill_air(hu: Tensor, share: Tensor, density: float, *, keep_fat: bool) -> Tensor:
    """Give lung the `density` of tissue where `share` is 1, with no seam at its old edge."""
    edge = -100 if keep_fat else 25
    return hu + share * ((edge - hu) / (edge + 850)).clamp(0, 1.2) * (density + 850)


def remove_fat(hu: Tensor, amount: float) -> Tensor:
    """Infants have almost none."""
    return hu + amount * torch.minimum((hu + 400) / 300, (40 - hu) / 140).clamp(min=0)


def add_streaks(hu: Tensor, tissue: Tensor, rng: Random) -> Tensor:
    """Rays in each slice from dense contrast in the superior caval vein."""
    vein = (tissue == Label.SVC).nonzero()
    if not len(vein):
        return hu
    z, y, x = (
        torch.arange(length, device=hu.device) - centre
        for length, centre in zip(hu.shape, vein[rng.integers(len(vein))], strict=True)
    )
    angle, distance = torch.atan2(y[:, None], x.float()), torch.hypot(y[:, None].float(), x.float())
    rays = sum(torch.sin(2 * int(n) * angle + rng.uniform(0, 7)) for n in rng.integers(1, 9, 4))
    strength = rng.uniform(20, 110) * torch.exp(-((z / rng.uniform(4, 20)) ** 2))
    return hu + strength[:, None, None] * (rays * 4 / (distance + 4))


def ossify(hu: Tensor, in_wall: Tensor, spacing: float, rng: Random) -> Tensor:
    """An infant's bones: solid, evenly bright, and partly separate islands."""
    islands = (noise_field(rng, hu, rng.uniform(10, 25) / spacing) - rng.uniform(1.4, 2.4)) * 5
    bone = torch.maximum((hu - 90) / 70, islands * (hu > -300)).clamp(0, 1) * in_wall
    return hu.lerp(torch.full_like(hu, rng.uniform(250, 900)), bone * rng.uniform(0.5, 1))


def add_calcium(hu: Tensor, tissue: Tensor, spacing: float, rng: Random) -> Tensor:
    """Plaque in the aorta's wall, and specks in the fat around the heart."""
    aorta = tissue % IN_HEART == Label.Ao
    wall = (aorta ^ aorta.roll(1, 1)) | (aorta ^ aorta.roll(1, 2))
    field = noise_field(rng, hu, 7 / spacing) - rng.uniform(0.5, 1.8)
    plaque = wall * field.clamp(0, 1) + (tissue == IN_HEART) * (field - 1).clamp(0, 1)
    return hu + plaque * rng.uniform(300, 1000)


def scan(hu: Tensor, spacing: np.ndarray, rng: Random) -> Tensor:
    """Add a scanner's noise, blur and slice thickness. `spacing` is in adult millimetres."""
    pixel = float(spacing.min())
    noise = noise_field(rng, hu, rng.uniform(0.7, 2) / pixel) if pixel < 1.2 else None
    if noise is None:
        generator = torch.Generator(hu.device).manual_seed(int(rng.integers(1 << 62)))
        noise = torch.randn(hu.shape, generator=generator, device=hu.device)
    strength = 70 / max(pixel, 1.4) * rng.random() ** 2
    hu = hu * rng.uniform(0.9, 1.1) + rng.normal(0, 9) + noise * strength
    if rng.random() < 0.4:
        weight = rng.uniform(0.03, 0.22)
        for axis in np.flatnonzero(spacing < 1.5 * pixel).tolist():
            inner = hu.shape[axis] - 2
            around = hu.narrow(axis, 0, inner) + hu.narrow(axis, 2, inner)
            hu.narrow(axis, 1, inner).lerp_(around / 2, 2 * weight)
    thickness = rng.choice([1, 1, 1, 3, 3, 4, 5.5]) / spacing[0]
    if thickness > 1:
        columns = hu.flatten(1).T[None]
        slices = functional.adaptive_avg_pool1d(columns, round(len(hu) / thickness))
        columns = functional.interpolate(slices, len(hu), mode="linear")
        hu = columns[0].T.reshape(hu.shape)
    return hu.clamp(min=-1024)


def limit_view(hu: Tensor, centre: np.ndarray, spacing: np.ndarray, rng: Random) -> None:
    """End the scan early on some sides: close to the heart, and now and then inside it."""
    tight = rng.random() < 0.25
    for axis, side in np.ndindex(3, 2):
        if rng.random() < (0.7 if tight else 0.12 * (axis == 0)):
            reach = rng.uniform(15, 110) if axis == 0 else rng.uniform(62, 110)
            edge = max(round(centre[axis] + (2 * side - 1) * reach / spacing[axis]), 0)
            hu.movedim(axis, 0)[slice(edge, None) if side else slice(edge)] = OUTSIDE_HU
