"""The training loop. It checkpoints, and resumes exactly where it stopped."""

import logging
import time
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from wholeheart.training.networks.parts import Network
from wholeheart.training.schedules import Schedule
from wholeheart.training.tasks import Task

logger = logging.getLogger(__name__)

_CHECKPOINT_EVERY = 100
_PATIENCE_STEPS = 1500  # Without a better tuning score.


def train(
    task: Task,
    schedule: Schedule,
    steps: int,
    checkpoint: Path,
    device: torch.device,
    start: Network | None = None,
    seed: int = 0,
) -> Network:
    """Train until `steps`, going on from `checkpoint` if it exists, or else from `start`."""
    network = _new_network(task, device, seed)
    if start is not None:
        network.load_state_dict(start.state_dict())
    optimisers = schedule.optimisers(network)
    peaks = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    step, best = _resume(checkpoint, network, optimisers) if checkpoint.exists() else (0, None)

    losses, started = [], time.monotonic()
    while step < steps and not (best and step - best["step"] >= _PATIENCE_STEPS):
        progress, step = step / steps, step + 1
        network.train(progress < schedule.freeze_norms_from)
        loss = task.loss(network, task.batch(np.random.default_rng([seed, step]), progress, device))
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
        for optimiser, peak in zip(optimisers, peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * schedule.rate(step, progress)
            optimiser.step()
        losses.append(loss.item())

        if step % _CHECKPOINT_EVERY == 0 or step == steps:
            with torch.no_grad():
                score = task.tuning_score(network.eval(), device)
            if score is not None and (best is None or score >= best["score"]):
                best = {"score": score, "step": step, "network": deepcopy(network.state_dict())}
            _save(checkpoint, step, network, optimisers, best)
            pace = (time.monotonic() - started) / len(losses)
            logger.info(
                "%s, step %d of %d: loss %.3f, %.2f s each",
                *(checkpoint.stem, step, steps, np.mean(losses), pace),
            )
            losses, started = [], time.monotonic()
    if best:
        network.load_state_dict(best["network"])
    return network.eval()


def _new_network(task: Task, device: torch.device, seed: int) -> Network:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = task.network()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            module.momentum = 0.03  # Batches are small, so average over many.
    layout = torch.channels_last_3d if network.dims == 3 else torch.channels_last
    return network.to(device, memory_format=layout)  # type: ignore[call-overload]


def _save(
    path: Path, step: int, network: Network, optimisers: list[torch.optim.Optimizer], best: Any
) -> None:
    state = {
        "step": step,
        "network": network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        "best": best,
    }
    torch.save(state, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _resume(
    path: Path, network: Network, optimisers: list[torch.optim.Optimizer]
) -> tuple[int, Any]:
    state = torch.load(path, "cpu", weights_only=True)
    network.load_state_dict(state["network"])
    for optimiser, stored in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(stored)
    return state["step"], state.get("best")
