"""Seg-CNN (Payer et al. 2018), the congenital paper's baseline: one network labels everything."""

from wholeheart.inference.model import Model
from wholeheart.methods.graph import look_in_cube
from wholeheart.methods.labelling import Labelling
from wholeheart.volume import Volume


def segcnn(scan: Volume, model: Model) -> Labelling:
    return Labelling.of(look_in_cube(scan, model, "configuration"), scan.grid)
