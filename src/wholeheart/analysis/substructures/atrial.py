"""The coronary sinus and the left atrial appendage, from a model's hints."""

import numpy as np

from wholeheart.analysis.substructures.sketch import Sketch
from wholeheart.core.masks import grown, largest_component
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume
from wholeheart.results.hints import probability_of

_SMALLEST_ML = 0.4  # A quarter of the smallest that was labelled.
_BESIDE_NEARNESS = 0.05  # About 6 mm outside a chamber.


def opening_into(atrium: Label, hint: Volume, sketch: Sketch) -> Volume | None:
    """The probability of the hint's largest piece, unless that is a speck or lies elsewhere."""
    probability = probability_of(hint)
    piece = largest_component(probability.array > 0.5)
    points = hint.grid.to_patient(np.argwhere(piece))
    if len(points) * hint.grid.voxel_ml < _SMALLEST_ML:
        return None
    if sketch.nearness[atrium].at(points, fill=0).max() < _BESIDE_NEARNESS:
        return None
    return probability.with_array(probability.array * grown(piece))
