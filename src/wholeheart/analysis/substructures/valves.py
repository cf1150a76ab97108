"""The four valves and the two conduction nodes, as simple shapes at the chambers' junctions."""

import numpy as np

from wholeheart.analysis.anatomy.contacts import normal_of
from wholeheart.analysis.substructures.shapes import ball, heights
from wholeheart.analysis.substructures.sketch import UP, Sketch, across
from wholeheart.core.structures import ARTERIES, CHAMBERS, Label, is_any
from wholeheart.core.volume import Volume
from wholeheart.results.maps import Maps

# The pool that each leads into. An atrioventricular valve is named for its ventricle.
VALVE_POOLS = {
    "Valve_Aortic": Label.Ao,
    "Valve_Pulmonic": Label.PA,
    "Valve_Mitral": Label.LV,
    "Valve_Tricuspid": Label.RV,
}
NODE_RADIUS_MM = 10.0
_THICKNESS_MM = 10.0
_ROOT_REACH_ADULT_MM = 30.0  # Keeps a far part of the artery out of its root.
_ABOVE_LEFT_ATRIUM_MM = 10.0
_SLAB_ADULT_MM = 3.0


def valve(maps: Maps, sketch: Sketch, pool: Label) -> Volume:
    """An artery's first stretch, or a disc across the junction of an atrium and a ventricle."""
    thickness, contact = sketch.sized(_THICKNESS_MM), sketch.valves[pool]
    if pool in ARTERIES:
        return root(maps, sketch, pool, thickness)
    disc = ball(maps.grid, contact.centre, np.hypot(contact.diameter, thickness) / 2)
    within = abs(heights(disc.grid, contact.centre, normal_of([contact]))) <= thickness / 2
    chambers = maps.chambers.crop(maps.grid.box_of(disc.grid)).array
    return disc.with_array(disc.array & within & is_any(chambers, (contact.first, pool)))


def root(maps: Maps, sketch: Sketch, artery: Label, length_mm: float) -> Volume:
    """A great artery from its ventricle to `length_mm` beyond."""
    centre = sketch.valves[artery].centre
    part = ball(maps.grid, centre, np.hypot(_ROOT_REACH_ADULT_MM * sketch.scale, length_mm))
    within = heights(part.grid, centre, sketch.outflow(artery)) <= length_mm
    own = maps.labels.crop(maps.grid.box_of(part.grid)).array == int(artery)
    return part.with_array(part.array & within & own)


def sinoatrial_node(sketch: Sketch, junction: np.ndarray) -> np.ndarray:
    """Level with the superior caval vein's `junction`, and tangent to the atrium's outer wall."""
    wall = sketch.points(is_any(sketch.labels.array, (Label.RA, Label.SVC)))
    wall = _slab(wall, junction[2], sketch.scale)
    outwards = across(junction - sketch.valves[Label.Ao].centre, UP)
    offsets = wall - junction
    aside = abs(offsets @ np.cross(outwards, UP))
    outer = (offsets @ outwards)[aside <= aside.min() + _SLAB_ADULT_MM * sketch.scale].max()
    # The wall lies beyond the centre of the blood's last voxel.
    return (
        junction + (outer + _SLAB_ADULT_MM * sketch.scale - sketch.sized(NODE_RADIUS_MM)) * outwards
    )


def atrioventricular_node(sketch: Sketch) -> np.ndarray:
    """Where the four chambers meet, a little above the left atrium's lowest slice."""
    chambers = sketch.chamber_points
    level = np.percentile(chambers[Label.LA][:, 2], 0.1) + sketch.sized(_ABOVE_LEFT_ATRIUM_MM)
    slabs = [_slab(chambers[label], level, sketch.scale) for label in CHAMBERS]
    centre = np.mean([slab.mean(0) for slab in slabs], 0)
    for _ in range(20):  # Each step lessens the sum of the squared distances to the four.
        centre[2] = level
        centre = np.mean([slab[((slab - centre) ** 2).sum(1).argmin()] for slab in slabs], 0)
    return np.array([*centre[:2], level])


def _slab(points: np.ndarray, level: float, scale: float) -> np.ndarray:
    """The points at a height, or the nearest to it."""
    apart = abs(points[:, 2] - level)
    return points[apart <= apart.min() + _SLAB_ADULT_MM * scale]
