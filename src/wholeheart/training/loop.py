"""The training loop. It checkpoints, and resumes exactly where it stopped.

A step never waits for a GPU: losses are read only a hundred times a run, and at checkpoints.
"""

import io
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wholeheart.core.errors import WholeheartError, blaming
from wholeheart.io.output import updated_path
from wholeheart.training import team
from wholeheart.training.networks.parts import NORMS, Network
from wholeheart.training.replay import Echo, Recorded
from wholeheart.training.schedules import Schedule
from wholeheart.training.tasks import Batch, Task

_CHECKPOINT_SECONDS = 5.0
_CHECKPOINT_SHARE = 0.02  # Of the time, at most: large networks and slow disks wait longer.
_TUNE_EVERY = 100
_PATIENCE_STEPS = 1500  # Without a better tuning score.
_CURVE_POINTS = 100


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. Only a run in steps repeats bit for bit.

    >>> Budget(steps=1000, seconds=60).used(step=100, seconds=30)
    0.5
    """

    steps: float = math.inf
    seconds: float = math.inf

    def used(self, step: int, seconds: float) -> float:
        return min(max(step / self.steps, seconds / self.seconds), 1.0)


@dataclass
class History:
    """How far a network has come. `curve` holds (step, mean loss since the point before)."""

    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    curve: list[tuple[int, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # Not yet on the curve.
    best: dict[str, Any] | None = None


def train(
    task: Task,
    schedule: Schedule,
    budget: Budget | int,
    checkpoint: Path,
    device: torch.device,
    start: Network | None = None,
    seed: int = 0,
    watch: Callable[[History], object] = lambda history: None,
) -> Network:
    """Use up `budget` (a bare number is steps), going on from `checkpoint` if it exists.

    It trains `start`, if given. `watch` is called after each step.
    """
    budget = budget if isinstance(budget, Budget) else Budget(steps=budget)
    learner = _Learner(task, schedule, _first_network(task, start, device, seed), device)
    stored = team.by_leader(lambda: _read(checkpoint) if checkpoint.exists() else None)
    history = learner.restore(stored) if stored else History()
    origin, due = math.nan, history.seconds + _CHECKPOINT_SECONDS
    while history.progress < 1:
        history.step += 1
        rng = np.random.default_rng([seed, history.step, team.rank()])
        learner.learn(rng, history.step, history.progress)
        if math.isnan(origin):  # The first step loads libraries, which takes a GPU seconds.
            origin = time.monotonic() - history.seconds
        if history.step % _TUNE_EVERY == 0:
            learner.tune(history)
        history.seconds = team.by_leader(partial(_since, origin))
        _advance(history, budget, learner)
        if history.progress == 1 or history.seconds >= due:
            took = team.by_leader(lambda: _write(learner.state(history), checkpoint))
            due = history.seconds + max(_CHECKPOINT_SECONDS, took / _CHECKPOINT_SHARE)
        watch(history)
    if history.best:
        learner.network.load_state_dict(history.best["network"])
    return learner.network.eval()


def read_history(checkpoint: Path) -> History:
    return History(**_read(checkpoint)["history"])


def mixed_precision(device: torch.device, *, on_cpu: bool = False) -> torch.autocast:
    """bf16 where the device has it."""
    native = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    native |= device.type == "cpu" and on_cpu and torch.cpu._is_avx512_bf16_supported()
    dtype = torch.bfloat16 if native else None
    return torch.autocast(device.type, dtype, enabled=native, cache_enabled=False)


class _Learner:
    """A network with its optimisers."""

    def __init__(
        self, task: Task, schedule: Schedule, network: Network, device: torch.device
    ) -> None:
        self.task, self.schedule, self.network, self.device = task, schedule, network, device
        self.optimisers = schedule.optimisers(network)
        self.peaks = [optimiser.param_groups[0]["lr"] for optimiser in self.optimisers]
        self.weights = list(network.parameters())
        self.norms = [module for module in network.modules() if isinstance(module, NORMS)]
        self.precision = mixed_precision(device, on_cpu=schedule.is_hurried)
        self.unread: list[Tensor] = []
        self.draw = Echo(task, device) if schedule.is_hurried else task.batch
        records = schedule.is_hurried and device.type == "cuda"
        self.recorded = Recorded(self._loss_and_gradients) if records else None

    def learn(self, rng: np.random.Generator, step: int, progress: float) -> None:
        # Batches are small, so the norms average over many.
        mode = progress < self.schedule.freeze_norms_from, max(0.03, 1 / step)
        for norm in self.norms:
            norm.training, norm.momentum = mode
        batch = self.draw(rng, progress, self.device)
        loss, *gradients = (
            self.recorded(batch, mode) if self.recorded else self._loss_and_gradients(batch)
        )
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient
        self.unread.append(loss.clone())
        if team.size() > 1:
            statistics = [part for part in self.network.buffers() if part.is_floating_point()]
            team.average([self.unread[-1], *gradients, *statistics])
        size = nn.utils.clip_grad_norm_(self.weights, 2.0)
        if size.is_cpu and self.schedule.is_hurried and not size.isfinite():
            return  # On CPUs, PyTorch's bf16 now and then gives gradients of NaN.
        for optimiser, peak in zip(self.optimisers, self.peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * self.schedule.rate(step, progress)
            optimiser.step()

    def _loss_and_gradients(self, batch: Batch) -> Batch:
        with self.precision:
            loss = self.task.loss(self.network, batch)
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        # Optimisers update all weights at once only if each gradient is laid out as its weight.
        pairs = zip(self.weights, gradients, strict=True)
        return loss.detach(), *(torch.empty_like(own).copy_(slope) for own, slope in pairs)

    def read_losses(self, history: History) -> None:
        if self.unread:
            history.losses += torch.stack(self.unread).tolist()
            self.unread.clear()
        if not np.isfinite(history.losses).all():
            raise _diverged(history)

    def tune(self, history: History) -> None:
        with torch.no_grad():
            score = self.task.tuning_score(self.network.eval(), self.device)
        self.network.train()
        if score is not None and (history.best is None or score >= history.best["score"]):
            weights = {name: part.cpu().clone() for name, part in self.network.state_dict().items()}
            history.best = {"score": score, "step": history.step, "network": weights}

    def state(self, history: History) -> dict[str, Any]:
        self.read_losses(history)
        if not nn.utils.get_total_norm(self.weights).isfinite():
            raise _diverged(history)
        return {
            "history": vars(history),
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }

    def restore(self, state: dict[str, Any]) -> History:
        self.network.load_state_dict(state["network"])
        for optimiser, stored in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(stored)
        return History(**state["history"])


def _first_network(task: Task, start: Network | None, device: torch.device, seed: int) -> Network:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = task.network() if start is None else start
    layout = torch.channels_last_3d if network.dims == 3 else torch.channels_last
    return network.train().to(device, memory_format=layout)  # type: ignore[call-overload]


def _advance(history: History, budget: Budget, learner: _Learner) -> None:
    before, history.progress = history.progress, budget.used(history.step, history.seconds)
    if history.best and history.step - history.best["step"] >= _PATIENCE_STEPS:
        history.progress = 1.0
    if int(history.progress * _CURVE_POINTS) > int(before * _CURVE_POINTS):
        learner.read_losses(history)
        history.curve.append((history.step, float(np.mean(history.losses))))
        history.losses = []
    if history.progress == 1 and history.best and history.step % _TUNE_EVERY:
        learner.tune(history)


def _since(origin: float) -> float:
    return time.monotonic() - origin


def _diverged(history: History) -> WholeheartError:
    return WholeheartError(
        f"Training diverged by step {history.step}: the loss is no longer a number. "
        "Start again with --overwrite and another --seed."
    )


def _write(state: dict[str, Any], path: Path) -> float:
    """Give the seconds that it took."""
    began = time.monotonic()
    content = io.BytesIO()  # Torch's own writer hides a full disk behind a RuntimeError.
    torch.save(state, content)
    with updated_path(path) as staged, staged.open("wb") as file:
        file.write(content.getbuffer())
        file.flush()
        os.fsync(file.fileno())  # Or a power cut could leave an empty file in its place.
    return time.monotonic() - began


def _read(path: Path) -> dict[str, Any]:
    with blaming(str(path)):
        return dict(torch.load(path, "cpu", weights_only=True))
