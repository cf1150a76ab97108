"""The supply of synthetic scans: real chests, and patients generated from drawn hearts."""

import csv
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from wholeheart.cases.datasets import Case
from wholeheart.core.structures import is_any
from wholeheart.core.threads import single_threaded, usable_cores
from wholeheart.core.volume import Grid, bounding_box, resample_labels
from wholeheart.io.label_maps import read_label_map
from wholeheart.io.output import updated_path
from wholeheart.methods.inference.framing import (
    ANGIOGRAM_SPACING_MM,
    CUBE_SIDE,
    POOL_SIDE,
    fine_spacing,
)
from wholeheart.methods.inference.model import MAPPED
from wholeheart.synthesis.chests import (
    chest_tissue,
    depth_in_wall,
    has_contrast,
    without_contrast,
    without_heart,
)
from wholeheart.synthesis.hearts import to_adult_size
from wholeheart.synthesis.patients import draw_adult, draw_child
from wholeheart.synthesis.shapes import distance_to
from wholeheart.synthesis.tissue import SPACING_MM, Tissue
from wholeheart.training.bodies import Chest, TissueMap
from wholeheart.training.residents import Masks, Resident
from wholeheart.training.scenes import Mix, made_scene, real_scene
from wholeheart.training.stages import Stage
from wholeheart.training.subjects import Framing, Picker, Subject, Viewport
from wholeheart.training.tensors import Random, jitter, log_uniform

_EVERYTHING = Mix(real=0.5, adult=0.15, child=0.35, adult_contrast=0.45)
_MIXES = {
    # Two in five are angiograms, on the finer voxels that `fused` gives them.
    "heart": (
        *[Mix(0.22, 0.02, 0.76, 1.0, fine=True, rolled=0.03)] * 2,
        *[Mix(0.68, 0.2, 0.12, 0.5)] * 3,
    ),
    "pool": (Mix(0.2, 0.05, 0.75, adult_contrast=1.0, cut_off=False, bright=True),),
    "slices": (Mix(0.75, 0.17, 0.08, adult_contrast=0.4, cut_off=False, rolled=0.02),),
}
LUNG_TREES = {"Lung arteries": Tissue.PA, "Lung veins": Tissue.PV}  # Segments beyond the hila.
_FIRST_PATIENTS = 60
_ADULT_EVERY = 4
_OPERATED = ("Glenn", "Fontan", "AtrialSwitch", "Rastelli")
# Without contrast these cannot be told from the usual arrangement, and with it they are rare.
_COMPLEX = (
    *("Dextrocardia", "InvertedVentricles", "InvertedAtria", "SuperoinferiorVentricles"),
    *("SingleVentricle", "CommonAtrium", "DILV", "DIDORV", "Heterotaxy"),
)
# How often a child gets each kind of heart. Few come after surgery.
_WEIGHTS = {"usual": 3.0, "simple": 4.0, "complex": 2.0, "operated": 0.7}


@dataclass(frozen=True)
class Library:
    chests: list[Chest]
    adults: list[TissueMap]
    children: list[TissueMap]

    @classmethod
    @contextmanager
    def building(
        cls, chests: list[Case], hearts: Path, kept: Path, patients: int
    ) -> Iterator["Library"]:
        """One that can be drawn from while it grows to that many patients, as each takes seconds.

        All is kept in the folder `kept`. `hearts` holds HVSMR-2.0's `labels` and `diagnoses.csv`.
        """
        adults: list[TissueMap] = []
        children: list[TissueMap] = []

        def add(number: int, made: Future[TissueMap]) -> None:
            if not made.cancelled():
                (children if number % _ADULT_EVERY else adults).append(made.result())

        # One core is left to the training.
        pool = ProcessPoolExecutor(max(usable_cores() - 1, 1))
        try:
            real = [pool.submit(_chest, case, kept) for case in chests]
            make = partial(_patient, _kinds_of(hearts), kept)
            for number, made in enumerate([pool.submit(make, n) for n in range(patients)]):
                if number < _FIRST_PATIENTS:
                    add(number, made)
                else:
                    made.add_done_callback(partial(add, number))
            yield cls([made.result() for made in real], adults, children)
        finally:
            pool.shutdown(cancel_futures=True)

    def picker(self, stage: Stage) -> Picker:
        library = self
        if stage.layer in ("body", "region"):
            library = Library(
                [chest.coarsened(3) for chest in self.chests],
                [heart.coarsened(3) for heart in self.adults],
                [heart.coarsened(3) for heart in self.children],
            )
        mixes = _MIXES.get(stage.layer, (_EVERYTHING,))
        return lambda rng: library.pick(mixes[rng.integers(len(mixes))], rng)

    def pick(self, mix: Mix, rng: Random) -> Subject:
        kind = rng.choice(["real", "adult", "child"], p=[mix.real, mix.adult, mix.child])
        framing = _random_framing(mix, rng)
        # Contrast shows where the labels belong, and so does a tree that has been followed.
        weights = np.array(
            [1 + own.has_contrast + 6 * (mix.fine and own.has_trees) for own in self.chests]
        )
        chest = self.chests[rng.choice(len(weights), p=weights / weights.sum())]
        if kind == "real":
            labelled = frozenset([*MAPPED, *(chest.own.names if chest.own else ())])
            return Subject(framing, partial(real_scene, chest, mix), labelled)
        hearts = self.children if kind == "child" else self.adults
        heart = hearts[rng.integers(len(hearts))]
        draw = partial(made_scene, heart, chest, mix, child=kind == "child")
        return Subject(framing, draw, frozenset(MAPPED))


def _random_framing(mix: Mix, rng: Random) -> Framing:
    """As for any patient from an infant to a large adult, in any field of view."""
    width, height = rng.uniform(190, 440), log_uniform(rng, 140, 520)
    extent = np.array([height, width * rng.uniform(0.65, 1), width])
    centre = CUBE_SIDE / 2 + rng.normal((0, -4, 2), (7, 3, 3))
    return Framing(
        search_voxel=log_uniform(rng, 3.5, 8.8),
        cubes=[Viewport((CUBE_SIDE,) * 3, extent / CUBE_SIDE, centre)],
        fine_voxel=ANGIOGRAM_SPACING_MM if mix.fine else fine_spacing(600),
        pool_pixel=log_uniform(rng, 185, 520) / POOL_SIDE,
        slice_zoom=0.95 * jitter(rng, 0.07),
        slice_gap=rng.choice([3.0, 5.0]),
    )


def _kinds_of(hearts: Path) -> dict[Path, str]:
    def kind(diagnosis: dict[str, str]) -> str:
        for name, columns in (("operated", _OPERATED), ("complex", _COMPLEX)):
            if any(map(diagnosis.get, columns)):
                return name
        return "simple" if diagnosis.get("DORV") or diagnosis["Category"] == "severe" else "usual"

    with (hearts / "diagnoses.csv").open(newline="") as file:
        kinds = {f"pat{int(row['Pat']):02}.nii.gz": kind(row) for row in csv.DictReader(file)}
    return {path: kinds.get(path.name, "complex") for path in sorted(hearts.glob("labels/*.gz"))}


def _patient(kinds: dict[Path, str], kept: Path, number: int) -> TissueMap:
    if not (path := kept / f"patient{number}.npy").exists():
        rng, adult = np.random.default_rng(number), number % _ADULT_EVERY == 0
        weights = np.array([own == "usual" if adult else _WEIGHTS[own] for own in kinds.values()])
        drawn = list(kinds)[rng.choice(len(kinds), p=weights / weights.sum())]
        with single_threaded():
            pools, usual = to_adult_size(read_label_map(drawn, "hvsmr")), kinds[drawn] == "usual"
            _keep(draw_adult(pools, rng) if adult else draw_child(pools, rng, usual=usual), path)
    return TissueMap.measure(_kept(path))


def _chest(case: Case, kept: Path) -> Chest:
    own = sorted(case.structures - {*MAPPED, *LUNG_TREES})
    names = ("hu", "plain", "emptied", "depth", "from_heart", "own", "with_trees", "tissue")
    paths = [kept / "+".join([case.name, *own]) / f"{name}.npy" for name in names]
    if not paths[-1].exists():
        for array, path in zip(_chest_arrays(case, own), paths, strict=True):
            _keep(array, path)
    *images, bits, with_trees, tissue = map(_kept, paths)
    heart = TissueMap.measure(tissue)
    return Chest(
        heart,
        replace(heart, tissue=with_trees),
        bool(case.structures & {*LUNG_TREES}),
        has_contrast(images[0].read(), tissue.read()),
        Masks(own, bits) if own else None,
        *images,
    )


def _chest_arrays(case: Case, own: list[str]) -> list[np.ndarray]:
    """On voxels of `SPACING_MM`, and cropped to the body."""
    loaded = case.load()
    whole = loaded.scan.volume.aligned().grid
    grid = Grid.upright(whole.spacing * whole.shape // SPACING_MM, SPACING_MM, whole.affine[:3, 3])
    image = loaded.scan.volume.resample(grid)
    image = image.crop(bounding_box(image.array > 0, margin=2))
    masks = {name: mask.resample(image.grid).array > 0.5 for name, mask in loaded.own.items()}
    hu, heart = image.array, (loaded.heart or loaded.labels).resample(image.grid).array > 0.5
    tissue = chest_tissue(hu, resample_labels(loaded.labels, image.grid).array, heart)
    with_trees = tissue.copy()
    for name in masks.keys() & LUNG_TREES:
        with_trees[masks[name] & is_any(tissue, (Tissue.NONE, Tissue.UNSURE))] = LUNG_TREES[name]
    plain = without_contrast(hu, with_trees) if has_contrast(hu, tissue) else hu
    images = [part.astype(np.int16) for part in (hu, plain, without_heart(hu, with_trees))]
    for part in images:
        part[:, [0, -1]] = part[:, :, [0, -1]] = -1000  # Sampling repeats the edges.
    distances = (depth_in_wall(hu, tissue), distance_to(heart, 2))
    images += [(part * SPACING_MM).astype(np.float16) for part in distances]
    return [*images, Masks.packed([masks[name] for name in own] or [heart[:1]]), with_trees, tissue]


def _keep(array: np.ndarray, path: Path) -> None:
    with updated_path(path) as staged:
        np.save(staged, array)


def _kept(path: Path) -> Resident:
    return Resident(partial(np.load, path, mmap_mode="c"))
