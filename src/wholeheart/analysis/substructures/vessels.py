"""The aorta and the veins, between ends that do not depend on the scan's length."""

from bisect import bisect_left

import cc3d
import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.regions import box_of_all
from wholeheart.core.structures import ATRIA, LABELLED, VEINS, Label
from wholeheart.core.volume import Volume
from wholeheart.results.maps import Maps

_BRANCHES_SHARE = 0.25  # Of the arch's largest axial section. Its branches together have less.
_COARSE_ADULT_MM = 2.0
_ROOT_ADULT_MM = 30.0
_SMALLEST_VEIN_SHARE = 0.005  # Of its atrium.


def between(mask: Volume, low: float, high: float) -> Volume:
    """Its whole slices whose middles lie between two heights."""
    levels = _levels(upright := mask.aligned())
    first, last = np.searchsorted(levels, [low - 1e-3, high + 1e-3])
    return upright.crop(np.s_[first:last, :, :]).aligned(mask.grid.axes)


def extent(mask: Volume) -> tuple[float, float]:
    """The heights of its lowest and highest slices."""
    levels = _levels(mask.aligned())
    return float(levels[0]), float(levels[-1])


def _levels(upright: Volume) -> np.ndarray:
    count, rows, columns = upright.grid.shape
    return upright.grid.to_patient([(number, rows / 2, columns / 2) for number in range(count)])[
        :, 2
    ]


def arch_top(aorta: Volume, heart_top: float) -> float:
    """The last slice before only the arch's branches are left; infinite if the scan ends first."""
    upright = aorta.aligned()
    levels = _levels(upright)
    areas = np.array([np.count_nonzero(plane) for plane in upright.array])
    peak = int((areas * (levels >= min(heart_top, levels[-1]))).argmax())
    narrow = np.flatnonzero(areas[peak:] < _BRANCHES_SHARE * areas[peak])
    return float(levels[peak + narrow[0] - 1]) if narrow.size else np.inf


def ascending_aorta(aorta: Volume, valve: np.ndarray, scale: float) -> Volume:
    """From the valve to the last slice below the arch, where it is apart from the descending."""
    upright = aorta.aligned()
    steps = np.maximum(_COARSE_ADULT_MM * scale // upright.grid.spacing[1:], 1).astype(int)
    coarse = np.ascontiguousarray(upright.array[:, :: steps[0], :: steps[1]])
    voxels = np.argwhere(coarse)
    if not len(voxels):
        return aorta
    points = upright.grid.to_patient(voxels * (1, *steps))
    seed = voxels[np.linalg.norm(points - valve, axis=1).argmin()]

    def limb(count: int) -> np.ndarray:
        pieces = cc3d.connected_components(coarse[:count], connectivity=6)
        return pieces == pieces[*seed]

    def has_turned(count: int) -> bool:
        """Whether it leads down again, to a descending limb beside the root."""
        return bool(np.count_nonzero(limb(count)[:root]) > 1.1 * root_voxels)

    root = min(seed[0] + 1 + round(_ROOT_ADULT_MM * scale / upright.grid.spacing[0]), len(coarse))
    root_voxels = np.count_nonzero(limb(root))
    count = root + bisect_left(range(root + 1, len(coarse) + 1), True, key=has_turned)
    own = grown(limb(count), 2).repeat(steps[0], 1).repeat(steps[1], 2)
    part = upright.crop(np.s_[:count, :, :])
    own = own[:, : part.grid.shape[1], : part.grid.shape[2]]
    return part.with_array(part.array & own).aligned(aorta.grid.axes)


def with_veins_apart(maps: Maps) -> Volume:
    """Where the labels do not tell veins from atria, a vein is what lies beyond the chamber."""
    boxes = {
        own.structure.label: maps.grid.box_of(own.mask.grid)
        for own in maps.regions(LABELLED[label - 1] for label in ATRIA)
    }
    if any(maps.with_veins.crop(box).array.max() >= min(VEINS) for box in boxes.values()):
        return maps.with_veins
    used = maps.with_veins.crop(box_of_all([maps.with_veins.part, maps.labels.part], maps.grid))
    apart = used.with_array(used.array.copy()).padded_to(maps.grid)
    for label, box in boxes.items():
        own, chambers = apart.crop(box), maps.chambers.crop(box).array
        atrium = own.array == int(label)
        # The two maps' edges differ by a voxel here and there, which is no vein.
        core = atrium & ~grown(chambers > 0)
        core = cc3d.dust(core, int(_SMALLEST_VEIN_SHARE * atrium.sum()) + 1, connectivity=6) > 0
        if core.any() and (chambers == int(label)).any():
            veins = np.nonzero(grown(core) & atrium & (chambers == 0))
            middle = own.grid.to_patient(np.argwhere(chambers == int(label)).mean(0))
            is_above = own.grid.to_patient(np.column_stack(veins))[:, 2] > middle[2]
            caval = np.where(is_above, Label.SVC, Label.IVC)
            own.array[veins] = Label.PV if label == Label.LA else caval
    return apart
