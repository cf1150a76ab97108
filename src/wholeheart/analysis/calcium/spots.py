"""The connected spots of 130 HU or more, sorted by how they lie to the heart."""

from dataclasses import dataclass

import cc3d
import numpy as np

from wholeheart.analysis.calcium.agatston import THRESHOLD_HU
from wholeheart.analysis.calcium.kinds import BESIDE_ARTERY_MM, ON_ARTERY_MM, OUTLINE_ERROR_MM
from wholeheart.analysis.calcium.landmarks import Landmarks
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume

_METAL_HU = 2000  # Beyond the densest bone.
_BONE_MM3 = 500
_THICKEST_PLAQUE_MM = 10
_PROXIMAL_MM = 30


@dataclass(frozen=True)
class Spots:
    """`numbers` lies on the scan's grid. The flags are indexed by a spot's number."""

    numbers: np.ndarray
    is_candidate: np.ndarray
    is_metal: np.ndarray
    is_bone: np.ndarray


def find_spots(scan: Volume, above_noise: np.ndarray, landmarks: Landmarks) -> Spots:
    """Candidates have a voxel `above_noise`, and lie mostly in the heart or just above it."""
    bright = np.ascontiguousarray(scan.array >= THRESHOLD_HU)
    numbers, count = cc3d.connected_components(bright, return_N=True, out_dtype=np.uint32)
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(bright), bright.shape))
    where, owners = landmarks.at(voxels, [Label.Ao]), numbers[bright]
    near = (where.depth >= -OUTLINE_ERROR_MM) | where.is_at_origin
    # Some outlines leave out the arteries' first parts.
    near |= (where.to_artery <= BESIDE_ARTERY_MM) & (where.to[Label.Ao] <= _PROXIMAL_MM)
    on_artery = where.to_artery <= ON_ARTERY_MM
    aortic = (where.to[Label.Ao] <= OUTLINE_ERROR_MM) & ~on_artery
    metal = scan.array[bright] >= _METAL_HU

    def tally(flags: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(owners[flags], minlength=2 * count + 1)

    # Plaque in the aortic root often runs on into a coronary artery. Part the two.
    beyond = near & (where.to[Label.Ao] > _THICKEST_PLAQUE_MM)
    runs_on = tally(beyond | on_artery) > 0
    owners[aortic & (runs_on & (tally(metal) == 0))[owners]] += count
    numbers[bright] = owners

    sizes = tally()
    # A pacing lead lies mostly outside the heart, as a rib does.
    is_lead = tally(metal & (where.depth > OUTLINE_ERROR_MM)) > 0
    is_within = (tally(near) > sizes / 2) | is_lead
    is_large = 1000 * sizes * scan.grid.voxel_ml > _BONE_MM3
    return Spots(
        numbers=numbers,
        is_candidate=is_within & (tally(above_noise[bright]) > 0),
        is_metal=tally(metal) > 0,
        is_bone=is_large & ~is_within & (tally(aortic) <= sizes / 2),
    )
