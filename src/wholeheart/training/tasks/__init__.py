"""What each network is shown, and how it is scored."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from wholeheart.training.networks.parts import Network
from wholeheart.training.source import Source
from wholeheart.training.tensors import Random

Size = Literal["small", "paper"]
Batch = tuple[Tensor, ...]


@dataclass(frozen=True)
class Task:
    source: Source
    size: Size = "small"

    def network(self) -> Network:
        raise NotImplementedError

    def batch(self, rng: Random, progress: float, device: torch.device) -> Batch:
        """Draw what one step learns from. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def loss(self, network: Network, batch: Batch) -> Tensor:
        raise NotImplementedError

    def tuning_score(self, network: Network, device: torch.device) -> float | None:
        """For tasks that stop early, a score on fixed samples that should rise."""
        return None
