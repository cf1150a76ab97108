"""Use work twice: drawing a batch, and launching a GPU's kernels, cost as much as learning."""

from collections import deque
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from wholeheart.training.tasks import Batch, Task
from wholeheart.training.tensors import Random

_FRESH_EVERY = 2
_KEPT_BATCHES = 24


class Echo:
    """Batches that are used twice (Choi et al. 2019). A GPU draws them beside its other work."""

    def __init__(self, task: Task, device: torch.device) -> None:
        self._task, self._calls = task, 0
        self._kept: deque[Batch] = deque(maxlen=_KEPT_BATCHES)
        self._stream = torch.cuda.Stream() if device.type == "cuda" else None

    def __call__(self, rng: Random, progress: float, device: torch.device) -> Batch:
        self._calls += 1
        if self._calls % _FRESH_EVERY and len(self._kept) == _KEPT_BATCHES:
            return self._kept[0]  # The oldest, which the network remembers least.
        with torch.cuda.stream(self._stream):
            batch = self._task.batch(rng, progress, device)
        if self._stream is not None:
            learning = torch.cuda.current_stream()
            learning.wait_stream(self._stream)
            for part in batch:
                part.record_stream(learning)
        self._kept.append(batch)
        return batch


class Recorded:
    """A function of a batch that is replayed as one CUDA graph, for each shape and `mode`.

    What it returns is overwritten by the next call.
    """

    def __init__(self, function: Callable[[Batch], Batch]) -> None:
        self._function = function
        self._seen: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], Batch]] = {}
        self._memory = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch, mode: Hashable) -> Batch:
        key = mode, *(part.shape for part in batch)
        if key not in self._seen:  # A first run chooses kernels, which cannot be recorded.
            self._seen.add(key)
            return self._run(batch)
        if key not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), [part.clone() for part in batch]
            with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
                self._graphs[key] = graph, inputs, self._run(tuple(inputs))
        graph, inputs, outputs = self._graphs[key]
        for recorded, part in zip(inputs, batch, strict=True):
            recorded.copy_(part)
        graph.replay()
        return outputs

    def _run(self, batch: Batch) -> Batch:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return self._function(batch)
