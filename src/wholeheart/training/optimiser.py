"""Muon (Jordan et al. 2024) for convolutions. Torch's own takes only 2D weights."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor


class ConvolutionMuon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised, with each kernel taken as a matrix."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels = group["params"]
            for kernel in kernels:
                if not self.state[kernel]:
                    self.state[kernel]["momentum"] = torch.zeros_like(kernel)
            gradients = [kernel.grad for kernel in kernels]
            momenta = [self.state[kernel]["momentum"] for kernel in kernels]
            torch._foreach_lerp_(momenta, gradients, 0.07)
            updates = list(torch._foreach_lerp(gradients, momenta, 0.93))
            for alike in _batches(updates):
                orthogonalise(alike, torch.bfloat16 if alike[0].is_cuda else torch.float32)
            torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(kernels, updates, alpha=-group["lr"])


def _batches(kernels: list[Tensor]) -> Iterable[list[Tensor]]:
    """A GPU pays for each launch, so takes all at once; a CPU would pay for the padding."""
    batches = defaultdict(list)
    for kernel in kernels:
        batches[None if kernel.is_cuda else kernel.shape].append(kernel)
    return batches.values()


def orthogonalise(kernels: list[Tensor], dtype: torch.dtype) -> None:
    """In place, five Newton-Schulz steps, which bring every singular value near 1.

    Kernels of unlike shapes are padded with zeros, which the steps leave alone.
    """
    shapes = [(len(kernel), kernel[0].numel()) for kernel in kernels]
    stack = kernels[0].new_zeros((len(kernels), *map(max, zip(*shapes, strict=True))), dtype=dtype)
    slots = [
        matrix[:rows, :columns].view(kernel.shape)
        for matrix, (rows, columns), kernel in zip(stack, shapes, kernels, strict=True)
    ]
    torch._foreach_copy_(slots, kernels)
    matrices = stack / (torch.linalg.vector_norm(stack, dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        gram = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, gram, matrices, beta=3.4445)
    stack.copy_(matrices)
    torch._foreach_copy_(kernels, slots)
