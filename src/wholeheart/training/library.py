"""The source of synthetic scans: real chests, and patients generated from drawn hearts."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from wholeheart.synthesis.patients import draw_adult, draw_child
from wholeheart.training.bodies import Chest, Heart
from wholeheart.training.scenes import made_scene, real_scene
from wholeheart.training.source import EVERYTHING, Mix, Scene, View
from wholeheart.training.tensors import Random

HU_STEP = 10  # The packed file holds Hounsfield units in steps of this size.
# How often a child gets each heart, by its group in the packed file. Few come after surgery.
_WEIGHTS = {"usual": 3.0, "simple": 4.0, "complex": 2.0, "operated": 0.7}
_ADULT_EVERY = 6


@dataclass(frozen=True)
class Library:
    chests: list[Chest]
    adults: list[Heart]
    children: list[Heart]

    @classmethod
    def build(cls, pack: Path, cache: Path, patients: int) -> "Library":
        """Generate that many patients. Each is kept in `cache`, since it takes seconds."""
        cache.mkdir(parents=True, exist_ok=True)
        with np.load(pack) as arrays:
            chests = [
                Chest.measure(arrays[key] * np.float32(HU_STEP), arrays[f"tissue/{key[3:]}"])
                for key in arrays.files
                if key.startswith("hu/")
            ]
        library = cls(chests, [], [])
        with ProcessPoolExecutor() as pool:
            paths = pool.map(partial(store_patient, pack, cache), range(patients))
            for number, path in enumerate(paths):
                hearts = library.adults if number % _ADULT_EVERY == 0 else library.children
                hearts.append(Heart.measure(np.load(path)))
        return library

    def draw(self, view: View, rng: Random, device: torch.device, mix: Mix = EVERYTHING) -> Scene:
        kind = rng.choice(["real", "adult", "child"], p=[mix.real, mix.adult, mix.child])
        chest = self.chests[rng.integers(len(self.chests))]
        if kind == "real":
            return real_scene(chest, view, rng, device, mix)
        hearts = self.children if kind == "child" else self.adults
        heart = hearts[rng.integers(len(hearts))]
        return made_scene(heart, chest, view, rng, device, mix, child=kind == "child")

    def coarsened(self, factor: int) -> "Library":
        if factor == 1:
            return self
        return Library(
            [chest.coarsened(factor) for chest in self.chests],
            [heart.coarsened(factor) for heart in self.adults],
            [heart.coarsened(factor) for heart in self.children],
        )


def store_patient(pack: Path, cache: Path, number: int) -> Path:
    """Generate the patient with this number, unless it is there already."""
    path = cache / f"{number}.npy"
    if path.exists():
        return path
    rng, adult = np.random.default_rng(number), number % _ADULT_EVERY == 0
    with np.load(pack) as arrays:
        groups = {key: key.split("/")[0] for key in arrays.files}
        weights = [(g == "usual") if adult else _WEIGHTS.get(g, 0) for g in groups.values()]
        key = rng.choice(list(groups), p=np.divide(weights, sum(weights)))
        pools = arrays[key]
    usual = groups[key] == "usual"
    tissue = draw_adult(pools, rng) if adult else draw_child(pools, rng, usual=usual)
    np.save(cache / f"{number}.partial.npy", tissue)
    return (cache / f"{number}.partial.npy").replace(path)
