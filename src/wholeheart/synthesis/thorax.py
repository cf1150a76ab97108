"""A generated thorax, fitted around a heart: wall, bones, lungs, thymus and abdomen."""

import numpy as np
from scipy import ndimage

from wholeheart.core.masks import grown
from wholeheart.core.structures import is_any
from wholeheart.synthesis.branches import wander
from wholeheart.synthesis.layout import Layout
from wholeheart.synthesis.shapes import (
    BACK,
    LEFT,
    UP,
    Random,
    add_tube,
    distance_to,
    smooth_noise,
    tube_through,
    voxels_of,
)
from wholeheart.synthesis.tissue import Tissue

MARGIN = ((0, 0), (8, 26), (42, 30))  # Voxels that it needs around a heart's canvas.
_SOFT = (Tissue.MUSCLE, Tissue.BODY_FAT)


def draw_thorax(heart: np.ndarray, layout: Layout, rng: Random, *, child: bool) -> np.ndarray:
    """The tissues around the mask `heart`. A child's heart fills more of its chest."""
    z, y, x = (axis.astype(np.float32) for axis in np.ix_(*map(np.arange, heart.shape)))
    x = x - np.float32(layout.midline)
    front = float(np.flatnonzero(heart.any((0, 2)))[0]) + rng.uniform(-4 if child else -9, 2)
    back = float(layout.spine) + rng.uniform(21, 38)
    ratio = rng.uniform(0.5, 0.7) if child else rng.uniform(0.42, 0.55)
    half_width = min(int(heart.any((0, 1)).sum()) / ratio / 2, 92)
    middle, half_depth, power = (front + back) / 2, (back - front) / 2, rng.uniform(2, 2.7)
    gutters = rng.uniform(0.2, 1.4)  # The back is squarer than the front.

    to_heart = distance_to(heart, 3) - 0.5

    def outside(taper: np.ndarray) -> np.ndarray:
        """About the distance outward from the cavity, which narrows to `taper` of its size."""
        sizes = np.linspace(0.05, 1.1, 22, dtype=np.float32)[:, None, None]
        depth = half_depth * np.sqrt(sizes)
        along = (y - back + depth) / depth
        powers = power + gutters * (along > 0).astype(np.float32)
        reach = abs(x / half_width / sizes) ** powers + abs(along) ** powers
        planes = np.stack([_signed_distance(plane < 1) for plane in reach])
        place = np.interp(taper.ravel(), sizes.ravel(), np.arange(len(sizes)))
        below = place.astype(int).clip(max=len(sizes) - 2)
        share = (place - below).astype(np.float32)[:, None, None]
        distance = np.diff(planes, axis=0)[below]
        distance *= share
        distance += planes[below]
        return np.minimum(distance, to_heart, out=distance)

    apex = layout.arch + rng.uniform(16, 32)
    taper = np.sqrt(1 - (((z - layout.centre[0]) / (apex - layout.centre[0])).clip(0, 1)) ** 3)
    from_cavity = outside(taper)
    shoulders = ((z - float(layout.centre[0])) / 60).clip(0, 1)
    shoulders = shoulders * (abs(x) / half_width).clip(0, 1.3) ** 2
    muscle = (
        rng.uniform(6, 11)
        + rng.uniform(5, 22) * shoulders
        + rng.uniform(1.5, 5) * ((y - middle) / half_depth + 1).clip(0)
    )
    from_muscle = outside(np.maximum(taper, 0.8)) - muscle
    skin = rng.uniform(1, 7 if child else 14)

    tissue = np.full(heart.shape, Tissue.AIR, np.uint8)
    tissue[from_muscle < skin] = Tissue.BODY_FAT
    tissue[from_muscle < 0] = Tissue.MUSCLE
    streaks = abs(smooth_noise(rng, heart.shape, 14)) < rng.uniform(0, 0.2)
    tissue[streaks & (tissue == Tissue.MUSCLE)] = Tissue.BODY_FAT
    cavity = (from_cavity < 0) & (z < apex)
    tissue[cavity] = Tissue.LUNG

    diaphragm = _diaphragm(heart, layout, y[0] - middle + 8, x[0], half_width, rng)
    tissue[cavity & (z < diaphragm)] = Tissue.LIVER
    _add_mediastinum(tissue, (z, y, x), layout, rng, child)
    _add_stomach(tissue, heart, diaphragm, layout, rng)
    _add_bones(tissue, (z, y, x), from_cavity, layout, apex, rng, child)
    _add_clutter(tissue, from_muscle[::4, ::4, ::4] - skin, layout, rng)
    tissue[:, [0, -1]] = tissue[:, :, [0, -1]] = Tissue.AIR  # Sampling repeats the edges.
    return tissue


def _signed_distance(plane: np.ndarray) -> np.ndarray:
    return distance_to(plane) - distance_to(~plane) + np.where(plane, np.float32(0.5), -0.5)


def _diaphragm(
    heart: np.ndarray, layout: Layout, y: np.ndarray, x: np.ndarray, half_width: float, rng: Random
) -> np.ndarray:
    """Its height at each place: two domes, and a floor on which the heart rests."""
    bottom = float(np.flatnonzero(heart.any((1, 2)))[0])
    liver_side = -layout.heart_side if rng.random() < 0.85 else layout.heart_side
    domes = [
        bottom
        + rise
        - rng.uniform(22, 45) * (((x - side * 0.45 * half_width) / 52) ** 2 + (y / 58) ** 2)
        for side, rise in ((liver_side, rng.uniform(6, 36)), (-liver_side, rng.uniform(-4, 20)))
    ]
    underside = heart.argmax(0)
    resting = heart.any(0) & (underside < bottom + rng.uniform(6, 16))
    away, source = ndimage.distance_transform_edt(~resting, return_indices=True)
    floor = underside[tuple(source)] + 3 - 0.02 * away**2
    return ndimage.gaussian_filter(np.maximum(np.maximum(*domes), floor), 2.5)


def _add_mediastinum(
    tissue: np.ndarray, axes: tuple[np.ndarray, ...], layout: Layout, rng: Random, child: bool
) -> None:
    z, y, x = axes
    above = ((z - layout.high[0]) / 20).clip(0, 1)
    half_width = rng.uniform(3, 8) + rng.uniform(8, 18) * above * (y < layout.spine)
    behind = y > layout.centre[1] - rng.uniform(0, 30) * above
    tissue[(tissue == Tissue.LUNG) & (abs(x) < half_width) & behind] = Tissue.MEDIASTINUM
    if child and rng.random() < 0.8:
        for side in (-1, 1):
            low = np.array(
                [layout.high[0] - rng.uniform(0, 20), layout.low[1] + rng.uniform(8, 24), 0]
            )
            low[2] = layout.midline + side * rng.uniform(4, 24)
            high = layout.at(layout.arch + 8, 42, side * 8)
            path = [[*low, rng.uniform(12, 27)], [*high, rng.uniform(10, 22)]]
            add_tube(tissue, Tissue.THYMUS, path, over=(Tissue.LUNG, Tissue.MEDIASTINUM))
    elif rng.random() < 0.75 - 0.4 * child:  # Fat pads in the angles beside the diaphragm.
        for side, edge in ((-1, layout.low[2]), (1, layout.high[2])):
            pad = [layout.low[0], layout.low[1] + 14, edge - side * 6, rng.uniform(8, 28)]
            tip = [layout.high[0], layout.low[1] + 8, layout.midline, rng.uniform(3, 18)]
            add_tube(tissue, Tissue.MEDIASTINUM, [pad, tip], over=(Tissue.LUNG,))
    gullet = wander(layout.at(layout.arch + 20, 5, 1), -UP, 110, (4, 4), rng)
    gullet[:, 1:3] = 0.3 * gullet[:, 1:3] + 0.7 * gullet[0, 1:3]
    add_tube(tissue, Tissue.GUT, gullet, over=(Tissue.MEDIASTINUM,))
    gullet[:, 3] = rng.normal(0, 1.8, len(gullet)).clip(0)
    add_tube(tissue, Tissue.AIR, gullet, over=(Tissue.GUT,))


def _add_stomach(
    tissue: np.ndarray, heart: np.ndarray, diaphragm: np.ndarray, layout: Layout, rng: Random
) -> None:
    """A fundus and a loop of colon, with gas on what they hold, that lift the diaphragm."""
    side = layout.heart_side
    for radius, before_spine, out in (
        (rng.uniform(13, 28), rng.uniform(0, 28), rng.uniform(30, 52)),
        (rng.uniform(5, 12), rng.uniform(15, 60), rng.uniform(50, 70)),
    ):
        start = layout.at(0, before_spine, side * out)
        dome = diaphragm[tuple(start[1:].clip(0, np.array(diaphragm.shape) - 1).astype(int))]
        start[0] = max(dome - rng.uniform(0.4, 1.3) * radius, 0)
        path = wander(start, -UP - BACK - 0.4 * side * LEFT, 45, (radius, 0.7 * radius), rng)
        box = tuple(
            slice(max(int(low - radius - 5), 0), int(high + radius + 5))
            for low, high in zip(path[:, :3].min(0), path[:, :3].max(0), strict=True)
        )
        near = tissue[box]
        path[:, :3] -= [axis.start for axis in box]
        organ = tube_through(near.shape, path) & is_any(near, (Tissue.LIVER, Tissue.LUNG))
        organ &= ~heart[box]
        near[grown(organ, int(rng.integers(3))) & (near == Tissue.LIVER)] = Tissue.BODY_FAT
        near[organ] = Tissue.GUT
        folds = smooth_noise(rng, near.shape, rng.uniform(3, 8))
        inside = distance_to(~organ) > 1.2 + rng.uniform(0, 2.5) * (1 + 0.4 * folds).clip(0)
        near[inside] = Tissue.CHYME
        level = path[0, 1] + rng.uniform(-1.1, 0.9) * radius
        depth = np.arange(near.shape[1])[:, None] - level
        near[inside & (depth < rng.uniform(0, 5) * folds.clip(0) ** 2)] = Tissue.AIR


def _add_bones(
    tissue: np.ndarray,
    axes: tuple[np.ndarray, ...],
    from_cavity: np.ndarray,
    layout: Layout,
    apex: float,
    rng: Random,
    child: bool,
) -> None:
    z, y, x = axes
    pitch, thickness = rng.uniform(13, 18), rng.uniform(2, 3.4)
    phase = (z - rng.uniform(0.15, 0.6) * y + rng.uniform(0, pitch)) % pitch / pitch - 0.5
    bone = ((from_cavity - thickness - 1) / thickness) ** 2 + (
        phase / rng.uniform(0.18, 0.3)
    ) ** 2 < 1
    bone &= (abs(x) > rng.uniform(30, 55)) | (y > layout.centre[1])  # In front they are cartilage.

    width = rng.uniform(9, 14)
    bone &= abs(x) > 1.2 * width
    body = np.hypot(x / width, (y - layout.spine) / (0.8 * width) - 1)
    ring = np.hypot(x / (0.9 * width), (y - layout.spine) / (0.8 * width) - 2.9)
    level = (z + rng.uniform(0, pitch)) % pitch / pitch
    column = (np.minimum(body, ring) < 1.2) | ((abs(x) < width) & (y > layout.spine + width))
    tissue[column & (tissue != Tissue.AIR)] = Tissue.MUSCLE
    bone |= (level < rng.uniform(0.55, 0.8)) & (body < (0.9 if child else 1))
    bone |= (abs(level - 0.5) < 0.3) & (abs(ring - 1.05) < 0.22)

    sternum = (abs(x) < rng.uniform(3, 10)) & (y < layout.centre[1]) & (z > layout.low[0] + 12)
    bone |= sternum & (abs(from_cavity - 4) < rng.uniform(2, 3.5)) & (level < 1 - 0.4 * child)
    blades = (abs(abs(x) - 55) < 22) & (y > layout.spine + 5) & (z > layout.high[0] - 8)
    bone |= blades & (abs(from_cavity - 13) < 1.5) & (z < apex + 8)
    bone &= is_any(tissue, _SOFT)
    tissue[bone] = Tissue.BONE
    tissue[~grown(~bone)] = Tissue.MARROW
    for side in (-1, 1):
        ends = [layout.at(apex - 6, 45, side * 10), layout.at(apex + 8, 15, side * 70)]
        add_tube(tissue, Tissue.BONE, [[*ends[0], 4.5], [*ends[1], 3]], over=_SOFT)
        mammary = [
            [*layout.at(height, layout.spine - layout.low[1] + 4, side * 15), 1.2]
            for height in (40, 130)
        ]
        add_tube(tissue, Tissue.SMALL_VESSEL, mammary, over=_SOFT)


def _add_clutter(tissue: np.ndarray, from_skin: np.ndarray, layout: Layout, rng: Random) -> None:
    """Leads, and an arm left beside the chest. `from_skin` is for every fourth voxel."""
    skin = 4 * voxels_of(abs(from_skin - 3) < 2)
    for start in rng.choice(skin, rng.integers(4)) if len(skin) else ():
        lead = wander(start, rng.choice([UP, -UP]), rng.uniform(4, 70), (1.6, 1.6), rng)
        add_tube(tissue, Tissue.BONE, lead, over=(Tissue.AIR,))
    if len(skin) and rng.random() < 0.2:
        edge = rng.choice([skin[:, 2].min() - 12, skin[:, 2].max() + 12])
        arm = np.array([[height, layout.spine, edge, 20] for height in (0, len(tissue))])
        add_tube(tissue, Tissue.MUSCLE, arm, over=(Tissue.AIR,))
        add_tube(tissue, Tissue.BONE, arm * (1, 1, 1, 0.25), over=_SOFT)
