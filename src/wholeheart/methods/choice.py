"""The methods by name."""

from collections.abc import Callable

from wholeheart.inference.model import Model
from wholeheart.methods.cascade import cascade
from wholeheart.methods.fused import fused
from wholeheart.methods.graph import graph
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.segcnn import segcnn
from wholeheart.volume import Volume

METHODS: dict[str, Callable[[Volume, Model], Labelling]] = {
    "fused": fused,
    "graph": graph,
    "cascade": cascade,
    "segcnn": segcnn,
}
