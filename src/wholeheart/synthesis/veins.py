"""The veins that a child's angiogram shows beyond those drawn on MRI."""

import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.structures import is_any
from wholeheart.core.vectors import unit
from wholeheart.synthesis.branches import wander
from wholeheart.synthesis.layout import Layout
from wholeheart.synthesis.shapes import (
    BACK,
    LEFT,
    UP,
    Random,
    add_tube,
    centroid,
    distance_to,
    extreme,
    nearest,
    tube_through,
    voxels_of,
)
from wholeheart.synthesis.tissue import ATRIUM_BLOOD, VENTRICLE_BLOOD, Tissue


def add_upper_veins(tissue: np.ndarray, layout: Layout, rng: Random) -> None:
    """The veins of the neck and arms, with a bridging vein or a second caval vein."""
    voxels = voxels_of(tissue == Tissue.SVC)
    aorta = voxels_of(tissue == Tissue.Ao)
    if len(voxels) < 50:
        return
    height, radius = layout.arch + rng.uniform(2, 12), rng.uniform(2.8, 5.2)
    before = layout.spine - aorta[aorta[:, 0] > layout.arch - 10][:, 1].min(
        initial=layout.spine - 25
    )
    angles = {side: layout.at(height + 16, 22, side * 27) + rng.normal(0, 2, 3) for side in (-1, 1)}
    tops = {}
    for side, angle in angles.items():
        jugular = wander(angle, UP - 0.1 * side * LEFT, 40, (radius, radius), rng)
        subclavian = wander(angle, side * LEFT + 0.2 * BACK, 42, (0.8 * radius, 2.5), rng)
        for vein in (jugular, subclavian):  # Contrast reaches only some of them.
            add_tube(tissue, Tissue.SVC if rng.random() < 0.6 else Tissue.MUSCLE, vein)
        own = voxels[(voxels[:, 2] - layout.midline) * side > 4]
        if len(own) > 0.2 * len(voxels):
            tops[side] = extreme(own, UP)
            add_tube(tissue, Tissue.SVC, [[*tops[side], 1.1 * radius], [*angle, radius]])
    if len(tops) != 1:
        return
    ((side, top),) = tops.items()
    other = angles[-side]
    kind = rng.choice(["bridge", "second", "from lungs"], p=[0.8, 0.13, 0.07])
    if kind == "from lungs":  # It carries the pulmonary veins' blood too.
        radius *= 1.5
    if kind != "second":
        crossing = layout.at(height + 3, before + radius, 0)
        path = [[*top, radius], [*crossing, rng.uniform(0.6, 1) * radius], [*other, radius]]
        add_tube(tissue, Tissue.SVC, path)
    if kind != "bridge":
        atria = voxels_of(is_any(tissue, ATRIUM_BLOOD))
        beside = layout.at(layout.carina + 4, 24, -side * 31)
        behind = nearest(atria, layout.at(layout.high[0] - 16, 18, -side * 45)) - side * 3 * LEFT
        path = [[*other, radius], [*beside, radius], [*behind, radius]]
        if kind == "second":  # On through the coronary sinus.
            sinus = nearest(atria, layout.at(layout.low[0], 10, -side * 15)) + (-3, 3, 0)
            path += [[*sinus, radius], [*nearest(atria, sinus + (0, -5, side * 28)), radius]]
        add_tube(tissue, Tissue.SVC, path)


def add_liver_veins(tissue: np.ndarray, layout: Layout, rng: Random) -> None:
    """The inferior caval vein and its branches, from where the liver surrounds them."""
    voxels = voxels_of(tissue == Tissue.IVC)
    if len(voxels) < 50:
        return
    floor = int(voxels[:, 0].max() - rng.uniform(9, 16))
    below = tissue[: max(floor, 0)]
    below[below == Tissue.IVC] = Tissue.VEIN_IN_LIVER
    radius = rng.uniform(4, 7)
    trunk = wander(extreme(voxels, -UP, 8), -UP, 35, (radius, 0.8 * radius), rng)
    add_tube(tissue, Tissue.VEIN_IN_LIVER, trunk)
    start = nearest(voxels, np.array([floor - 3, *voxels.mean(0)[1:]]))
    for lean in (-LEFT, -BACK - 0.5 * LEFT, LEFT - BACK):
        add_tube(tissue, Tissue.SMALL_VESSEL, wander(start, lean - UP, 35, (3, 1), rng))


def add_coronary_sinus(tissue: np.ndarray, rng: Random) -> None:
    """From the right atrium round the back of the mitral ring, where it thins to a cardiac vein."""
    ring = voxels_of((tissue == Tissue.LA) & grown(tissue == Tissue.LV))
    atrium = voxels_of(tissue == Tissue.RA)
    if min(len(ring), len(atrium)) < 20:
        return
    middle = ring.mean(0)
    across = unit((atrium.mean(0) - middle) * (0, 1, 1))
    behind = unit(centroid(tissue == Tissue.LA) - middle) * rng.uniform(0, 4)
    radius = rng.uniform(1.7, 3.4) if rng.random() < 0.85 else rng.uniform(3.4, 5)
    passed = is_any(tissue, (Tissue.LA, Tissue.PV, Tissue.Ao, *VENTRICLE_BLOOD))
    away = distance_to(passed, 2)
    path = []
    for angle, share in ((-0.4, 1), (0.3, 0.9), (1, 0.7), (1.7, 0.45), (2.3, 0.35)):
        outward = -np.cos(angle) * UP - np.sin(angle) * across
        point = extreme(ring, outward, 2) + behind + outward * (share * radius + 2.5)
        clear = voxels_of(abs(away - share * radius - 1.5) < 0.5)
        path.append([*nearest(clear, point), share * radius])
    mouth = [*nearest(atrium, np.array(path[0][:3]) + 5 * across), 1.2 * radius]
    free = is_any(tissue, (0, Tissue.GROOVE, Tissue.Myo))
    free &= ~grown(passed)
    tissue[free & tube_through(tissue.shape, path[2:])] = Tissue.CORONARY
    tissue[free & tube_through(tissue.shape, [mouth, *path[:3]])] = Tissue.CORONARY_SINUS
