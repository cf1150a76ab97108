"""Train one method's networks, on synthetic scans or users' cases, and write a model folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from wholeheart.core.errors import WholeheartError
from wholeheart.core.structures import CHAMBERS, HEART, Label
from wholeheart.io.output import output_folder
from wholeheart.methods.inference.model import Description, model_file
from wholeheart.methods.matching.library import LibraryGraph, write_entries
from wholeheart.training import loop, schedules, team
from wholeheart.training.export import write_onnx
from wholeheart.training.networks.parts import Network
from wholeheart.training.stages import STAGES, Stage, share_out
from wholeheart.training.start import read_network, unfold_norms
from wholeheart.training.subjects import Picker, Subject
from wholeheart.training.tasks import Capacity, Task

Supply = Callable[[Stage], Picker]


def describe(method: str, size: str, start: Path | None, own: Sequence[str] = ()) -> Description:
    """A model for CT that learns all its channels: those of `start`, if given, and then `own`."""
    classes, masks = list(Label.__members__), [HEART.name]
    if is_cascade := method == "cascade":
        classes, masks = [label.name for label in CHAMBERS], [Label.Myo.name, HEART.name]
    fresh = Description(method, "CT", [], is_cascade, list(STAGES[method]), classes, masks, size)
    model = Description.read(start) if start else replace(fresh, as_published=size == "paper")
    masks = list(dict.fromkeys([*model.masks, *(() if is_cascade else own)]))
    return replace(model, masks=masks, labels=[*model.classes, *masks])


@dataclass(frozen=True)
class Fitter:
    """All that the models of one run have in common. `budget` is for each of them."""

    budget: loop.Budget | None
    seed: int
    device: torch.device
    capacity: Capacity
    start: Path | None = None
    from_start: Callable[[schedules.Schedule], schedules.Schedule] = schedules.gentle

    def check(self, model: Description, supply: Supply) -> None:
        """Refuse now a starting model that would otherwise fail after hours."""
        for name, stage in STAGES[model.method].items():
            self._start(name, stage.task(supply(stage), model, self.capacity))

    def fit(
        self,
        model: Description,
        supply: Supply,
        checkpoints: Path,
        folder: Path,
        progress: Callable[[str], object],
        tuning: Sequence[Subject] = (),
        graphs: Sequence[LibraryGraph] = (),
    ) -> dict[str, Any]:
        """Write the model `folder`, and give each network's history."""
        networks, budgets = {}, share_out(model.method, self.budget)
        for name, stage in STAGES[model.method].items():
            task = stage.task(supply(stage), model, self.capacity, tuning)
            networks[name] = self._train(task, budgets[name], checkpoints / f"{name}.pt", progress)
        progress("Writing the model")

        def write() -> dict[str, Any]:
            with output_folder(folder, overwrite=True) as staging:
                for name, network in networks.items():
                    write_onnx(network, staging / f"{name}.onnx")
                if model.library:
                    write_entries(graphs, staging / model.library)
                model.write(staging)
            return {name: _history(checkpoints / f"{name}.pt") for name in networks}

        return team.by_leader(write)

    def _start(self, name: str, task: Task) -> Network | None:
        return read_network(task, model_file(self.start, f"{name}.onnx")) if self.start else None

    def _train(
        self, task: Task, budget: loop.Budget, checkpoint: Path, progress: Callable[[str], object]
    ) -> Network:
        name = checkpoint.stem
        paper, start = STAGES[task.model.method][name].paper, self._start(name, task)
        schedule = paper[0] if paper and task.is_paper_size else schedules.QUICK
        if self.start and start:
            unfold_norms(start, task)
            if Description.read(self.start).modality == task.model.modality:
                schedule = self.from_start(schedule)

        def watch(history: loop.History) -> None:
            loss = f", loss {history.curve[-1][1]:.3f}" if history.curve else ""
            progress(f"Training {name}: {history.progress:.0%}, step {history.step}{loss}")

        try:
            return loop.train(
                task, schedule, budget, checkpoint, self.device, start, self.seed, watch
            )
        except torch.OutOfMemoryError as error:
            raise WholeheartError(
                "The GPU ran out of memory. Free it and pass --resume, or start again with "
                "--size small."
            ) from error


def _history(checkpoint: Path) -> dict[str, Any]:
    history = loop.read_history(checkpoint)
    curve = [[step, round(loss, 4)] for step, loss in history.curve]
    return {"steps": history.step, "seconds": round(history.seconds, 1), "loss": curve}
