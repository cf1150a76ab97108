"""The chests and dressed hearts from which training scans are put together."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from wholeheart.structures import Label
from wholeheart.synthesis.chests import depth_in_wall, without_heart
from wholeheart.synthesis.hearts import dress
from wholeheart.synthesis.tissue import IN_HEART, SPACING_MM
from wholeheart.training.source import EVERYTHING, Mix, Scene, View
from wholeheart.training.tensors import Random
from wholeheart.volume import Grid, Volume
from wholeheart.walls import chambers_with_walls

HU_STEP = 10  # The packed file holds Hounsfield units in steps of this size.
# How many tissue maps each heart gets, as (adult, child), by its group in the packed file.
_VARIANTS = {"usual": (2, 3), "simple": (0, 4), "complex": (0, 1)}


@dataclass(frozen=True)
class Heart:
    """A tissue map with its landmarks, in millimetres from its first voxel and in array order."""

    tissue: np.ndarray
    spacing: float
    centre: np.ndarray
    volume_ml: float
    # The lower front and upper back of the heart with its descending aorta.
    low: np.ndarray
    high: np.ndarray
    midline: float

    @classmethod
    def measure(cls, tissue: np.ndarray) -> "Heart":
        sparse = tissue[::2, ::2, ::2]
        step = 2 * SPACING_MM
        heart = np.argwhere(sparse >= IN_HEART) * step
        aorta = np.argwhere(sparse == Label.Ao) * step
        centre = heart.mean(0)
        low, high = np.percentile(heart, (0.5, 99.5), axis=0)
        descending = aorta[(aorta[:, 0] < high[0]) & (aorta[:, 1] > centre[1] + 25)]
        behind = descending.mean(0) if len(descending) else centre + (0, 70, 0)
        high[1] = max(behind[1], high[1])
        midline = 0.6 * behind[2] + 0.4 * centre[2]
        return cls(tissue, SPACING_MM, centre, len(heart) * step**3 / 1000, low, high, midline)

    @cached_property
    def chambers(self) -> np.ndarray:
        return chambers_with_walls(self.tissue % IN_HEART, self.tissue >= IN_HEART)

    def coarsened(self, factor: int) -> "Heart":
        tissue = self.tissue[::factor, ::factor, ::factor].copy()
        return replace(self, tissue=tissue, spacing=self.spacing * factor)


@dataclass(frozen=True)
class Chest:
    """A real scan, with and without its own heart."""

    heart: Heart
    hu: np.ndarray
    emptied: np.ndarray
    wall_depth_mm: np.ndarray
    has_contrast: bool

    def __post_init__(self) -> None:
        for array in (self.hu, self.emptied):
            array[:, [0, -1]] = array[:, :, [0, -1]] = -1000  # Sampling repeats the edges.

    def coarsened(self, factor: int) -> "Chest":
        heart = self.heart.coarsened(factor)
        hu, emptied, depth = (
            Volume(array, Grid.upright(array.shape, 1.0))
            .resample(Grid.upright(heart.tissue.shape, factor))
            .array
            for array in (self.hu, self.emptied, self.wall_depth_mm)
        )
        return Chest(heart, hu, emptied, depth, self.has_contrast)


@dataclass(frozen=True)
class Library:
    chests: list[Chest]
    adult_hearts: list[Heart]
    child_hearts: list[Heart]

    @classmethod
    def build(cls, pack: Path, cache: Path) -> "Library":
        """Dress the packed hearts. Each is kept in `cache`, since that takes seconds."""
        library = cls([], [], [])
        cache.mkdir(parents=True, exist_ok=True)
        with np.load(pack) as arrays:
            for seed, key in enumerate(arrays.files):
                group, name = key.split("/")
                if group == "hu":
                    hu, tissue = arrays[key] * np.float32(HU_STEP), arrays[f"tissue/{name}"]
                    contrast = bool(hu[tissue == Label.Ao].mean() > 120)
                    emptied = without_heart(hu, tissue)
                    depth = depth_in_wall(hu, tissue) * SPACING_MM
                    heart = Heart.measure(tissue)
                    library.chests.append(Chest(heart, hu, emptied, depth, contrast))
                adults, children = _VARIANTS.get(group, (0, 0))
                for variant in range(adults + children):
                    child = variant >= adults
                    stored = cache / f"{name}-{variant}.npy"
                    if not stored.exists():
                        rng = np.random.default_rng([seed, variant])
                        np.save(cache / "partial.npy", dress(arrays[key], rng, child=child))
                        (cache / "partial.npy").replace(stored)
                    hearts = library.child_hearts if child else library.adult_hearts
                    hearts.append(Heart.measure(np.load(stored)))
        return library

    def draw(self, view: View, rng: Random, device: torch.device, mix: Mix = EVERYTHING) -> Scene:
        from wholeheart.training.scenes import draw_scene

        return draw_scene(self, view, rng, device, mix)

    def coarsened(self, factor: int) -> "Library":
        if factor == 1:
            return self
        return Library(
            [chest.coarsened(factor) for chest in self.chests],
            [heart.coarsened(factor) for heart in self.adult_hearts],
            [heart.coarsened(factor) for heart in self.child_hearts],
        )
