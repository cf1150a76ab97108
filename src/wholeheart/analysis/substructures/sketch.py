"""A heart on coarse voxels, where its valves and other landmarks are quickly found.

Lengths named `ADULT_MM` shrink or grow with `Sketch.scale`.
"""

from functools import cached_property

import numpy as np

from wholeheart.analysis.anatomy.contacts import Borders, Contact
from wholeheart.core.masks import grown
from wholeheart.core.stretching import blur
from wholeheart.core.structures import (
    ARTERIES,
    ATRIA,
    CHAMBERS,
    ORGANS,
    VENTRICLES,
    Label,
    is_any,
)
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Volume
from wholeheart.results.maps import Maps

UP = np.array([0.0, 0.0, 1.0])
USUAL_PARTNER = {Label.Ao: Label.LV, Label.PA: Label.RV, Label.LV: Label.LA, Label.RV: Label.RA}
_ADULT_CHAMBERS_ML = 450.0  # With their walls.
_SMALLEST_ADULT = 0.8  # The scale down to which stated widths hold.
_VOXEL_ADULT_MM = 2.4
_MARGIN_ADULT_MM = 20.0
_NEARNESS_ADULT_MM = 3.5
_ROOT_ADULT_MM = 35.0
_NARROWEST_ADULT_MM = 6.0  # A smaller contact is a slip of the outline.


class Sketch:
    """`labels` has the veins apart, and `chambers` their walls. The maps need a chamber."""

    def __init__(self, maps: Maps, with_veins: Volume, *, shows_blood: bool) -> None:
        self._shows_blood = shows_blood
        walled = maps.regions(own for own in ORGANS if own.map == "chambers")
        self.scale = float(np.cbrt(sum(own.volume_ml for own in walled) / _ADULT_CHAMBERS_ML))
        corners = np.vstack([own.mask.grid.corners for own in walled])
        margin = _MARGIN_ADULT_MM * self.scale
        box = maps.grid.box_around(np.vstack([corners - margin, corners + margin]))
        steps = np.maximum(np.rint(_VOXEL_ADULT_MM * self.scale / maps.grid.spacing), 1)
        box = tuple(slice(s.start, s.stop, int(step)) for s, step in zip(box, steps, strict=True))
        parts = (whole.crop(box) for whole in (with_veins, maps.chambers, maps.heart))
        self.labels, self.chambers, self.heart = (
            part.with_array(np.ascontiguousarray(part.array)) for part in parts
        )

    def sized(self, stated_mm: float) -> float:
        """A length that an atlas states for adults, scaled down for a child."""
        return stated_mm * min(self.scale / _SMALLEST_ADULT, 1.0)

    @property
    def is_adult(self) -> bool:
        return self.scale >= _SMALLEST_ADULT

    @property
    def is_mirrored(self) -> bool:
        """Whether the ventricles are the mirror image of the usual ones."""
        return bool(np.linalg.det(self.ventricle_axes) > 0)

    def points(self, mask: np.ndarray) -> np.ndarray:
        index = np.unravel_index(np.flatnonzero(mask), mask.shape)
        return self.labels.grid.to_patient(np.column_stack(index))

    @cached_property
    def chamber_points(self) -> dict[Label, np.ndarray]:
        """Of each chamber that is there, with its wall."""
        found = {label: self.points(self.chambers.array == int(label)) for label in CHAMBERS}
        return {label: points for label, points in found.items() if len(points)}

    @cached_property
    def nearness(self) -> dict[Label, Volume]:
        """Each chamber with its wall, and each great artery, blurred."""
        masks = {label: self.chambers.array == int(label) for label in CHAMBERS}
        masks |= {label: self.labels.array == int(label) for label in ARTERIES}
        sigmas = _NEARNESS_ADULT_MM * self.scale / self.labels.grid.spacing
        return {label: self.labels.with_array(blur(own, sigmas)) for label, own in masks.items()}

    def contact(self, first: Label, second: Label, *, walled: bool = False) -> Contact | None:
        """The largest place where two blood pools meet, or two chambers with their walls."""
        borders = self._walled_borders if walled else self._borders
        largest = max(borders.contacts(first, second), key=_area, default=None)
        return largest if largest and largest.diameter > _NARROWEST_ADULT_MM * self.scale else None

    @cached_property
    def valves(self) -> dict[Label, Contact]:
        """Each great artery's and ventricle's inlet, by the pool that it leads into."""
        valves: dict[Label, Contact] = {}
        for pool in (Label.PA, Label.Ao, *VENTRICLES):
            sources = ATRIA if pool in VENTRICLES else VENTRICLES
            found = [own for source in sources if (own := self.contact(source, pool))]
            inlet = max(found, key=_area, default=None)
            if pool == Label.Ao and Label.PA in valves and valves[Label.PA].first == Label.RV:
                # A usual root lies against the right ventricle more widely than it opens.
                inlet = self.contact(Label.LV, pool) or inlet
            is_guess = not self._shows_blood and (not inlet or inlet.first != USUAL_PARTNER[pool])
            if is_guess:  # The estimated wall may close a valve.
                inlet = self.contact(USUAL_PARTNER[pool], pool, walled=True) or inlet
            elif inlet and pool in VENTRICLES:
                inlet = self.contact(inlet.first, pool, walled=True) or inlet
            if inlet:
                valves[pool] = inlet
        return valves

    def outflow(self, artery: Label) -> np.ndarray:
        """The direction in which a great artery leaves its valve."""
        offsets = self.points(self.labels.array == int(artery)) - self.valves[artery].centre
        distances = np.linalg.norm(offsets, axis=1)
        return unit(offsets[distances <= distances.min() + _ROOT_ADULT_MM * self.scale].mean(0))

    @cached_property
    def apex(self) -> np.ndarray:
        """The left ventricle's tip. It needs a mitral valve."""
        points, base = self.chamber_points[Label.LV], self.valves[Label.LV].centre
        return farthest(points, unit(farthest(points, points.mean(0) - base, 0.1) - base), 0.01)

    @cached_property
    def septum(self) -> np.ndarray:
        """The points of the left ventricle that lie against the right one."""
        left, right = (self.chambers.array == int(label) for label in VENTRICLES)
        return self.points(left & grown(right))

    @cached_property
    def ventricle_axes(self) -> np.ndarray:
        """Unit rows: from the mitral valve to the apex, to the septum, and to the anterior wall."""
        base = self.valves[Label.LV].centre
        axis = unit(self.apex - base)
        septal = across(self.septum.mean(0) - base, axis)
        outflow = self.valves[Label.PA].centre - base if Label.PA in self.valves else UP
        return np.array([axis, septal, across(across(outflow, axis), septal)])

    @cached_property
    def _borders(self) -> Borders:
        blood = self.labels.array * ~is_any(self.labels.array, (Label.Myo, Label.PV, Label.IVC))
        return Borders(self.labels.with_array(blood), widest_mm=1.0)  # Widths are not used.

    @cached_property
    def _walled_borders(self) -> Borders:
        arteries = is_any(self.labels.array, ARTERIES)
        walled = np.where(arteries, self.labels.array, self.chambers.array)
        return Borders(self.labels.with_array(walled), widest_mm=1.0)


def _area(contact: Contact) -> float:
    return contact.area


def across(vector: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The direction of the part of `vector` that is square to the unit vector `axis`.

    >>> across(np.array([2.0, 0, 5]), UP).tolist()
    [1.0, 0.0, 0.0]
    """
    return unit(vector - (vector @ axis) * axis)


def farthest(points: np.ndarray, direction: np.ndarray, share: float) -> np.ndarray:
    """The centre of the `share` of `points` that lie farthest along `direction`."""
    count = max(round(share * len(points)), 1)
    return points[np.argpartition(points @ direction, -count)[-count:]].mean(0)
