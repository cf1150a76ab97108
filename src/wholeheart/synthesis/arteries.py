"""Anomalies of the great arteries, made from hearts that lack them."""

import numpy as np
from scipy import ndimage

from wholeheart.core.masks import grown, largest_component
from wholeheart.core.structures import is_any
from wholeheart.core.volume import bounding_box
from wholeheart.synthesis.branches import radius_near_bottom, wander
from wholeheart.synthesis.layout import Layout
from wholeheart.synthesis.shapes import (
    BACK,
    LEFT,
    UP,
    Random,
    add_tube,
    extreme,
    nearest,
    voxels_of,
)
from wholeheart.synthesis.tissue import VENTRICLE_BLOOD, Tissue

_ROOT = 15  # Voxels of an artery, from its valve, that keep their drawn shape.


def resize(tissue: np.ndarray, vessel: Tissue, change: float) -> None:
    """Widen a vessel by about `change` voxels all round, or narrow it."""
    near = tissue[bounding_box(tissue == vessel, margin=5)]
    if near.size:
        share = ndimage.gaussian_filter((near == vessel).astype(np.float32), 2.2)
        # The level is relative to the vessel's own middle, so that thin parts stay open.
        level = ndimage.maximum_filter(share, 7) / (1 + np.exp(0.75 * change))
        kept = (share > level) & (share > 0.07) & ((near == 0) | (near == vessel))
        at_valve = (near == vessel) & grown(is_any(near, VENTRICLE_BLOOD), 2)
        near[(near == vessel) & ~at_valve] = 0
        near[kept] = vessel


def root_of(tissue: np.ndarray, vessel: Tissue, ventricle: Tissue) -> tuple[np.ndarray, ...] | None:
    """An artery's first voxels, and the centre and radius of their far end."""
    voxels = voxels_of(tissue == vessel)
    valve = voxels_of((tissue == vessel) & grown(tissue == ventricle))
    if len(valve) < 20:
        return None
    reach = np.linalg.norm(voxels - np.median(valve, 0), axis=1)
    end = voxels[(reach > _ROOT - 2) & (reach <= _ROOT)]
    if len(end) < 20:
        return None
    radius = np.clip(np.sqrt(len(end) / 2 / np.pi), 5, 11)
    return voxels[reach <= _ROOT], np.append(end.mean(0), radius)


def rebuild_arteries(tissue: np.ndarray, layout: Layout, rng: Random) -> bool:
    """Draw the aorta anew: arch on either side, transposed, or feeding the lungs too."""
    aortic, pulmonary = root_of(tissue, Tissue.Ao, Tissue.LV), root_of(tissue, Tissue.PA, Tissue.RV)
    if aortic is None or pulmonary is None:
        return False
    kind = rng.choice(["arch", "transposed", "trunk", "atresia"], p=[0.55, 0.25, 0.08, 0.12])
    tissue[tissue == Tissue.Ao] = 0
    tissue[tuple(aortic[0].T)] = Tissue.PA if kind == "transposed" else Tissue.Ao
    start = aortic[1].copy()
    if kind != "arch":
        fork = _cut_trunk(tissue, pulmonary, aortic[0])
        if kind == "transposed":
            tissue[tuple(pulmonary[0].T)] = Tissue.Ao
            start = pulmonary[1].copy()
            bend = (aortic[1] + fork) / 2 + (2, -3, 0, 0)
            add_tube(tissue, Tissue.PA, [aortic[1] * (1, 1, 1, 0.9), bend, fork])
        else:
            start[3] *= 1.25
        if kind == "trunk":
            add_tube(tissue, Tissue.PA, [(start + (6, 4, 3, 0)) * (1, 1, 1, 0.7), fork])
    _draw_aorta(tissue, start, layout, rng)
    return True


def _cut_trunk(tissue: np.ndarray, root: tuple[np.ndarray, ...], spared: np.ndarray) -> np.ndarray:
    """Remove the pulmonary trunk, and give the place and radius of its fork."""
    kept = tissue[tuple(spared.T)]
    tissue[tuple(spared.T)] = 0
    voxels = voxels_of(tissue == Tissue.PA)
    trunk = np.linalg.norm(voxels - root[0].mean(0), axis=1) < 24
    tissue[tuple(voxels[trunk].T)] = 0
    tissue[tuple(spared.T)] = kept
    rest = voxels[~trunk] if (~trunk).sum() > 50 else voxels
    middle = (extreme(rest, LEFT) + extreme(rest, -LEFT)) / 2
    fork = np.append((nearest(rest, middle) + nearest(rest, root[1][:3])) / 2, 6.5)
    for side in (LEFT, -LEFT):
        branch = rest[(rest - fork[:3]) @ side > 0]
        if len(branch):
            add_tube(tissue, Tissue.PA, [fork, np.append(branch.mean(0), 4.5)])
    return fork


def _draw_aorta(tissue: np.ndarray, start: np.ndarray, layout: Layout, rng: Random) -> None:
    side = -layout.arch_side if rng.random() < 0.3 else layout.arch_side
    top = layout.arch - 7 + rng.normal(0, 3)
    depth = layout.spine - start[1]
    wide, low = start[3] * rng.uniform(0.8, 1.15), rng.uniform(4.3, 6.3)
    # Some arches are small all along, and some pinch or end just past the last branch.
    arch = rng.uniform(3.2, 5) if rng.random() < 0.25 else 0.5 * (wide + low)
    waist = rng.choice([low, rng.uniform(1, 3), 0.01], p=[0.72, 0.23, 0.05])
    rise = np.array([(start[0] + top) / 2, start[1], 0.6 * start[2] + 0.4 * (layout.midline - 12)])
    front = layout.at(top - 4, 0.8 * depth, -4 + 3 * side)
    for turn in (side, -side) if rng.random() < 0.05 else (side,):
        crown = layout.at(top, 0.4 * depth, 10 * turn)
        isthmus = layout.at(top - 7, 0.1 * depth - 2, 12 * side)
        path = [
            start,
            [*rise, wide],
            [*front, (wide + arch) / 2],
            [*crown, arch],
            [*isthmus, waist],
        ]
        path += [[*layout.at(top - 19, -3, 12 * side), 1.1 * low]]
        path += [[*layout.at(layout.centre[0], -2, 11 * side), low]]
        path += [[*layout.at(layout.low[0] - 45, 7, 4 * layout.arch_side), 0.9 * low]]
        add_tube(tissue, Tissue.Ao, np.array(path) + rng.normal(0, (1, 1, 1, 0), (8, 4)))


def finish_aorta(tissue: np.ndarray, layout: Layout, rng: Random) -> None:
    """Add the arteries of the neck and arms, and carry the aorta on to the diaphragm."""
    voxels = voxels_of(tissue == Tissue.Ao)
    arch = voxels[voxels[:, 0] > voxels[:, 0].max() - 11]
    front, back = extreme(arch, -BACK), extreme(arch, BACK)
    side = np.sign(back[2] - front[2] + 0.1)
    calibre = rng.uniform(0.75, 1.25)
    for share, across, radius in ((0.1, -1, 4.0), (0.35, 1, 2.7), (0.62, 1, 3.0)):
        start = nearest(arch, front + share * (back - front))
        outward = across * side
        middle = layout.at(start[0] + 24, 20 - 12 * share, outward * 13) + rng.normal(0, 2, 3)
        trunk = [[*start, radius * calibre], [*middle, 0.9 * radius * calibre]]
        ends = []
        if share < 0.5:
            ends.append(wander(middle, UP + 0.1 * outward * LEFT, 45, (2.6 * calibre, 2.2), rng))
        if share != 0.35:
            turns = middle + np.array([(0, 0, 0), (11, 2, 14), (8, 3, 38), (2, 5, 60)]) * (
                1,
                1,
                outward,
            )
            ends.append(np.column_stack([turns, np.linspace(2.7, 2, 4) * calibre]))
        add_tube(tissue, Tissue.Ao, trunk, *ends)

    behind = voxels[voxels[:, 1] > layout.spine - 16]
    if len(behind) > 50 and behind[:, 0].min() > layout.low[0] - 35:
        bottom = extreme(behind, -UP, 8)
        radius = radius_near_bottom(behind, least=3.5)
        end = layout.at(layout.low[0] - 45, 7, 0.4 * (bottom[2] - layout.midline))
        add_tube(tissue, Tissue.Ao, [[*bottom, radius], [*end, 0.9 * radius]])


def add_duct(tissue: np.ndarray, layout: Layout, rng: Random, over: tuple[int, ...]) -> None:
    """A patent arterial duct, from the top of the pulmonary fork to the aorta behind it."""
    aorta = voxels_of(tissue == Tissue.Ao)
    aorta = aorta[aorta[:, 1] > layout.spine - 14]
    if len(aorta) and (tissue == Tissue.PA).any():
        end = nearest(aorta, layout.at(layout.arch - 16, 6, 0))
        start = nearest(voxels_of(largest_component(tissue == Tissue.PA)), end - (4, 18, 0))
        radius = rng.uniform(2, 6)
        add_tube(tissue, Tissue.PA, [[*start, radius], [*end, radius]], over=over)
