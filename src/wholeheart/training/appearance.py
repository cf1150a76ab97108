"""What tissue looks like on CT: contrast, disease next to the heart, and the scanner."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from wholeheart.synthesis.tissue import (
    ALL_BLOOD,
    ATRIUM_BLOOD,
    IN_HEART,
    LUNG_SHARE,
    WALLS_AND_VALVES,
    Tissue,
)
from wholeheart.training.tensors import Random, from_table, log_uniform, noise_field, send

_LEFT_HEART = [Tissue.PV, Tissue.LA, Tissue.LV, Tissue.Ao]
_RIGHT_HEART = [Tissue.SVC, Tissue.RA, Tissue.RV, Tissue.PA]
_OPEN_TO = [
    *pairwise(_LEFT_HEART),
    *pairwise(_RIGHT_HEART),
    (Tissue.IVC, Tissue.RA),
    (Tissue.LA, Tissue.RA),
    (Tissue.LV, Tissue.RV),
]
_THORAX_HU = {
    Tissue.THYMUS: (30, 75),
    Tissue.AIR: (-1000, -940),
    Tissue.MUSCLE: (35, 80),
    Tissue.BONE: (280, 1000),
    Tissue.LIVER: (35, 70),
    Tissue.GUT: (20, 55),
    Tissue.CHYME: (-60, 40),
}


def draw_enhancement(rng: Random, *, child: bool) -> np.ndarray:
    """Hounsfield units that contrast adds to each tissue."""
    left = rng.triangular(130, 370, 850) if child else log_uniform(rng, 40, 500)
    # Even filling matters most: it leaves no step at a valve to go by.
    right = left * (1 if rng.random() < 0.35 else log_uniform(rng, 0.4, 1.7))
    added = np.zeros(IN_HEART, np.float32)
    added[_LEFT_HEART], added[_RIGHT_HEART] = left, right
    if child and rng.random() < 0.3:  # Shunts mix the arteries' blood.
        added[[Tissue.Ao, Tissue.PA]] = left + (right - left) * rng.random(2)
    added *= rng.normal(1, rng.uniform(0, 0.11), IN_HEART)
    if rng.random() < 0.55:
        added[Tissue.SVC] *= log_uniform(rng, 0.4, 4)
        added[Tissue.RA] *= rng.uniform(0.7, 1.35)
    added[Tissue.IVC] = right * rng.uniform(0.05, 1.1 if child else 0.6)
    added[Tissue.VEIN_IN_LIVER] = added[Tissue.IVC] * rng.uniform(0.2, 1)
    added[Tissue.Myo] = min(left, 500) * rng.uniform(0.08, 0.32)
    added[Tissue.GROOVE] = added[Tissue.Myo] * rng.uniform(0.3, 1.05)
    gain = max(min(added[Tissue.LV], added[Tissue.RV]) - added[Tissue.Myo], 0)
    added[Tissue.TRABECULAE] = added[Tissue.Myo] + gain * rng.uniform(0.05, 0.45)
    added[Tissue.CORONARY] = 0.6 * left
    added[Tissue.THIN_WALL] = min(left, right) * rng.uniform(0.1, 0.65)
    for leaflets, ventricle in ((Tissue.LEFT_VALVE, Tissue.LV), (Tissue.RIGHT_VALVE, Tissue.RV)):
        added[leaflets] = added[ventricle] * rng.uniform(0.55, 1)
    organs = [Tissue.LIVER, Tissue.GUT, Tissue.THYMUS]
    added[organs] = added[Tissue.Myo] * rng.uniform(0, 1, 3)
    if child and rng.random() < 0.35:  # A stomach's wall can be nearly as bright as an atrium.
        added[Tissue.GUT] = left * rng.uniform(0.2, 0.6)
    added[Tissue.SMALL_VESSEL] = left * rng.uniform(0.15, 0.7)
    added[Tissue.CORONARY_SINUS] = rng.uniform(added[Tissue.Myo] + 0.1 * left, max(left, right))
    added[Tissue.ATRIAL_SEPTUM] = added[list(ATRIUM_BLOOD)].mean() * rng.uniform(0.2, 0.75)
    artery, vein = added[[Tissue.PA, Tissue.PV]]
    for tissue, share in LUNG_SHARE.items():
        blood = {Tissue.PA_RIM: artery, Tissue.PV_RIM: vein}.get(tissue, (artery + vein) / 2)
        added[tissue] = (1 - share) * blood
    return added


def draw_plain_tissues(rng: Random, *, child: bool) -> np.ndarray:
    """Each tissue's Hounsfield units without contrast."""
    hu = np.zeros(IN_HEART, np.float32)
    hu[[*ALL_BLOOD, *WALLS_AND_VALVES, Tissue.VEIN_IN_LIVER, Tissue.SMALL_VESSEL]] = rng.uniform(
        30, 50
    )
    hu[[Tissue.Myo, Tissue.THIN_WALL, Tissue.CORONARY, Tissue.ATRIAL_SEPTUM]] = rng.uniform(33, 48)
    fat = rng.uniform(-40, 80) if child else rng.uniform(-105, -25)
    hu[Tissue.FAT] = fat if child or rng.random() > 0.08 else 15  # An effusion.
    hu[Tissue.GROOVE] = min(fat + rng.uniform(-30, 30), 45)
    hu[Tissue.MEDIASTINUM] = fat - rng.uniform(0, 20)
    hu[Tissue.PERICARDIUM] = fat + max(25 - fat, 0) * rng.uniform(0.25, 1)
    for tissue, limits in _THORAX_HU.items():
        hu[tissue] = rng.uniform(*limits)
    hu[Tissue.CORONARY_SINUS], lung = hu[Tissue.RA], rng.uniform(-850, -400 if child else -650)
    for tissue, share in LUNG_SHARE.items():
        hu[tissue] = share * lung + (1 - share) * hu[Tissue.PA]
    hu[Tissue.BODY_FAT] = rng.uniform(-110, 10 if child else -80)
    hu[Tissue.MARROW] = hu[Tissue.BONE] * rng.uniform(0.25, 1 if child else 0.5)
    return hu


def mix_unevenly(
    hu: Tensor, tissue: Tensor, moved: Tensor, added: np.ndarray, rng: Random
) -> Tensor:
    """Jets through valves and defects, swirls where contrast meets plain blood, and a slow drift.

    `moved` is the tissue a little way off, from which a jet may come.
    """
    jets = np.zeros((IN_HEART, IN_HEART), np.float32)
    for first, second in _OPEN_TO:
        jets[first, second] = (added[second] - added[first]) * rng.random()
        jets[second, first] = (added[first] - added[second]) * rng.random()
    swirl = np.zeros_like(added)
    swirl[[Tissue.SVC, Tissue.IVC, Tissue.RA, Tissue.RV]] = (
        rng.random() * np.array([4, 3, 3, 1]) / 10
    )
    swirls = noise_field(rng, hu, rng.uniform(2.5, 9)).clamp(-1.7, 2)
    change = from_table(swirl, tissue) * swirls
    if rng.random() < 0.5:  # Ragged streams of plain blood, and of contrast as it was injected.
        streams = noise_field(rng, hu, rng.uniform(7, 22)).add_(swirls, alpha=rng.uniform(0.1, 0.6))
        plain, dense = (
            ((sign * streams - rng.uniform(0.4, 1.6)) * rng.uniform(1, 5)).clamp(0, 1)
            for sign in (-1, 1)
        )
        unmixed = np.zeros_like(added)
        unmixed[[Tissue.SVC, Tissue.IVC, Tissue.RA]] = rng.uniform(0.5, 1, 3)
        change.addcmul_(from_table(unmixed, tissue), dense * rng.uniform(0, 1.5) - plain)
    change.add_(noise_field(rng, hu, 25), alpha=0.07).clamp_(min=-1)
    hu = hu + from_table(jets.ravel(), tissue.int() * IN_HEART + moved)
    return hu.addcmul_(from_table(added, tissue), change)


def texture_lungs(
    hu: Tensor, lung: Tensor, lung_hu: float, pixel: float, rng: Random, *, child: bool
) -> Tensor:
    """Mottle, uneven air, and patches and plates of collapse, in each voxel's share of `lung`."""
    specks = (noise_field(rng, hu, rng.uniform(2, 4) / pixel) - rng.uniform(0.7, 1.8)).clamp(min=0)
    patches = noise_field(rng, hu, rng.uniform(15, 60) / pixel)
    behind = torch.linspace(-1.2, 1.2, hu.shape[1], device=hu.device)[:, None]
    # A child's small vessels are drawn.
    change = specks * (rng.uniform(0, 220) if child else rng.uniform(100, 500))
    change += patches * rng.uniform(0, 60) + behind * rng.uniform(0, 90)
    if rng.random() < (0.45 if child else 0.25):
        solid = (patches + behind - rng.uniform(0.6, 2.2)) * rng.uniform(1, 6)
        if rng.random() < 0.4:
            plates = 1.3 - noise_field(rng, hu, 70 / pixel).abs() * rng.uniform(12, 30)
            solid = solid.maximum(plates.minimum(patches))
        airless = rng.uniform(20, 150 if child else 60) - lung_hu
        change += solid.clamp(0, 1) * (airless - change)
    return hu.addcmul(lung, change)


def vary_soft_tissue(hu: Tensor, pixel: float, rng: Random) -> Tensor:
    """Shading and mottle, so that the real chests cannot be learnt by their values."""
    shading = noise_field(rng, hu, rng.uniform(30, 90) / pixel) * rng.uniform(0, 16)
    return shading.add_(noise_field(rng, hu, 6 / pixel), alpha=rng.uniform(0, 9)).add_(hu)


def fill_air(hu: Tensor, share: Tensor, density: float, *, keep_fat: bool) -> Tensor:
    """Give lung the `density` of tissue where `share` is 1, with no seam at its old edge."""
    edge = -100 if keep_fat else 25
    return hu + share * ((edge - hu) / (edge + 850)).clamp(0, 1.2) * (density + 850)


def remove_fat(hu: Tensor, amount: float) -> Tensor:
    """Infants have almost none."""
    return hu + amount * torch.minimum((hu + 400) / 300, (40 - hu) / 140).clamp(min=0)


def add_streaks(hu: Tensor, tissue: Tensor, rng: Random) -> Tensor:
    """Rays in each slice from dense contrast in the superior caval vein."""
    source, area = torch.where(tissue == Tissue.SVC, hu, 0).argmax(), hu[0].numel()
    z = torch.arange(len(hu), device=hu.device) - source // area
    strength = rng.uniform(20, 110) * torch.exp(-((z / rng.uniform(4, 20)) ** 2))
    angle, distance = polar_from(source[None] % area, hu.shape)
    waves = (torch.sin(2 * int(n) * angle + rng.uniform(0, 7)) for n in rng.integers(1, 9, 4))
    return hu + strength[:, None, None] * (sum(waves) * 4 / (distance + 4))


def polar_from(pixels: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """A slice of angles and one of distances for each of `pixels`, which count along the rows."""
    y = torch.arange(shape[1], device=pixels.device)[:, None] - pixels[:, None, None] // shape[2]
    x = torch.arange(shape[2], device=pixels.device) - pixels[:, None, None] % shape[2]
    return torch.atan2(y, x.float()), torch.hypot(y.float(), x.float())


def ossify(hu: Tensor, in_wall: Tensor, spacing: float, rng: Random) -> Tensor:
    """An infant's bones: solid, evenly bright, and partly separate islands."""
    islands = (noise_field(rng, hu, rng.uniform(10, 25) / spacing) - rng.uniform(1.4, 2.4)) * 5
    bone = torch.maximum((hu - 90) / 70, islands * (hu > -300)).clamp(0, 1) * in_wall
    return hu.lerp(torch.full_like(hu, rng.uniform(250, 900)), bone * rng.uniform(0.5, 1))


def add_calcium(hu: Tensor, tissue: Tensor, spacing: float, rng: Random) -> Tensor:
    """Plaque in the aorta's wall, and specks in the fat around the heart."""
    aorta = tissue % IN_HEART == Tissue.Ao
    wall = (aorta ^ aorta.roll(1, 1)) | (aorta ^ aorta.roll(1, 2))
    field = noise_field(rng, hu, 7 / spacing) - rng.uniform(0.5, 1.8)
    plaque = wall * field.clamp(0, 1) + (tissue == IN_HEART) * (field - 1).clamp(0, 1)
    return hu + plaque * rng.uniform(300, 1000)


def scan(hu: Tensor, spacing: np.ndarray, rng: Random, *, thin: bool = False) -> Tensor:
    """Add a scanner's noise, blur and slice thickness. `spacing` is in adult millimetres."""
    pixel = float(spacing.min())
    noise = noise_field(rng, hu, rng.uniform(0.7, 2.2) / pixel)
    strength = 70 / max(pixel, 1.4) * rng.random() ** 2
    hu = hu * rng.uniform(0.9, 1.1) + rng.normal(0, 9) + noise * strength
    for _ in range(rng.choice(3, p=[0.45, 0.4, 0.15])):
        weight = rng.uniform(-0.08, 0.25)  # Some kernels sharpen.
        for axis in np.flatnonzero(spacing < 1.5 * pixel).tolist():
            inner = hu.shape[axis] - 2
            around = hu.narrow(axis, 0, inner) + hu.narrow(axis, 2, inner)
            hu.narrow(axis, 1, inner).lerp_(around / 2, 2 * weight)
    thickness = rng.choice([1, 1, 1, 1, 1, 3] if thin else [1, 1, 3, 3, 3, 4, 5.5]) / spacing[0]
    if thickness > 1:
        hu = (_thick_slices(len(hu), thickness, rng, hu.device) @ hu.flatten(1)).view(hu.shape)
    return hu.clamp(min=-1024)


def _thick_slices(count: int, thickness: float, rng: Random, device: torch.device) -> Tensor:
    """The matrix that averages slices into thicker ones, and interpolates back."""
    apart = abs(
        np.arange(-rng.random() * thickness, count + thickness, thickness)[:, None]
        - np.arange(count)
    )
    average = ((thickness + 1) / 2 - apart).clip(1e-9, 1)
    back = (1 - apart.T / thickness).clip(0)
    return send(back @ (average / average.sum(1, keepdims=True)), device)
