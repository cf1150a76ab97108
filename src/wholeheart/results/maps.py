"""A result's voxels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from isal.isal_zlib import crc32

from wholeheart.core.regions import Region, regions_in
from wholeheart.core.structures import TABLE, Label, Structure
from wholeheart.core.threads import in_threads
from wholeheart.core.volume import Grid, Volume

SEGMENTS = "segmentation.seg.nrrd"
NIFTI_FILES = {name: f"{name}.nii.gz" for name in ("labels", "chambers", "heart")}
MAP_FILES = (SEGMENTS, *NIFTI_FILES.values())


@dataclass(frozen=True)
class Maps:
    """Uint8 maps on the scan's grid, as their files hold them. `with_veins` has them apart.

    They are mostly `Boxed`, so crop them before asking for an `array`.
    `load_image` gives the result's image, which says where the field of view cuts a region off.
    """

    labels: Volume
    with_veins: Volume
    chambers: Volume
    heart: Volume
    load_image: Callable[[], Volume | None] = lambda: None

    @property
    def grid(self) -> Grid:
        return self.labels.grid

    def regions(self, structures: Iterable[Structure]) -> list[Region]:
        """Those of `structures` that are in the maps."""
        found = ((own, self._regions.get((own.map, own.label))) for own in structures)
        return [replace(region, structure=own) for own, region in found if region]

    @cached_property
    def _regions(self) -> dict[tuple[str | None, int], Region]:
        def held_by(name: str) -> list[Region]:
            rows = {own.label: own for own in TABLE.values() if own.map == name}
            return [
                own.seen_in(image)
                for own in regions_in(getattr(self, name), rows.values(), self.grid)
            ]

        image = self.load_image()
        found = in_threads(held_by, ("labels", "chambers", "heart"))
        return {(r.structure.map, r.structure.label): r for regions in found for r in regions}

    def pools_digest(self) -> str:
        """Of all that the chambers are drawn from, so not of a voxel far from them."""
        near = self.labels.crop(self.chambers.used_box(margin=5))
        pools = near.array * (near.array <= int(Label.Myo))
        return digest_of(near.with_array(pools), self.grid)


def digest_of(part: Volume, grid: Grid) -> str:
    """Tells whether a map on any part of `grid` was corrected, however it was saved since."""
    used = part.trimmed()
    place = repr(grid.box_of(used.grid)).encode() if used.array.size else b""
    digest = crc32(place)
    for plane in used.array:
        digest = crc32(np.ascontiguousarray(plane, np.uint8).data, digest)
    return f"{digest:08x}"
