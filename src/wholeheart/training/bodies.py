"""The tissue maps and real chests from which training scans are put together."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import ndimage

from wholeheart.core.masks import grown
from wholeheart.core.volume import Grid, Volume
from wholeheart.core.walls import chambers_with_walls
from wholeheart.synthesis.shapes import centroid
from wholeheart.synthesis.tissue import IN_HEART, LABEL_OF, SPACING_MM, Tissue
from wholeheart.training.residents import Masks, Resident


@dataclass(frozen=True)
class TissueMap:
    """With its landmarks, in millimetres from its first voxel and in array order."""

    tissue: Resident
    spacing: float
    centre: np.ndarray
    volume_ml: float
    # The lower front and upper back of the heart with its descending aorta.
    low: np.ndarray
    high: np.ndarray
    midline: float
    landmarks: dict[str, np.ndarray]  # The centres of some pools and valves.
    aorta: np.ndarray  # Points deep in it.
    descending: np.ndarray  # For each slice, the (y, x) of its middle, and 1 where it runs.

    @classmethod
    def measure(cls, tissue: Resident) -> "TissueMap":
        sparse, step = tissue.read()[::2, ::2, ::2], 2 * SPACING_MM
        heart = np.argwhere(sparse >= IN_HEART) * step
        aorta = np.argwhere(sparse == Tissue.Ao) * step
        centre = heart.mean(0)
        low, high = np.percentile(heart, (0.5, 99.5), axis=0)
        descending = aorta[(aorta[:, 0] < high[0]) & (aorta[:, 1] > centre[1] + 25)]
        behind = descending.mean(0) if len(descending) else centre + (0, 70, 0)
        course = _course_of(np.vstack([descending, behind]), len(tissue.read()))
        high[1] = max(behind[1], high[1])
        midline, volume_ml = 0.6 * behind[2] + 0.4 * centre[2], len(heart) * step**3 / 1000

        plain = sparse % IN_HEART
        places = {own.name: plain == own for own in (Tissue.LV, Tissue.RV, Tissue.RA, Tissue.SVC)}
        for valve, beyond in (("mitral", Tissue.LA), ("aortic", Tissue.Ao)):
            places[valve] = grown(places["LV"]) & (plain == beyond)
        landmarks = {n: centroid(own) * step if own.any() else centre for n, own in places.items()}
        deep = np.argwhere(~grown(plain != Tissue.Ao, 2)) * step
        return cls(
            tissue, SPACING_MM, centre, volume_ml, low, high, midline, landmarks, deep, course
        )

    @cached_property
    def chambers(self) -> Resident:
        """Labels 1-4 with their walls."""
        tissue = self.tissue.read()
        return Resident(cache(lambda: chambers_with_walls(LABEL_OF[tissue], tissue >= IN_HEART)))

    def coarsened(self, factor: int) -> "TissueMap":
        tissue = Resident(lambda: self.tissue.read()[::factor, ::factor, ::factor].copy())
        return replace(self, tissue=tissue, spacing=self.spacing * factor)


def _course_of(points: np.ndarray, slices: int) -> np.ndarray:
    heights = np.unique(points[:, 0])
    middles = np.array([points[points[:, 0] == height, 1:].mean(0) for height in heights])
    every = np.arange(slices) * SPACING_MM
    y, x = (ndimage.gaussian_filter1d(np.interp(every, heights, own), 5) for own in middles.T)
    return np.array([y, x, np.interp(every, heights[-1] + np.array([15, 55]), (1, 0))])


@dataclass(frozen=True)
class Chest:
    """A real scan: as it is, `plain` without contrast, and `emptied` of its heart.

    `with_trees` is its tissue map with the lungs' arteries and veins, as far as they are known.
    """

    heart: TissueMap
    with_trees: TissueMap
    has_trees: bool
    has_contrast: bool
    own: Masks | None
    hu: Resident
    plain: Resident
    emptied: Resident
    wall_depth_mm: Resident
    from_heart_mm: Resident

    def coarsened(self, factor: int) -> "Chest":
        def averaged(part: Resident) -> Resident:
            fine = Volume(part.read(), Grid.upright(part.read().shape, 1.0))
            coarse = fine.resample(fine.grid.crop((slice(None, None, factor),) * 3)).array
            coarse[:, [0, -1]] = coarse[:, :, [0, -1]] = fine.array[0, 0, 0]
            return Resident(lambda: coarse)

        parts = self.hu, self.plain, self.emptied, self.wall_depth_mm, self.from_heart_mm
        heart = self.heart.coarsened(factor)
        return Chest(heart, heart, False, self.has_contrast, None, *map(averaged, parts))
