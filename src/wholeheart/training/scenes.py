"""Random labelled scans: a real chest with its own heart, or a generated patient."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from wholeheart.core.structures import BLOOD, HEART, Label
from wholeheart.methods.inference.framing import heart_scale
from wholeheart.synthesis.tissue import ALL_BLOOD, IN_HEART, LABEL_OF, LUNG_SHARE, THORAX, Tissue
from wholeheart.training import appearance, hardships, real_chests
from wholeheart.training.bodies import Chest, TissueMap
from wholeheart.training.fields import WHOLE, Field
from wholeheart.training.losses import IGNORED
from wholeheart.training.subjects import Scene, Viewport, warped_offsets
from wholeheart.training.tensors import (
    Random,
    from_table,
    look_up,
    noise_field,
    outside,
    per_axis,
    sample,
    send,
)

# What a heart brings into a real chest.
_IS_OWN = np.array([own not in (Tissue.NONE, *THORAX) for own in Tissue])
_LUNG_SHARE = np.array([LUNG_SHARE.get(own, 0) for own in Tissue])
_VISIBLE_HU = 70  # A vein shows in the liver when it is this much brighter.
_FAINTEST_CONTRAST_HU = 20
_HEART_RADIUS_MM = 58


@dataclass(frozen=True)
class Mix:
    """How often each kind of synthetic scan is drawn."""

    real: float
    adult: float
    child: float
    adult_contrast: float
    cut_off: bool = True
    bright: bool = False  # Always strong contrast, and bone that could be taken for it.
    fine: bool = False  # On an angiogram's voxels.
    rolled: float = 0.08

    @property
    def shows_lung_vessels(self) -> bool:
        """Elsewhere an adult's labels end at the hila, as radiotherapy's do."""
        return self.fine or self.bright


@dataclass(frozen=True)
class Patch:
    """A deformed part of a tissue map. `index` is where each voxel lies in `heart`."""

    heart: TissueMap
    stored: Tensor
    index: Tensor
    tissue: Tensor
    unseen: Tensor
    view: Viewport
    field: Field
    mix: Mix
    child: bool
    dissected: bool

    @classmethod
    def around(
        cls,
        heart: TissueMap,
        view: Viewport,
        mix: Mix,
        child: bool,
        rng: Random,
        device: torch.device,
    ) -> "Patch":
        field = Field.draw(rng, 0.55 if child else 0.2) if mix.cut_off else WHOLE
        view = field.framed(view)
        # Children's files often come with a guessed spacing, which stretches the heart.
        stretch = np.exp(rng.uniform(-0.25, 0.65)) if child and rng.random() < 0.25 else 1
        true_view = replace(view, spacing=view.spacing * np.cbrt(stretch) ** np.array([-2, 1, 1]))
        offsets = warped_offsets(
            true_view, rng, device, mirrored=0.03, rolled=mix.rolled, strength=rng.uniform(0.7, 1.4)
        )
        if rng.random() < 0.2:  # Breathing and beating shift each run of slices.
            steps = rng.normal(0, rng.uniform(0.3, 1.5), (3, view.shape[0]))
            runs = np.arange(view.shape[0]) // rng.integers(1, 9)
            offsets += send(steps[:, runs, None, None], device)
        points = offsets * heart_scale(heart.volume_ml) + per_axis(heart.centre, offsets)
        dissected = not child and rng.random() < 0.2
        if not child and len(heart.aorta) and rng.random() < (0.8 if dissected else 0.2):
            points = hardships.deform_aorta(points, heart, rng)
        stored, index = heart.tissue.on(device), points / heart.spacing
        unseen = outside(stored.shape[:1], index[:1])
        tissue = look_up(stored, index)
        return cls(heart, stored, index, tissue, unseen, view, field, mix, child, dissected)

    @property
    def pixel(self) -> float:
        return float(self.view.spacing.min())

    def paint(self, table: np.ndarray) -> Tensor:
        """Look tissues up before interpolating, so that edges get true partial volumes."""
        return sample(self.stored, self.index, np.resize(table, 2 * IN_HEART))


def real_scene(chest: Chest, mix: Mix, view: Viewport, rng: Random, device: torch.device) -> Scene:
    depth = rng.uniform(3, 24) if rng.random() < 0.14 else 0
    # The methods scale their view by the whole heart, fluid included.
    view = replace(view, spacing=view.spacing * (1 + 0.8 * depth / _HEART_RADIUS_MM))
    heart = chest.with_trees if mix.shows_lung_vessels else chest.heart
    patch = Patch.around(heart, view, mix, False, rng, device)
    points, added = patch.index * heart.spacing, np.zeros(IN_HEART, np.float32)
    enhanced = rng.random() < mix.adult_contrast
    hu = sample(chest.plain.on(device), patch.index)
    if enhanced and chest.has_contrast and rng.random() < (0.4 if mix.fine else 0.75):
        strength = rng.choice([1, 1, rng.uniform(0.15, 1), rng.uniform(1, 1.7)])
        hu = hu.lerp(sample(chest.hu.on(device), patch.index), float(max(strength, mix.bright)))
    elif enhanced:
        added = appearance.draw_enhancement(rng, child=mix.shows_lung_vessels)
    elif rng.random() < 0.25:  # Blood is darker than muscle in anaemia, and late after contrast.
        added[list(ALL_BLOOD)], added[Tissue.Myo] = rng.uniform(-20, 10), rng.uniform(0, 45)
    hu = _varied(hu, chest, points, patch, rng)
    if added.any():
        hu = hu + patch.paint(added)
    if depth:
        fluid = hardships.effusion(points, hu, patch.tissue, chest, depth, rng)
        hu = hu.lerp(torch.full_like(hu, rng.uniform(0, 35)), fluid)
        patch = replace(patch, tissue=patch.tissue.masked_fill(fluid > 0.5, IN_HEART + Tissue.FAT))
    return _scanned(hu, patch, added, rng, chest.own.at(patch.index) if chest.own else {})


def made_scene(
    heart: TissueMap,
    chest: Chest,
    mix: Mix,
    view: Viewport,
    rng: Random,
    device: torch.device,
    *,
    child: bool,
) -> Scene:
    """A generated patient, in its own thorax or in the real `chest`."""
    patch = Patch.around(heart, view, mix, child, rng, device)
    added = appearance.draw_enhancement(rng, child=child or mix.bright)
    added *= child or rng.random() < mix.adult_contrast
    values = appearance.draw_plain_tissues(rng, child=child) + added
    if rng.random() < (0.75 if child else 0.45):
        hu, lung = patch.paint(values), patch.paint(_LUNG_SHARE)
        hu = appearance.texture_lungs(hu, lung, values[Tissue.LUNG], patch.pixel, rng, child=child)
        return _scanned(hu, patch, added, rng)

    points = patch.index * heart.spacing
    in_chest = real_chests.fit_chest(points, heart, chest, rng)
    tissue = patch.tissue * from_table(np.tile(_IS_OWN, 2), patch.tissue).bool()
    hu = sample(chest.emptied.on(device), in_chest / chest.heart.spacing)
    hu = _varied(hu, chest, in_chest, replace(patch, tissue=tissue), rng)
    wall = real_chests.shows_through(hu, tissue, points, heart)
    hu = torch.where(wall, hu, patch.paint(values * _IS_OWN) + hu * (1 - patch.paint(_IS_OWN)))
    unseen = patch.unseen | outside(chest.hu.read().shape[:1], in_chest[:1] / chest.heart.spacing)
    beneath = look_up(chest.heart.tissue.on(device), in_chest / chest.heart.spacing)
    tissue = (tissue * ~wall).masked_fill((tissue == 0) & (beneath == Tissue.UNSURE), Tissue.UNSURE)
    return _scanned(hu, replace(patch, tissue=tissue, unseen=unseen), added, rng)


def _varied(hu: Tensor, chest: Chest, points: Tensor, patch: Patch, rng: Random) -> Tensor:
    """A real chest's image, as of another patient."""
    free = patch.tissue == 0
    if rng.random() < (0.65 if patch.child else 0.12):
        hu = torch.where(free, real_chests.thin_wall(hu, points, chest, rng), hu)
    if (patch.mix.bright or patch.child) and rng.random() < 0.6:
        in_wall = real_chests.wall_depth(points, chest) > 4
        hu = appearance.ossify(hu, in_wall & free, patch.pixel, rng)
    if rng.random() < 0.1:
        filled = hardships.filled_lung(points, chest, rng)
        hu = appearance.fill_air(hu, filled, rng.uniform(0, 50), keep_fat=rng.random() < 0.5)
    return real_chests.vary_chest(hu, points, chest.heart, patch.pixel, rng, child=patch.child)


def _scanned(
    hu: Tensor, patch: Patch, added: np.ndarray, rng: Random, own: dict[str, Tensor] | None = None
) -> Scene:
    """Let the contrast flow and the scanner see it, and turn tissues into labels.

    Only a real chest has masks of its `own`.
    """
    view, pixel, plain = patch.view, patch.pixel, patch.tissue % IN_HEART
    points = patch.index * patch.heart.spacing
    if added[Tissue.LV] > _FAINTEST_CONTRAST_HU:
        shift = noise_field(rng, hu, 9 / pixel) * per_axis(rng.normal(0, 5, 3), patch.index)
        moved = look_up(patch.stored, patch.index + shift / patch.heart.spacing) % IN_HEART
        hu = appearance.mix_unevenly(hu, plain, moved, added, rng)
        if rng.random() < 0.35:
            hu = appearance.add_streaks(hu, plain, rng)
    if not patch.child and rng.random() < 0.3:
        hu = appearance.add_calcium(hu, patch.tissue, pixel, rng)
    if patch.dissected:
        hu = hardships.dissect(hu, points, patch.heart, rng)
    if rng.random() < (0.05 if patch.child else 0.15):
        hu = hardships.add_metal(hu, points, patch.heart, pixel, rng)
    hu = appearance.vary_soft_tissue(hu, pixel, rng)
    # A real chest comes with thick slices of its own.
    thin = patch.child or patch.mix.fine or (own is not None and rng.random() < 0.6)
    hu = appearance.scan(hu, view.spacing, rng, thin=thin)

    labels = LABEL_OF[:IN_HEART].astype(int)
    labels[Tissue.UNSURE] = IGNORED if patch.child or patch.mix.shows_lung_vessels else 0
    if added[Tissue.VEIN_IN_LIVER] - added[Tissue.LIVER] > _VISIBLE_HU:
        labels[Tissue.VEIN_IN_LIVER] = Label.IVC
    scene = Scene(
        hu,
        from_table(labels, plain).long(),
        {HEART.name: patch.tissue >= IN_HEART, **(own or {})},
        blood=lambda: patch.paint(np.isin(LABEL_OF, BLOOD)),
        chambers=lambda: look_up(patch.heart.chambers.on(hu.device), patch.index).long(),
    )
    return scene.hide(patch.unseen).unlabel(patch.field.cut(hu, view))
