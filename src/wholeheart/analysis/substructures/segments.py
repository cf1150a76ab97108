"""The American Heart Association's 17 segments of the left ventricle's wall."""

import numpy as np

from wholeheart.analysis.substructures.sketch import Sketch, farthest
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume
from wholeheart.results.maps import Maps

# Round from the septum's middle, by way of the anterior wall, in equal steps.
_BASAL = np.array([2, 1, 6, 5, 4, 3])
_APICAL = np.array([14, 13, 13, 16, 16, 15, 15, 14])
_APEX = 17
_LEAST_APEX_SHARE = 0.08  # Of the long axis, where the wall there is labelled thinner.


def wall_segments(maps: Maps, sketch: Sketch, ventricle: Volume) -> Volume:
    """Each voxel's segment, on the grid of the `ventricle` with its wall. 0 is not wall."""
    is_wall = ventricle.array & (
        maps.labels.crop(maps.grid.box_of(ventricle.grid)).array != Label.LV
    )
    base, (axis, septal, front) = sketch.valves[Label.LV].centre, sketch.ventricle_axes
    offsets = ventricle.grid.to_patient(np.argwhere(is_wall)) - base
    cavity = sketch.points(sketch.labels.array == int(Label.LV)) - base
    longest = (1 - _LEAST_APEX_SHARE) * np.linalg.norm(sketch.apex - base)
    thirds = 3 * (offsets @ axis) / min(farthest(cavity, axis, 0.001) @ axis, longest)
    turns = np.arctan2(offsets @ front, offsets @ septal) / (2 * np.pi)
    basal, apical = (own[np.floor(turns * len(own)).astype(int)] for own in (_BASAL, _APICAL))
    numbers = np.zeros(ventricle.grid.shape, np.uint8)
    numbers[is_wall] = np.select(
        [thirds < 1, thirds < 2, thirds < 3], [basal, basal + len(_BASAL), apical], _APEX
    )
    return ventricle.with_array(numbers)
