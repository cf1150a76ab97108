"""The part of a result that the report shows."""

from dataclasses import dataclass

import numpy as np

from wholeheart.analysis.anatomy.sight import nearest_values
from wholeheart.core.errors import InputError
from wholeheart.core.regions import Region
from wholeheart.core.structures import ORGANS, STRUCTURES
from wholeheart.core.volume import Volume
from wholeheart.results.result import Result

_MARGINS = (0.3, 0.25, 0.2, 0.15, 0.08)  # Of the heart's length: the widest that fits is taken.
_MOST_VOXELS = 40_000_000  # More would not fit in the page, or in a phone.
_GROUP_TITLES = {
    "labels": "Heart",
    "main": "Radiotherapy's outlines",
    "base": "Heart base",
    "segments": "LV segments",
    "own": "Own structures",
}
_SHOWN_AT_FIRST = ("labels", "coronaries", "own")


@dataclass(frozen=True)
class Group:
    """Structures that switch together."""

    title: str
    regions: list[Region]
    is_shown: bool


@dataclass(frozen=True)
class View:
    """The scan's own voxels around the heart, unless they are too many, and what lies on them."""

    image: Volume
    groups: list[Group]
    centre: np.ndarray
    length_mm: float  # Of the heart, along the patient axis where it is longest.
    white_hu: int

    @classmethod
    def of(cls, result: Result) -> "View":
        scan = result.scan.volume if result.scan else result.image
        if scan is None:
            raise InputError(f"{result.folder} does not hold its scan. Give that with --scan.")
        groups = _groups_of(result)
        heart = max(groups[0].regions, key=lambda region: region.volume_ml).mask
        corners = heart.grid.corners
        length_mm = float(np.ptp(corners, axis=0).max())
        image = _around(scan, corners, length_mm, groups[0].regions)
        return cls(image, groups, corners.mean(0), length_mm, _white_hu(image, heart))

    @property
    def regions(self) -> list[Region]:
        return [region for group in self.groups for region in group.regions]


def _around(scan: Volume, heart: np.ndarray, length_mm: float, regions: list[Region]) -> Volume:
    """Where voxels are too many, the far branches go first, and then every other row or slice."""
    labelled = np.vstack([region.mask.grid.corners for region in regions])
    for margin in np.multiply(_MARGINS, length_mm):
        image = scan.crop(
            scan.grid.box_around(np.vstack([heart - margin, heart + margin, labelled]))
        )
        if image.array.size <= _MOST_VOXELS:
            break
        labelled[:, :2] = heart.mean(0)[:2]  # The arch stays.
    strides = np.ones(3, int)
    while image.array.size / strides.prod() > _MOST_VOXELS:
        strides[np.argmin(strides * image.grid.spacing)] += 1
    return image.crop(tuple(slice(None, None, step) for step in strides.tolist())).aligned()


def _groups_of(result: Result) -> list[Group]:
    walled = [own for own in ORGANS if own.map == "chambers"]
    members = {"labels": result.maps.regions(STRUCTURES), "main": result.maps.regions(walled)}
    for region in result.extras.values():
        members.setdefault(region.structure.group, []).append(region)
    return [
        Group(_GROUP_TITLES.get(name, name.capitalize()), regions, name in _SHOWN_AT_FIRST)
        for name, regions in members.items()
        if regions
    ]


def _white_hu(image: Volume, heart: Volume) -> int:
    """A little above the brightest blood, so that it is not burnt out."""
    every = tuple(max(length // 24, 1) for length in heart.grid.shape)
    inside = heart.crop(tuple(slice(None, None, step) for step in every))
    hu = nearest_values(image, inside.grid.to_patient(np.argwhere(inside.array)))
    return round(max(1.15 * float(np.percentile(hu, 90)), 240)) if hu.size else 240
