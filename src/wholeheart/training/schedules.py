"""Optimisers and learning rates: ours, and those of the two papers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch.optim import Optimizer

from wholeheart.training.networks.parts import Network
from wholeheart.training.optimiser import ConvolutionMuon


@dataclass(frozen=True)
class Schedule:
    optimisers: Callable[[Network], list[Optimizer]]
    # The share of the optimisers' own rates, from the step and the progress.
    rate: Callable[[int, float], float] = lambda step, progress: 1.0
    freeze_norms_from: float = 1.0
    is_hurried: bool = False  # It takes short cuts, with which no run repeats exactly.


def _muon_and_adam(network: Network, kernel_rate: float = 0.012) -> list[Optimizer]:
    kernels: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for name, weight in network.named_parameters():
        hidden = weight.ndim > 1 and "head" not in name and "detail" not in name
        (kernels if hidden else others).append(weight)
    return [
        ConvolutionMuon(kernels, lr=kernel_rate, weight_decay=0.03),
        torch.optim.AdamW(others, lr=0.006, betas=(0.9, 0.98), weight_decay=0.0),
    ]


def _adamax(rate: float) -> Schedule:
    return Schedule(lambda network: [torch.optim.Adamax(network.parameters(), rate, eps=1e-7)])


def _rise_and_fall(step: int, progress: float) -> float:
    return min(max(step / 40, progress / 0.1), 1, (1 - progress) / 0.6)


# Small batches give poor statistics, so the end of training uses those that inference will.
QUICK = Schedule(_muon_and_adam, _rise_and_fall, freeze_norms_from=0.7)
CONGENITAL_PAPER = Schedule(
    lambda network: [torch.optim.Adam(network.parameters(), 2e-4)],
    lambda step, progress: 1.0 if progress < 0.5 else 0.1,
)
# The paper prints "10e-4" and "10e-3", taken here as powers of ten.
PLANNING_PAPER_CLASSIFIER = _adamax(1e-4)
PLANNING_PAPER_UNET = _adamax(1e-3)

# The papers count epochs. These are as many steps, for their numbers of scans and slices.
PAPER_3D = (CONGENITAL_PAPER, 480 * 51 // 2)
PAPER_2D = (CONGENITAL_PAPER, 6 * 51 * 235 // 6)
PAPER_CLASSIFIER = (PLANNING_PAPER_CLASSIFIER, 50 * 44 * 120 // 15)
PAPER_PLANE = (PLANNING_PAPER_UNET, 50 * 41 * 33 // 5)


def renewed(schedule: Schedule) -> Schedule:
    """For a network that knows the task, and has many steps in which to learn it anew."""
    return replace(schedule, rate=lambda *at: 0.45 * schedule.rate(*at), is_hurried=True)


def careful(schedule: Schedule) -> Schedule:
    """For small batches of all that a network knows. Their noise would soon undo its kernels."""
    optimisers = partial(_muon_and_adam, kernel_rate=0.003)
    return gentle(replace(schedule, optimisers=optimisers, is_hurried=True))


def gentle(schedule: Schedule) -> Schedule:
    """For a network that knows the task already: smaller steps, and its statistics held."""
    return replace(
        schedule,
        rate=lambda step, progress: 0.2 * schedule.rate(step, progress),
        freeze_norms_from=0,
    )
