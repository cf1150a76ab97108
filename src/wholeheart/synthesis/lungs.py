"""The arteries, veins and airways of a generated thorax, lobe by lobe."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.structures import is_any
from wholeheart.core.vectors import unit
from wholeheart.synthesis import hila
from wholeheart.synthesis.layout import Layout
from wholeheart.synthesis.shapes import LEFT, Random, add_tube, extreme, nearest, voxels_of
from wholeheart.synthesis.tissue import ALL_BLOOD, SPACING_MM, Tissue
from wholeheart.synthesis.trees import Tree, filled_by, room_in

_IN_SAC = (Tissue.PERICARDIUM, Tissue.FAT, Tissue.CORONARY)
_FREE = (0, Tissue.LUNG, Tissue.MEDIASTINUM, Tissue.THYMUS, Tissue.THIN_WALL, *_IN_SAC)
_YIELDING = (*_FREE, Tissue.MUSCLE, Tissue.GROOVE, Tissue.GUT)
_LEAST_STUMP = 50  # Voxels of a drawn pulmonary artery.
_LABELLED_RADIUS = 0.85  # Radiologists leave out what is thinner, and so fainter.


@dataclass(frozen=True)
class _Build:
    """What a patient's two lungs share."""

    flow: float  # Shunts flood the lungs, and a narrow outlet starves them.
    veins: float  # Their calibre, beside the arteries'.
    taper: float  # Murray's power.
    crowding: float
    gap: float  # Between vessels that meet.
    airway: float  # The trachea's radius.

    @classmethod
    def random(cls, rng: Random) -> "_Build":
        rest = rng.uniform((0.32, 0.7, -0.9, 2.8), (0.38, 1.4, 0.7, 5))
        return cls(*np.exp(rng.normal(0, 0.14, 2)), *rest)


@dataclass(frozen=True)
class _Lung:
    hilum: hila.Hilum
    side: int
    origin: np.ndarray
    to_voxels: np.ndarray  # From the hilum's millimetres.
    voxels: np.ndarray
    build: _Build

    def placed(
        self, courses: Iterable[hila.Course], rng: Random, spread: float = 0.035
    ) -> list[np.ndarray]:
        """In voxels. Points stray more the further out they lie."""
        return [
            self.origin
            + rng.normal(path, spread * np.linalg.norm(path, axis=1)[:, None]) @ self.to_voxels
            for path in map(np.array, courses)
        ]

    def behind_fissure(self, points: np.ndarray) -> np.ndarray:
        up, back, _ = ((points - self.origin) @ np.linalg.inv(self.to_voxels)).T
        return back > np.interp(up, *hila.FISSURE)

    def fill(
        self, tree: Tree, segmental: tuple[hila.Course, ...], radius: float, rng: Random
    ) -> None:
        """Grow a tree from its trunks into the segments, and on to the lung's edge."""
        trunk = len(tree.points)
        tree.add_paths(self.placed([own for own in segmental if rng.random() < 0.94], rng, 0.1))
        count = int(np.clip(len(self.voxels) / 85, 200, 400) * self.build.crowding)
        tips = rng.choice(self.voxels, count)
        far = np.linalg.norm(tips - self.origin, axis=1) * rng.uniform(0.6, 1, count)
        tips = tips[np.argsort(-far)]
        for lower in (False, True):
            sources = self.behind_fissure(tree.points) == lower
            sources[:trunk] = False
            tree.reach(tips[self.behind_fissure(tips) == lower], sources, rng)
        tree.share_flow(radius, self.build.taper)


def add_lung_trees(tissue: np.ndarray, layout: Layout, rng: Random) -> None:
    room = room_in(is_any(tissue, (*_FREE, Tissue.PA, Tissue.PV)))
    aired = 2 * voxels_of((tissue[::2, ::2, ::2] == Tissue.LUNG) & (room > 2.5))
    stump = voxels_of(tissue == Tissue.PA)
    atrium = voxels_of(is_any(tissue, _drains(tissue)))
    rear = atrium[atrium[:, 1] > np.percentile(atrium[:, 1], 45)]
    # A mirrored heart has mirrored lungs, and a few have two of one kind.
    right = _side_of_right_atrium(tissue, atrium)
    kinds = {right: hila.RIGHT, -right: hila.LEFT}
    if rng.random() < 0.04:
        kinds = dict.fromkeys(kinds, kinds[rng.choice([-1, 1])])
    origins = {side: _origin(stump, side, kinds[side], layout) for side in kinds}
    height = (origins[-1][0] + origins[1][0]) / 2 + rng.uniform(5, 11)
    carina, build = layout.at(height, rng.uniform(6, 11), 0), _Build.random(rng)

    trachea = [[*layout.at(len(tissue), 15, 0), build.airway], [*carina, build.airway]]
    add_tube(tissue, Tissue.AIR, trachea, over=_YIELDING)
    trees = []
    for side, hilum in kinds.items():
        own = aired[(aired[:, 2] - layout.midline) * side > 6]
        if len(own) > 1000:
            scale = rng.uniform((0.7, 0.8, 0.8), (1.05, 1.15, 1.2)) * (1, 1, side) / SPACING_MM
            to_voxels = np.diag(scale) + rng.normal(0, 0.05, (3, 3))
            lung = _Lung(hilum, side, origins[side], to_voxels, own, build)
            trees.append(_trees_of(lung, stump, rear, carina, room, rng))
    if trees:
        arteries, veins, airways, twigs = map(np.concatenate, zip(*trees, strict=True))
        _draw(tissue, arteries, veins, airways, twigs, rng)


def _trees_of(
    lung: _Lung,
    stump: np.ndarray,
    atrium: np.ndarray,
    carina: np.ndarray,
    room: np.ndarray,
    rng: Random,
) -> tuple[np.ndarray, ...]:
    """The segments of a lung's arteries, veins, airways and twigs."""
    hilum, build = lung.hilum, lung.build
    bronchi = Tree.rooted(carina)
    bronchi.add_paths(lung.placed(hilum.bronchi, rng))
    bronchi.share_flow(0.85 * build.airway)
    bronchi.radii = bronchi.radii.clip(0.45 * build.airway)

    start, width = _end_of(stump, lung.origin, lung.side)
    size = (len(lung.voxels) / 30_000) ** 0.12
    radius = np.clip(2.75 * width**0.4 * size * build.flow * rng.uniform(0.9, 1.1), 2.8, 8)
    arteries = Tree.rooted(start)
    arteries.add_paths(lung.placed(hilum.arteries, rng))
    trunk = len(arteries.points)
    lung.fill(arteries, hilum.segmental_arteries, radius, rng)
    arteries.settle(room, [bronchi], build.gap)
    bronchi.settle(room, [arteries], 0.5)
    beside = _bronchi_beside(arteries, trunk, lung, rng.uniform(0.4, 1) * build.airway / radius)

    courses = lung.placed(hilum.veins, rng)
    veins = Tree.rooted(*(_inside(atrium, course[0], 7)[0] for course in courses))
    for root, course in enumerate(courses):
        veins.add_paths([course], root)
    lung.fill(veins, hilum.segmental_veins, min(radius * build.veins, 8), rng)
    veins.settle(room, [arteries, bronchi, beside], build.gap)

    bronchi.add_paths(beside.points[beside.parents == np.arange(len(beside.points)), None])
    joints = len(bronchi.points) - len(bronchi.radii)
    bronchi.radii = np.append(bronchi.radii, [0.35 * build.airway] * joints)
    absent = len(stump) <= _LEAST_STUMP or rng.random() < 0.015
    return (
        arteries.segments()[: 0 if absent else None],
        veins.segments(),
        np.concatenate([bronchi.segments(), beside.segments()]),
        np.concatenate([arteries.twigs(rng), veins.twigs(rng)]),
    )


def _drains(tissue: np.ndarray) -> tuple[Tissue, Tissue]:
    return Tissue.PV, Tissue.LA if (tissue == Tissue.LA).any() else Tissue.RA


def _side_of_right_atrium(tissue: np.ndarray, left_atrium: np.ndarray) -> int:
    right_atrium = voxels_of(is_any(tissue, (Tissue.RA, Tissue.IVC)))
    return 1 if len(right_atrium) and right_atrium[:, 2].mean() > left_atrium[:, 2].mean() else -1


def _origin(stump: np.ndarray, side: int, hilum: hila.Hilum, layout: Layout) -> np.ndarray:
    """Near the end of the drawn artery, unless that is far from where a hilum can be."""
    ends = ((-25, 12, 22), (8, 24, 32)) if hilum is hila.RIGHT else ((-20, 3, 16), (12, 15, 27))
    usual = np.array(
        [layout.at(layout.carina + up, before, side * out) for up, before, out in ends]
    )
    if len(stump) <= _LEAST_STUMP:
        return usual.mean(0)
    end = extreme(stump, side * LEFT + (0, 0.6, 0), 6)
    return (end - (0, 3, 0) if hilum is hila.LEFT else end).clip(usual.min(0), usual.max(0))


def _end_of(stump: np.ndarray, origin: np.ndarray, side: int) -> tuple[np.ndarray, float]:
    """A point inside the drawn artery, short of the hilum, and about its radius there."""
    if len(stump) <= _LEAST_STUMP:
        return origin, 3
    point, count = _inside(stump, origin - 7 * side * LEFT, 8)
    return point, float(np.sqrt(count / 13 / np.pi))


def _inside(voxels: np.ndarray, point: np.ndarray, reach: float) -> tuple[np.ndarray, int]:
    """The middle and number of the `voxels` within `reach` of the one nearest to a point."""
    near = voxels[np.linalg.norm(voxels - nearest(voxels, point), axis=1) < reach]
    return nearest(near, near.mean(0)), len(near)


def _bronchi_beside(arteries: Tree, trunk: int, lung: _Lung, width: float) -> Tree:
    """A bronchus lies outside its artery in the upper lobes, and inside it lower down."""
    high = np.tanh((arteries.points[:, :1] - lung.origin[0] + 5) / 5)
    aside = high * lung.side * LEFT + (-0.4, 0, 0) + (0, 0.3, 0) * (high - 0.5)
    headings = arteries.headings + arteries.headings[arteries.parents]
    aside = unit(aside - 0.9 * unit(headings) * (aside * unit(headings)).sum(1, keepdims=True))
    radii = np.where(arteries.radii > 0.9, width * arteries.radii, 0)
    points = arteries.points + aside * (arteries.radii + radii + 0.4)[:, None]
    nodes = np.arange(len(points))
    parents = np.where(arteries.parents < trunk, nodes, arteries.parents)
    return Tree(points[trunk:], parents[trunk:] - trunk, radii[trunk:])


def _draw(
    tissue: np.ndarray,
    arteries: np.ndarray,
    veins: np.ndarray,
    airways: np.ndarray,
    twigs: np.ndarray,
    rng: Random,
) -> None:
    """Turn the share of each voxel that the segments fill into tissues."""
    vessels = np.concatenate([arteries, veins])
    thin = vessels[:, 1, 3] < _LABELLED_RADIUS
    # Nodes and loose tissue wrap the hila.
    cuffs = np.concatenate([vessels[vessels[:, 1, 3] > 3], airways[airways[:, 1, 3] > 2.2]])
    cuffs = cuffs + (0, 0, 0, rng.uniform(0.3, 2)) + rng.normal(0, (0.8, 0.8, 0.8, 0), cuffs.shape)
    faint = np.concatenate([twigs[rng.random(len(twigs)) < rng.uniform(0.4, 1)], vessels[thin]])
    shares = [
        filled_by(own, tissue.shape)
        for own in (
            *(own[own[:, 1, 3] >= _LABELLED_RADIUS] for own in (arteries, veins)),
            *(faint, cuffs, airways + (0, 0, 0, rng.uniform(0.2, 0.8)), airways),
        )
    ]
    # A wall parts each tree from the pools that it only passes.
    walled = [
        grown(is_any(tissue, tuple({*ALL_BLOOD} - {*own})))
        for own in ((Tissue.PA,), _drains(tissue))
    ]
    touched = np.flatnonzero(np.maximum.reduce(shares))
    artery, vein, twig, cuff, wall, air = (share.ravel()[touched] for share in shares)
    artery, vein = artery * ~walled[0].ravel()[touched], vein * ~walled[1].ravel()[touched]
    before = tissue.ravel()[touched]
    in_lung, yields = before == Tissue.LUNG, is_any(before, _YIELDING)
    aired, is_artery = in_lung & (cuff < 50), artery >= vein
    blood = np.maximum(artery, vein)
    partial = np.maximum.reduce([blood, twig, (0.5 * (wall - air.clip(max=wall))).astype(np.uint8)])
    choices = (
        (yields & (np.minimum(artery, vein) > 25) & (blood < 70), Tissue.THIN_WALL),
        (aired & (blood > 45) & (blood < 80), np.where(is_artery, Tissue.PA_RIM, Tissue.PV_RIM)),
        (yields & (blood > 45), np.where(is_artery, Tissue.PA, Tissue.PV)),
        (yields & (air > 55), Tissue.AIR),
        (in_lung & ~aired, Tissue.MEDIASTINUM),
        (in_lung & (partial > 55), Tissue.THICK_TWIG),
        (in_lung & (partial > 30), Tissue.TWIG),
        (in_lung & (partial > 10), Tissue.FAINT_TWIG),
    )
    places, values = zip(*choices, strict=True)
    tissue.ravel()[touched] = np.select(places, values, before)
