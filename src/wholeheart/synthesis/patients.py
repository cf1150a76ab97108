"""Whole tissue maps for training: a drawn heart, varied, in a thorax made to fit it."""

import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.structures import Label, is_any
from wholeheart.core.volume import bounding_box
from wholeheart.synthesis.arteries import add_duct, finish_aorta, rebuild_arteries, resize
from wholeheart.synthesis.branches import split_pulmonary_veins
from wholeheart.synthesis.hearts import add_coverings, dress, part_neighbours, pericardial_sac
from wholeheart.synthesis.layout import Layout
from wholeheart.synthesis.lungs import add_lung_trees
from wholeheart.synthesis.shapes import Random, nearest, smooth_noise, tube_through, voxels_of
from wholeheart.synthesis.thorax import MARGIN, draw_thorax
from wholeheart.synthesis.tissue import ARTERY_BLOOD, CHAMBER_BLOOD, IN_HEART, Tissue, to_tissue
from wholeheart.synthesis.veins import add_coronary_sinus, add_liver_veins, add_upper_veins
from wholeheart.synthesis.ventricles import add_muscle, add_valves, beat, open_ventricular_septum

_BETWEEN_VESSELS = (0, Tissue.THIN_WALL, Tissue.MEDIASTINUM, Tissue.FAT, Tissue.PERICARDIUM)


def draw_adult(pools: np.ndarray, rng: Random) -> np.ndarray:
    """An adult, for blood pools from `to_adult_size`."""
    tissue = np.pad(dress(pools, rng, (0.3, 1.8), pad=8 * rng.random() ** 1.5), MARGIN)
    layout = Layout.of(np.pad(to_tissue(pools), MARGIN))
    thorax = draw_thorax(tissue >= IN_HEART, layout, rng, child=False)
    in_wall = is_any(tissue, (Tissue.PA, Tissue.PV)) & ~is_any(
        thorax, (Tissue.LUNG, Tissue.MEDIASTINUM)
    )
    return np.where((tissue == 0) | in_wall, thorax, tissue)


def draw_child(pools: np.ndarray, rng: Random, *, usual: bool) -> np.ndarray:
    """A child with congenital disease. A heart of `usual` build is given some at random."""
    systole = rng.random() ** 0.8 if rng.random() < 0.75 else 0.0
    tissue = beat(to_tissue(split_pulmonary_veins(_with_two_atria(pools))), systole, rng)
    narrow_outlet = usual and rng.random() < 0.3  # With a wide aorta and a defect: a tetralogy.
    rebuilt = usual and rng.random() < 0.5 and rebuild_arteries(tissue, Layout.of(tissue), rng)
    if not rebuilt:
        resize(tissue, Tissue.Ao, rng.normal(1 if narrow_outlet else -0.5, 0.7))
    resize(tissue, Tissue.PA, rng.normal(-1.3 if narrow_outlet else 0.7, 0.8))
    drawn, layout = tissue > 0, Layout.of(tissue)
    finish_aorta(tissue, layout, rng)
    add_upper_veins(tissue, layout, rng)
    add_liver_veins(tissue, layout, rng)

    box = bounding_box(is_any(tissue, CHAMBER_BLOOD), margin=18)
    add_muscle(tissue[box], systole, rng, narrow_outlet=narrow_outlet)
    if narrow_outlet or rng.random() < 0.45:
        open_ventricular_septum(tissue[box], rng)
    add_coronary_sinus(tissue[box], rng)
    heart = np.zeros(tissue.shape, bool)
    heart[box] = pericardial_sac(tissue[box], rng, (0, 0.6))
    heart[box] |= grown(tissue[box] == Tissue.CORONARY_SINUS)
    septum = grown(tissue[box] == Tissue.RA, 2) & grown(tissue[box] == Tissue.LA, 2)
    part_neighbours(tissue)
    _add_atrial_septum(tissue[box], septum, rng)
    if rng.random() < 0.22:
        add_duct(tissue, layout, rng, _BETWEEN_VESSELS)
    add_coverings(tissue, heart, drawn, rng, reach=1)
    add_valves(tissue[box], rng)

    tissue, heart = np.pad(tissue, MARGIN), np.pad(heart, MARGIN)
    layout = Layout.of(tissue * np.pad(drawn, MARGIN))
    thorax = draw_thorax(heart, layout, rng, child=True)
    # Outside the body, the veins and arteries of the arms end.
    in_air = (thorax == Tissue.AIR) & ~np.pad(drawn, MARGIN) & ~heart
    yields = (tissue == Tissue.MEDIASTINUM) & is_any(
        thorax, (Tissue.THYMUS, Tissue.BONE, Tissue.LIVER)
    )
    yields |= (tissue == Tissue.PV) & ~grown(heart, 5)  # The lungs' own veins take over.
    tissue = np.where((tissue == 0) | in_air | yields, thorax, tissue)
    add_lung_trees(tissue, layout, rng)
    return tissue + heart * np.uint8(IN_HEART)


def _with_two_atria(pools: np.ndarray) -> np.ndarray:
    """A common atrium is drawn as LA on MRI, but halved on CT: RA is the caval veins' side."""
    veins = voxels_of(is_any(pools, (Label.SVC, Label.IVC)))
    if (pools == Label.RA).any() or not len(veins):
        return pools
    atrium = voxels_of(pools == Label.LA)
    middle = np.median(atrium, 0)
    side = np.sign(veins[:, 2].mean() - middle[2])
    halved = pools.copy()
    halved[tuple(atrium[(atrium - middle) @ (-0.3, -0.6, side) > 0].T)] = Label.RA
    return halved


def _add_atrial_septum(tissue: np.ndarray, between: np.ndarray, rng: Random) -> None:
    """A faint membrane where the atria meet, often with a defect, which may be sieve-like."""
    septum = between & is_any(tissue, (0, Tissue.THIN_WALL))
    septum &= ~grown(is_any(tissue, (*ARTERY_BLOOD, Tissue.SVC, Tissue.IVC, Tissue.PV)))
    tissue[septum] = Tissue.ATRIAL_SEPTUM
    voxels = voxels_of(septum)
    if len(voxels) and rng.random() < 0.6:
        site = nearest(voxels, voxels.mean(0) + rng.normal(0, 4, 3))
        hole = septum & tube_through(tissue.shape, [[*site, rng.uniform(3, 14)]] * 2)
        if rng.random() < 0.15:
            hole &= smooth_noise(rng, tissue.shape, 4) > -0.3
        tissue[hole] = Tissue.LA
