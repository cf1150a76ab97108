"""Arrays that live in one scratch file, so that memory does not grow with the data set."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wholeheart.io.output import nearest_existing

_MOST_GPU_BYTES = 2 << 30
_ALIGNMENT = 64


@dataclass(frozen=True)
class Slot:
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


class Store:
    """Add every array, then read them. The file has no name, so even a kill leaves no scan."""

    def __init__(self, near: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=nearest_existing(near))  # noqa: SIM115
        self._on_gpu: dict[Slot, Tensor] = {}
        self._gpu_bytes = 0

    def add(self, array: np.ndarray) -> Slot:
        slot = Slot(self._file.tell(), array.shape, array.dtype)
        self._file.write(array.tobytes() + bytes(-array.nbytes % _ALIGNMENT))
        return slot

    def tensor(self, slot: Slot, device: torch.device) -> Tensor:
        if slot in self._on_gpu:
            return self._on_gpu[slot]
        stored = self._bytes[slot.offset :][: prod(slot.shape) * slot.dtype.itemsize]
        tensor = torch.from_numpy(stored.view(slot.dtype).reshape(slot.shape)).to(device)
        if not tensor.is_cpu and self._gpu_bytes < _MOST_GPU_BYTES:
            self._on_gpu[slot], self._gpu_bytes = tensor, self._gpu_bytes + tensor.nbytes
        return tensor

    @cached_property
    def _bytes(self) -> np.ndarray:
        with self._file:
            self._file.flush()
            return np.asarray(np.memmap(self._file, np.uint8, "c"))
