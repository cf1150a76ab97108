"""Train a shipped model from the packed file. Run it again to resume.

python -m wholeheart.training.recipe pack.npz RUN --method fused
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from wholeheart.training import schedules
from wholeheart.training.library import Library
from wholeheart.training.loop import train
from wholeheart.training.networks.parts import Network
from wholeheart.training.tasks import Size, Task
from wholeheart.training.tasks.shipped import ShippedLabelling
from wholeheart.training.tasks.slices import BloodPool, PlaneLabelling, SliceChoice
from wholeheart.training.tasks.volumes import Chambers, Locating, RegionOfInterest


@dataclass(frozen=True)
class Stage:
    """How one network is trained. At the `paper` size, the paper's schedule replaces ours."""

    task: Callable[[Library, Size], Task]
    steps: int
    coarseness: int = 1
    start: str | None = None  # A network of the same shape to start from.
    paper: tuple[schedules.Schedule, int] | None = None


STAGES = {
    "coarse": Stage(Locating, 7000, coarseness=3),
    "fine": Stage(ShippedLabelling, 25_000),
    "region": Stage(RegionOfInterest, 8000, coarseness=3, start="coarse", paper=schedules.PAPER_3D),
    "chambers": Stage(Chambers, 8000, start="fine", paper=schedules.PAPER_3D),
    "pool": Stage(BloodPool, 5000, paper=schedules.PAPER_2D),
    "slices": Stage(SliceChoice, 10_000, paper=schedules.PAPER_CLASSIFIER),
    "axial": Stage(partial(PlaneLabelling, axis=0), 5000, paper=schedules.PAPER_PLANE),
    "coronal": Stage(partial(PlaneLabelling, axis=1), 5000, paper=schedules.PAPER_PLANE),
    "sagittal": Stage(partial(PlaneLabelling, axis=2), 5000, paper=schedules.PAPER_PLANE),
}
METHODS = {
    "fused": ("coarse", "fine"),
    "graph": ("region", "chambers", "pool"),
    "cascade": ("slices", "axial", "coronal", "sagittal"),
}


def train_stage(
    name: str, library: Library, run: Path, size: Size = "small", length: float = 1.0
) -> Network:
    """Train one network, or load it if its checkpoint in `run` is finished."""
    stage, schedule = STAGES[name], schedules.QUICK
    if size == "paper" and stage.paper:
        schedule, steps = stage.paper
        stage = replace(stage, steps=steps, start=None)
    start = train_stage(stage.start, library, run, size, length) if stage.start else None
    task = stage.task(library.coarsened(stage.coarseness), size)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    steps = max(round(stage.steps * length), 1)
    return train(task, schedule, steps, run / f"{name}-{size}.pt", device, start)


def run_recipe(
    library: Library, run: Path, method: str, size: Size = "small", length: float = 1.0
) -> Path:
    """Train a method's networks, `length` times as long as the recipe says, and export them."""
    networks = {name: train_stage(name, library, run, size, length) for name in METHODS[method]}
    from wholeheart.training.export import export_model

    export_model(method, networks, size, run / method)
    return run / method


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path)
    parser.add_argument("run", type=Path, help="the folder for checkpoints and the model")
    parser.add_argument("--method", choices=list(METHODS), default="fused")
    parser.add_argument("--size", choices=["small", "paper"], default="small")
    parser.add_argument("--length", type=float, default=1.0, help="multiplies the steps")
    parser.add_argument("--patients", type=int, default=1500, help="each takes 7 MB")
    options = vars(parser.parse_args())
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    cache = options["run"] / "patients"
    run_recipe(Library.build(options.pop("pack"), cache, options.pop("patients")), **options)
