"""Landmarks of a heart's blood pools, in voxels, from which its surroundings are drawn."""

from dataclasses import dataclass

import numpy as np

from wholeheart.core.structures import is_any
from wholeheart.synthesis.shapes import voxels_of
from wholeheart.synthesis.tissue import ATRIUM_BLOOD, CHAMBER_BLOOD, Tissue


@dataclass(frozen=True)
class Layout:
    centre: np.ndarray
    low: np.ndarray  # The corners of the chambers' box.
    high: np.ndarray
    midline: float
    spine: float  # How far back its front is.
    descending: np.ndarray  # The descending aorta, behind the atria.
    carina: float  # Its height.
    arch: float  # The height of its top.

    @classmethod
    def of(cls, tissue: np.ndarray) -> "Layout":
        sparse = tissue[::2, ::2, ::2]
        chambers, atria, aorta = (
            2 * voxels_of(is_any(sparse, labels))
            for labels in (CHAMBER_BLOOD, ATRIUM_BLOOD, (Tissue.Ao,))
        )
        centre = chambers.mean(0)
        low, high = np.percentile(chambers, (0.2, 99.8), axis=0)
        rear = atria[atria[:, 1] > np.percentile(atria[:, 1], 70)].mean(0)
        behind = aorta[(abs(aorta[:, 0] - rear[0] + 5) < 15) & (aorta[:, 1] > rear[1] + 3)]
        descending = behind.mean(0) if len(behind) > 20 else rear + (0, 18, 8)
        midline = 0.5 * (descending[2] + rear[2]) - 2 * np.sign(descending[2] - rear[2])
        arch = float(np.clip(aorta[:, 0].max(), high[0] + 22, high[0] + 45))
        spine = max(descending[1], rear[1] + 13)
        return cls(centre, low, high, midline, spine, descending, 0.5 * (high[0] + arch) - 3, arch)

    @property
    def arch_side(self) -> int:
        """1 for a left aortic arch, -1 for a right one."""
        return 1 if self.descending[2] > self.midline else -1

    @property
    def heart_side(self) -> int:
        """1 unless the heart lies well to the right."""
        return 1 if self.centre[2] > self.midline - 6 else -1

    def at(self, height: float, before_spine: float, left: float) -> np.ndarray:
        return np.array([height, self.spine - before_spine, self.midline + left])
