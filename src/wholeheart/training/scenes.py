"""Random labelled scans: a real chest, with its own heart or one drawn on MRI."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from wholeheart.inference.framing import OUTSIDE_HU, heart_scale
from wholeheart.structures import Label
from wholeheart.synthesis.tissue import IN_HEART, Tissue
from wholeheart.training import appearance
from wholeheart.training.library import Chest, Heart, Library
from wholeheart.training.source import EVERYTHING, Mix, View
from wholeheart.training.tensors import Random, noise_field


@dataclass(frozen=True)
class Scene:
    """A patch in Hounsfield units, its tissue map, and where in `heart` each voxel lies."""

    hu: Tensor
    tissue: Tensor
    heart: Heart
    points: Tensor

    def share_of(self, tissues: tuple[int, ...]) -> Tensor:
        """How much of each voxel these tissues fill."""
        table = np.isin(np.arange(IN_HEART), tissues).astype(np.float32)
        return _paint(table[:, None], self.heart, self.points)[0]

    def chambers(self) -> Tensor:
        """Labels 1-4 with their walls."""
        return _look_up(self.heart.chambers, self.heart, self.points).long()


def draw_scene(
    library: Library, view: View, rng: Random, device: torch.device, mix: Mix = EVERYTHING
) -> Scene:
    """One random patch."""
    kind = rng.choice(["real", "adult", "child"], p=[mix.real, mix.adult, mix.child])
    child = kind == "child"
    chest = library.chests[rng.integers(len(library.chests))]
    hearts = {"real": [chest.heart], "adult": library.adult_hearts, "child": library.child_hearts}
    heart = hearts[kind][rng.integers(len(hearts[kind]))]

    points = _warped_points(heart, view, rng, device)
    tissue = _look_up(heart.tissue, heart, points).long()
    in_chest = points if kind == "real" else _fit_chest(points, heart, chest, rng)
    background = chest.hu if kind == "real" else chest.emptied
    hu = _sample(background, chest.heart, in_chest)[0]
    height = in_chest[..., 0] / chest.heart.spacing
    beyond = (height < -0.5) | (height > len(background) - 0.5)

    if rng.random() < (0.65 if child else 0.12):
        hu = torch.where(tissue == 0, _thin_wall(hu, in_chest, chest, rng), hu)
    if mix.bright and rng.random() < 0.7:
        in_wall = _look_up(chest.wall_depth_mm, chest.heart, in_chest) > 4
        hu = appearance.ossify(hu, in_wall & (tissue == 0), float(view.spacing.min()), rng)
    paint = child or (
        rng.random() < mix.adult_contrast and not (kind == "real" and chest.has_contrast)
    )
    added = appearance.draw_enhancement(rng, child=child or mix.bright) * paint
    if kind == "real":
        hu = _vary_chest(hu, in_chest, chest.heart, view, rng, child=False)
        if paint:
            hu = hu + _paint(added[:, None], heart, points)[0]
    else:
        chest_wall = _chest_wall(hu, tissue, points, heart)
        # Children's bones are less dense, and as bright as contrast.
        hu = hu + (hu - 100).clamp(min=0) * rng.uniform(-0.5, 0.3)
        hu = _vary_chest(hu, in_chest, chest.heart, view, rng, child=child)
        values = appearance.draw_plain_tissues(rng, child=child) + added
        hu = torch.where(chest_wall, hu, _paint_over(hu, values, heart, points, rng))
        tissue = tissue * ~chest_wall
    if paint:
        plain = tissue % IN_HEART
        hu = appearance.mix_unevenly(hu, plain, added, rng)
        if rng.random() < 0.3:
            hu = appearance.add_streaks(hu, plain, rng)

    if not child and rng.random() < 0.3:
        hu = appearance.add_calcium(hu, tissue, float(view.spacing.min()), rng)
    hu = appearance.scan(hu, view.spacing, rng)
    hu[beyond] = OUTSIDE_HU
    if mix.cut_off:
        appearance.limit_view(hu, view.centre, view.spacing, rng)
    return Scene(hu, torch.where(hu == OUTSIDE_HU, Tissue.UNSURE, tissue), heart, points)


def _warped_points(heart: Heart, view: View, rng: Random, device: torch.device) -> Tensor:
    """Where each voxel of the patch lies in the heart's tissue map, in millimetres."""
    knots = np.maximum(np.round(view.spacing * view.shape / 32), 2).astype(int) + 1
    axes = [np.linspace(0, n - 1, count) for n, count in zip(view.shape, knots, strict=True)]
    offsets = (np.stack(np.meshgrid(*axes, indexing="ij"), -1) - view.centre) * view.spacing
    stretch = np.exp(rng.normal(0, 0.09, 3))
    if rng.random() < 0.03:
        stretch[2] *= -1  # Situs inversus.
    turn = Rotation.from_rotvec(rng.normal(0, (10, 7, 6)), degrees=True).as_matrix()
    linear = turn @ (np.diag(stretch) + rng.normal(0, 0.04, (3, 3)))
    linear *= heart_scale(heart.volume_ml) / np.cbrt(abs(np.linalg.det(linear)))
    warp = rng.normal(0, rng.uniform(1, 4.5), offsets.shape)
    # Shunts enlarge one chamber or vessel, and leave another small.
    outward = offsets - rng.normal((12, 12, -5), 22)
    nearness = np.exp(-np.square(outward).sum(-1, keepdims=True) / (2 * 32**2))
    warp -= outward * nearness * rng.uniform(-0.3, 0.42)
    field = torch.tensor(offsets @ linear.T + warp + heart.centre, dtype=torch.float32)
    field = field.to(device).permute(3, 0, 1, 2)[None].contiguous()
    dense = functional.interpolate(field, view.shape, mode="trilinear", align_corners=True)
    return dense[0].permute(1, 2, 3, 0)


def _fit_chest(points: Tensor, heart: Heart, chest: Chest, rng: Random) -> Tensor:
    """Stretch the chest so that the new heart takes the place of its own."""
    own = chest.heart
    scale = (own.high - own.low) / (heart.high - heart.low) * np.exp(rng.normal(0, 0.04, 3))
    scale[2] = np.sqrt(scale[0] * scale[1]) * rng.uniform(0.9, 1.3)
    if heart.centre[2] < heart.midline - 3 and rng.random() < 0.5:
        scale[2] *= -1
    source = np.array([heart.low[0], heart.high[1], heart.midline])
    target = np.array([own.low[0], own.high[1], own.midline]) + rng.normal((-2, 0, 0), (5, 2, 5))
    fitted = points * points.new_tensor(scale) + points.new_tensor(target - source * scale)
    # Squeeze what lies in front of the heart: a child's heart presses on a thin breastbone.
    fitted[..., 1] -= (own.low[1] + 4 - fitted[..., 1]).clamp(min=0) * rng.uniform(0, 1.3)
    return fitted


def _thin_wall(hu: Tensor, points: Tensor, chest: Chest, rng: Random) -> Tensor:
    """Pare fat and muscle off the front and sides of the chest."""
    behind = (points[..., 1] - chest.heart.high[1] + 30).clamp(min=0)
    excess = _look_up(chest.wall_depth_mm, chest.heart, points) - rng.uniform(16, 32) - behind
    return hu.lerp(torch.full_like(hu, -1000), (excess / 3).clamp(0, 1))


def _paint_over(
    hu: Tensor, values: np.ndarray, heart: Heart, points: Tensor, rng: Random
) -> Tensor:
    covers = (np.arange(IN_HEART) > 0).astype(np.float32)
    painted, cover = _paint(np.stack([values * covers, covers], 1), heart, points)
    return painted + hu * (1 - cover) + cover * noise_field(rng, hu, 3) * rng.uniform(0, 9)


def _chest_wall(hu: Tensor, tissue: Tensor, points: Tensor, heart: Heart) -> Tensor:
    """Where the chest must show through: lung vessels end at its wall, and fat at its bones."""
    far = ((points[..., 2] - heart.midline).abs() > 90) | (points[..., 1] > heart.high[1] + 18)
    solid = torch.where(far, hu > -200, hu > 170)
    yields = (tissue == 0) | (tissue == Label.PA) | ((tissue >= Label.PV) & (tissue < IN_HEART))
    return solid & yields


def _look_up(array: np.ndarray, heart: Heart, points: Tensor) -> Tensor:
    z, y, x = (
        (points[..., axis] / heart.spacing + 0.5).long().clamp(0, length - 1)
        for axis, length in enumerate(heart.tissue.shape)
    )
    return torch.as_tensor(array, device=points.device)[z, y, x]


def _sample(array: np.ndarray, frame: Heart, points: Tensor) -> Tensor:
    """Channels of `array`, which lies on the grid of `frame`, at `points`."""
    values = torch.as_tensor(array, device=points.device).float()
    size = points.new_tensor(frame.tissue.shape)
    where = (points * (2 / frame.spacing / (size - 1)) - 1).flip(-1)[None]
    values = values.reshape(1, -1, *frame.tissue.shape)
    return functional.grid_sample(values, where, padding_mode="border", align_corners=True)[0]


def _paint(table: np.ndarray, heart: Heart, points: Tensor) -> Tensor:
    """Look tissues up before interpolating, so that edges get true partial volumes."""
    painted = np.tile(table, (2, 1)).take(heart.tissue, axis=0, mode="clip")
    return _sample(np.moveaxis(painted, -1, 0), heart, points)


def _vary_chest(
    hu: Tensor, points: Tensor, own: Heart, view: View, rng: Random, *, child: bool
) -> Tensor:
    """The chests are of adults holding their breath; patients are smaller, sicker, and breathe."""

    pixel = float(view.spacing.min())

    def lump(centre: np.ndarray, radii: np.ndarray) -> Tensor:
        scaled = (points - points.new_tensor(centre)) / points.new_tensor(radii)
        reach = (scaled * scaled).sum(-1).sqrt() + 0.07 * noise_field(rng, hu, 25 / pixel)
        return ((1 - reach) * float(radii.min()) / pixel + 0.5).clamp(0, 1)

    for side in (-1, 1):  # The domes of the diaphragm, up beside the heart.
        if rng.random() < 0.4:
            top = own.low[0] + rng.uniform(5, 48 if side < 0 else 30)
            centre = np.array([top - 75, own.centre[1] + 15, own.midline + side * 62])
            dome = lump(centre + rng.normal(0, (0, 10, 8)), rng.uniform((75, 70, 60), (76, 95, 80)))
            density = rng.uniform(35, 70) if side < 0 else rng.uniform(-90, 60)
            hu = appearance.fill_air(hu, dome, density, keep_fat=rng.random() < 0.7)
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):  # Tumour, collapse, effusion or a fat pad.
        centre = own.centre + rng.normal((15, 20, 0), (30, 35, 10))
        centre[2] += rng.choice([-1, 1]) * rng.uniform(40, 80)
        density = rng.uniform(5, 60) if rng.random() < 0.75 else -100
        mass = lump(centre, rng.uniform(15, 50) * rng.uniform(0.7, 1.4, 3))
        hu = appearance.fill_air(hu, mass, density, keep_fat=density < 0 or rng.random() < 0.6)

    if child or rng.random() < 0.15:
        hu = appearance.remove_fat(hu, rng.uniform(60, 140) if child else rng.uniform(0, 90))
    if rng.random() < (0.7 if child else 0.25):  # Organs take up contrast too.
        hu = hu + rng.uniform(0, 70 if child else 45) * ((hu + 20) / 70).clamp(0, 1)
    lung_density = rng.random() * (450 if child else 200)
    return hu + lung_density * (-(hu + 150) / 700).clamp(0, 1)
