"""A child's ventricles as CT shows them: often in systole, with thick and ridged walls."""

import numpy as np
from scipy import ndimage

from wholeheart.core.masks import grown, reachable
from wholeheart.core.structures import is_any
from wholeheart.core.volume import Grid, Volume
from wholeheart.synthesis.shapes import (
    Random,
    close,
    distance_to,
    nearest,
    smooth_noise,
    tube_through,
    voxels_of,
)
from wholeheart.synthesis.tissue import (
    ARTERY_BLOOD,
    ATRIUM_BLOOD,
    CHAMBER_BLOOD,
    VEIN_BLOOD,
    VENTRICLE_BLOOD,
    WALLS_AND_VALVES,
    Tissue,
)


def beat(pools: np.ndarray, systole: float, rng: Random) -> np.ndarray:
    """Shrink the ventricles and fill the atria, and give each chamber a load of its own."""
    coarse = np.indices(pools[::4, ::4, ::4].shape, np.float32) * 4
    shift: np.ndarray = np.zeros_like(coarse)
    for chamber in CHAMBER_BLOOD:
        voxels = coarse[:, pools[::4, ::4, ::4] == chamber]
        if voxels.size:
            outward = coarse - voxels.mean(1)[:, None, None, None]
            growth = -0.16 * systole if chamber in VENTRICLE_BLOOD else 0.12 + 0.2 * systole
            growth = min(growth + rng.normal(0, 0.15), 0.55)
            shift -= growth * outward * np.exp(-np.square(outward).sum(0) / (2 * 20**2))
    grid, knots = Grid.upright(pools.shape, 1.0), Grid.upright(coarse.shape[1:], 4.0)
    index = [
        (Volume(along, knots).resample(grid).array + (own + np.float32(0.5))).clip(0, length - 1)
        for along, own, length in zip(
            shift, np.indices(pools.shape, np.int16, True), pools.shape, strict=True
        )
    ]
    return pools[tuple(along.astype(np.int32) for along in index)]


def add_muscle(tissue: np.ndarray, systole: float, rng: Random, *, narrow_outlet: bool) -> None:
    """All that the ventricles' smooth outline holds, and is not blood, is myocardium."""
    to_left, to_right = (distance_to(tissue == ventricle) for ventricle in VENTRICLE_BLOOD)
    to_pool = np.minimum(to_left, to_right)
    to_atria = distance_to(is_any(tissue, ATRIUM_BLOOD + VEIN_BLOOD), 2)
    to_aorta, to_trunk = (distance_to(tissue == artery, 2) for artery in ARTERY_BLOOD)

    uneven = (1 - 0.2 * systole) * (1 + 0.12 * smooth_noise(rng, tissue.shape, 25))
    right_wall = rng.uniform(3, 6) if narrow_outlet else rng.uniform(1.8, 5)
    mass = (to_left < rng.uniform(3.5, 6.8) * uneven) | (to_right < right_wall * uneven)
    mass = ndimage.gaussian_filter(close(mass, 20).astype(np.float32), 2.5) > 0.45
    to_arteries = np.minimum(to_aorta, to_trunk)
    free = tissue == 0
    # Radiologists carry the label out to the pericardium, and into the grooves up to the atria.
    bulk = ndimage.gaussian_filter(
        close(mass | is_any(tissue, ATRIUM_BLOOD), 20).astype(np.float32), 2
    )
    grooves = (bulk > rng.uniform(0.15, 0.4)) & (to_pool < 14) & (to_pool < 1.5 * to_atria + 8)
    tissue[free & grooves & (to_pool < 2 * to_trunk + 4)] = Tissue.GROOVE
    beside_ventricle = to_pool < np.minimum(to_atria, to_arteries + 3) + 3
    tissue[free & (mass | (to_pool < 1.5)) & beside_ventricle] = Tissue.Myo

    depth = ndimage.gaussian_filter(distance_to(free), 1)
    to_valves = np.minimum(to_atria, to_aorta if narrow_outlet else to_arteries)
    apical = (to_valves / rng.uniform(8, 20)).clip(0, 1)
    fine, bundles = (smooth_noise(rng, tissue.shape, rng.uniform(*s)) for s in ((2, 3.5), (5, 9)))
    for ventricle, ridges in ((Tissue.LV, 0.7), (Tissue.RV, 1.2)):
        pool = tissue == ventricle
        if pool.sum() < 200:
            continue
        rough = ridges * rng.uniform(0.2, 1.1) * fine + rng.uniform(0.3, 1.5) * bundles
        resistance = depth / (apical + 0.05) + rough
        lost = rng.uniform(0.03, 0.18) + systole * rng.uniform(0.1, 0.55)
        blood = pool & (resistance > np.quantile(resistance[pool], lost))
        if narrow_outlet and ventricle == Tissue.RV:
            near_trunk = pool & (to_trunk < 14) & (to_aorta > 3)
            if near_trunk.any():
                blood &= ~near_trunk | (
                    depth > np.quantile(depth[near_trunk], rng.uniform(0.3, 0.8))
                )
        muscle = pool & ~reachable(blood, blood & (apical < 0.6))
        tissue[muscle] = Tissue.Myo
        spongy = resistance + fine > np.quantile(resistance[pool], lost * rng.uniform(0.1, 1))
        tissue[muscle & spongy] = Tissue.TRABECULAE


def open_ventricular_septum(tissue: np.ndarray, rng: Random) -> None:
    """A defect, mostly just below the aortic valve, and otherwise at the inlet or lower down."""
    left, right = (voxels_of(tissue == ventricle) for ventricle in VENTRICLE_BLOOD)
    beside = Tissue.Ao if rng.random() < 0.7 else Tissue.RA
    valve = voxels_of(is_any(tissue, VENTRICLE_BLOOD) & grown(tissue == beside, 2))
    if min(len(left), len(right), len(valve)) < 20:
        return
    site = valve.mean(0) + rng.normal((-5, 0, 0), 2.5)
    on_right = nearest(right, nearest(left, site))
    on_left = nearest(left, on_right)
    across = (on_right - on_left) / np.linalg.norm(on_right - on_left)
    radius = rng.uniform(2, 8)
    path = [[*(on_left - 3 * across), radius], [*(on_right + 3 * across), radius]]
    hole = tube_through(tissue.shape, path) & is_any(tissue, WALLS_AND_VALVES)
    voxels = voxels_of(hole & ~grown(tissue == 0, 2))
    is_right = (voxels - (on_left + on_right) / 2) @ across > 0
    tissue[tuple(voxels.T)] = np.where(is_right, Tissue.RV, Tissue.LV)


def add_valves(tissue: np.ndarray, rng: Random) -> None:
    """Leaflets, which show in parts."""
    shown = smooth_noise(rng, tissue.shape, 10) > rng.uniform(-1.5, 1)
    leaflets = shown & grown(is_any(tissue, ATRIUM_BLOOD + ARTERY_BLOOD))
    tissue[leaflets & (tissue == Tissue.LV)] = Tissue.LEFT_VALVE
    tissue[leaflets & (tissue == Tissue.RV)] = Tissue.RIGHT_VALVE
