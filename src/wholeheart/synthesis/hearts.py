"""Turn a heart's blood pools into a tissue map with walls, fat and pericardium."""

import numpy as np
from scipy import ndimage

from wholeheart.core.masks import grown
from wholeheart.core.structures import CHAMBERS, is_any
from wholeheart.core.volume import Grid, Volume, bounding_box, resample_labels
from wholeheart.synthesis.branches import add_branches, split_pulmonary_veins
from wholeheart.synthesis.shapes import centroid, close, distance_to, smooth_noise
from wholeheart.synthesis.tissue import (
    ARTERY_BLOOD,
    ATRIUM_BLOOD,
    CHAMBER_BLOOD,
    IN_HEART,
    LABEL_OF,
    SPACING_MM,
    VEIN_BLOOD,
    VENTRICLE_BLOOD,
    WALLS_AND_VALVES,
    Tissue,
    to_tissue,
)

_ADULT_POOLS_ML = 300
_CANVAS_MM = np.array([[-112, -96, -112], [112, 120, 150]])
# Neighbours that a wall parts, although it is too thin to have been drawn.
_WALLED_OFF = {
    Tissue.LA: (*ARTERY_BLOOD, Tissue.SVC, Tissue.IVC),
    Tissue.PV: (*ARTERY_BLOOD, Tissue.SVC, Tissue.RA),
    Tissue.RA: ARTERY_BLOOD,
    Tissue.SVC: (Tissue.Ao,),
    Tissue.PA: (Tissue.Ao,),
}


def to_adult_size(labels: Volume) -> np.ndarray:
    """Scale and centre a label map onto the canvas that all synthetic hearts share."""
    pools = is_any(labels.array, CHAMBERS)
    scale = (pools.sum() * labels.grid.voxel_ml / _ADULT_POOLS_ML) ** (1 / 3)
    centre = labels.grid.to_patient(centroid(pools))
    grid = Grid.covering(centre + _CANVAS_MM * scale, SPACING_MM * scale)
    return resample_labels(labels, grid).array


def dress(
    pools: np.ndarray,
    rng: np.random.Generator,
    fat_range: tuple[float, float] = (1.2, 3.5),
    pad: float = 0.0,
) -> np.ndarray:
    """One random tissue map of an adult, for blood pools from `to_adult_size`.

    Its fat is `fat_range` voxels thick all round, and `pad` more in front and below.
    """
    tissue = to_tissue(split_pulmonary_veins(pools))
    drawn = tissue > 0
    box = bounding_box(is_any(tissue, CHAMBER_BLOOD), margin=22)
    heart = np.zeros(tissue.shape, bool)
    _add_myocardium(tissue[box], rng)
    heart[box] = pericardial_sac(tissue[box], rng, fat_range, pad)
    tissue = to_tissue(add_branches(LABEL_OF[tissue], rng))
    part_neighbours(tissue)
    add_coverings(tissue, heart, drawn, rng, reach=3 + pad)
    return tissue + heart * np.uint8(IN_HEART)


def _add_myocardium(tissue: np.ndarray, rng: np.random.Generator) -> None:
    to_left, to_right = (distance_to(tissue == ventricle) for ventricle in VENTRICLE_BLOOD)
    to_others = distance_to(is_any(tissue, ATRIUM_BLOOD + ARTERY_BLOOD + VEIN_BLOOD), 2)
    uneven = 1 + 0.15 * smooth_noise(rng, tissue.shape, 20)
    left_wall, right_wall = rng.uniform(4, 7) * uneven, rng.uniform(1.3, 2.8) * uneven
    wall = (to_left < left_wall) | (to_right < right_wall) | (to_left + to_right < 11)
    wall &= (tissue == 0) & (np.minimum(to_left, to_right) < to_others + 2)

    # Contraction and trabeculae eat into the pools, but leave the valves open.
    ventricles = is_any(tissue, VENTRICLE_BLOOD)
    depth = distance_to(tissue == 0)
    rough = smooth_noise(rng, tissue.shape, rng.uniform(2.5, 5)) * rng.uniform(0.1, 1.2)
    squeeze = rng.uniform(0, 1.2) + rough * np.where(to_right == 0, 1.3, 0.7)
    tissue[wall | (ventricles & (depth < squeeze * np.clip(to_others / 10, 0, 1)))] = Tissue.Myo


def part_neighbours(tissue: np.ndarray) -> None:
    """Put a thin wall between pools that only lie side by side."""
    for pool, neighbours in _WALLED_OFF.items():
        near = tissue[bounding_box(tissue == pool, margin=1)]
        near[(near == pool) & grown(is_any(near, neighbours))] = Tissue.THIN_WALL
    tissue[(tissue == Tissue.LA) & grown(tissue == Tissue.RA)] = Tissue.THIN_WALL


def pericardial_sac(
    tissue: np.ndarray, rng: np.random.Generator, fat_range: tuple[float, float], pad: float = 0.0
) -> np.ndarray:
    muscle = is_any(tissue, (*CHAMBER_BLOOD, *WALLS_AND_VALVES))
    top = int(np.percentile(np.argwhere(muscle)[:, 0], 99.8)) + 4
    roots = is_any(tissue, (*ARTERY_BLOOD, Tissue.SVC))
    # The descending aorta and the hila are outside: they lie behind the atria.
    roots[:, int(np.percentile(np.argwhere(is_any(tissue, ATRIUM_BLOOD))[:, 1], 65)) :] = False
    inside = close(muscle | (roots & (distance_to(muscle, 2) < 18)), 26)
    z, y, x = np.indices(roots.shape, np.float32) - centroid(muscle).reshape(3, 1, 1, 1)
    in_front = (0.2 - (0.45 * z + 0.9 * y) / np.sqrt(z**2 + y**2 + x**2 + 1)).clip(0, 1)
    fat = rng.uniform(*fat_range) + pad * in_front
    fat = fat * (1 + 0.4 * smooth_noise(rng, roots.shape, 25))
    # The sac is taut: it bridges every groove.
    sac = ndimage.gaussian_filter((distance_to(inside) <= fat).astype(np.float32), 3) > 0.45
    sac |= grown(muscle)
    sac[top:] = False
    return sac


def add_coverings(
    tissue: np.ndarray, heart: np.ndarray, drawn: np.ndarray, rng: np.random.Generator, reach: float
) -> None:
    """Fat, pericardium, coronary arteries, thin walls, and up to `reach` of mediastinum."""
    free = tissue == 0
    tissue[free & heart] = Tissue.FAT
    tissue[free & heart & grown(~heart)] = Tissue.PERICARDIUM
    near = tissue[bounding_box(is_any(tissue, CHAMBER_BLOOD), margin=22)]
    # Two random surfaces cross along winding lines.
    first, second = (abs(smooth_noise(rng, near.shape, 25)) < 0.13 for _ in range(2))
    near[first & second & (near == Tissue.FAT)] = Tissue.CORONARY
    walled = is_any(tissue, ATRIUM_BLOOD) | (drawn & is_any(tissue, ARTERY_BLOOD))
    tissue[free & grown(walled)] = Tissue.THIN_WALL

    central = heart | is_any(tissue, (Tissue.Ao, Tissue.SVC)) | (drawn & (tissue == Tissue.PA))
    distance = distance_to(close(central, 10), 2)
    limit = rng.uniform(0, reach) * (1 + smooth_noise(rng, tissue.shape, 25))
    tissue[(tissue == 0) & (distance <= np.maximum(limit, 0.3))] = Tissue.MEDIASTINUM
