"""Losses on lists of voxels."""

import torch
from torch import Tensor
from torch.nn import functional

from wholeheart.core.structures import CLASS_COUNT

IGNORED = -100  # A voxel whose label is not known.


def dice_loss(probabilities: Tensor, truth: Tensor) -> Tensor:
    """One minus the mean soft Dice of (voxels, classes) arrays, over the classes present."""
    overlap, sizes = (probabilities * truth).sum(0), truth.sum(0)
    dice = (2 * overlap + 1) / (probabilities.sum(0) + sizes + 1)
    weights = (sizes / 50).clamp(max=1)  # A sliver at a patch's edge says little.
    return ((1 - dice) * weights).sum() / weights.sum().clamp(min=1)


def label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Dice plus cross-entropy."""
    known = labels != IGNORED
    truth = _one_hot(labels, logits.shape[1])
    entropy = functional.cross_entropy(logits, labels, reduction="sum") / known.sum().clamp(min=1)
    return entropy + dice_loss(logits.softmax(1)[:, 1:] * known[:, None], truth[:, 1:])


def published_label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The congenital paper's Equation 1, over the C classes that are told apart here."""
    known = labels != IGNORED
    shares, truth = logits.softmax(1) * known[:, None], _one_hot(labels, logits.shape[1])
    sizes = (shares + truth).sum(0)
    count = (sizes > 1e-9).sum().clamp(min=1)
    dice = (2 * (shares * truth).sum(0) / sizes.clamp(min=1e-9)).sum() / count
    entropy = functional.cross_entropy(logits, labels, reduction="sum")
    return 1 - dice + entropy / (known.sum().clamp(min=1) * count)


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Dice plus binary cross-entropy, for one mask or for (voxels, masks)."""
    entropy = functional.binary_cross_entropy_with_logits(logits, masks.float())
    return entropy + _mask_dice(logits, masks)


def focal_label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The planning paper's loss: Dice plus twice the focal loss."""
    truth = _one_hot(labels, logits.shape[1])
    focal = _focal(functional.cross_entropy(logits, labels, reduction="none"))
    return dice_loss(logits.softmax(1)[:, 1:], truth[:, 1:]) + 2 * focal


def focal_mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """The same for masks."""
    entropy = functional.binary_cross_entropy_with_logits(logits, masks.float(), reduction="none")
    return _mask_dice(logits, masks) + 2 * _focal(entropy)


def marginal(
    logits: Tensor, masks: Tensor, drawn_as: Tensor, known: Tensor
) -> tuple[Tensor, Tensor]:
    """From (scans, voxels, channels), the logits of what each scan labels: by value, and of masks.

    Each class's probability goes to the value that it is `drawn_as`, so any loss on these is a
    marginal loss (Shi et al. 2021). A mask that is not `known` is made right and unlearnable.
    """
    count = drawn_as.shape[1]
    shares = logits[..., :count].softmax(-1)
    sums = shares.new_zeros((*shares.shape[:2], CLASS_COUNT))
    sums = sums.scatter_add(-1, drawn_as[:, None].expand_as(shares), shares)
    settled = torch.where(known[:, None], logits[..., count:], 60 * masks.float() - 30)
    return (sums + 1e-30).log().flatten(0, 1), settled.flatten(0, 1)


def _mask_dice(logits: Tensor, masks: Tensor) -> Tensor:
    return dice_loss(logits.sigmoid().view(len(masks), -1), masks.float().view(len(masks), -1))


def _one_hot(labels: Tensor, count: int) -> Tensor:
    return (labels[:, None] == torch.arange(count, device=labels.device)).float()


def _focal(entropy: Tensor) -> Tensor:
    return ((1 - torch.exp(-entropy)) ** 2 * entropy).mean()
