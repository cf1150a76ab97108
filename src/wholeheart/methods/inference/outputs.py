"""A network's outputs as probabilities of structures."""

from collections.abc import Collection, Sequence

import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.stretching import SLAB_VOXELS
from wholeheart.core.structures import CLASS_COUNT, USUAL_ATRIUM, Label
from wholeheart.core.threads import in_threads
from wholeheart.core.volume import raise_to
from wholeheart.methods.inference.model import Description


def to_probabilities(logits: np.ndarray, model: Description) -> np.ndarray:
    """In place, for a labelling network's channels."""
    if len(logits) != model.channel_count:
        raise InputError(
            f"The model's network has {len(logits)} channels, and its model.json names "
            f"{model.channel_count}. Copy the model folder again."
        )
    count = len(model.class_values)
    softmax(logits[:count])
    in_threads(sigmoid, logits[count:])
    return logits


def by_structure(
    channels: np.ndarray, model: Description, count: int = CLASS_COUNT
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The classes' probabilities by the first `count` values of a label map, and the masks'."""
    values = model.class_values
    scores = channels[: len(values)]
    if values != list(range(count)):
        scores = np.zeros((CLASS_COUNT, *channels.shape[1:]), np.float32)
        scores[values] = channels[: len(values)]
    return scores[:count], dict(zip(model.masks, channels[len(values) :], strict=True))


def drawn_as(labelled: Collection[str], *, walled: bool) -> list[int]:
    """What each value of a label map is drawn as: itself, its atrium or the background.

    Blood pools include their veins unless those are labelled apart. Chambers with walls do not.

    >>> drawn_as({"LV", "LA", "SVC"}, walled=False)
    [0, 1, 0, 3, 0, 0, 0, 0, 8, 0, 3]
    """

    def drawn(label: Label) -> int:
        if label.name in labelled:
            return int(label)
        return drawn(USUAL_ATRIUM[label]) if label in USUAL_ATRIUM and not walled else 0

    return [0, *map(drawn, Label)]


def best_of(scores: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """`argmax` over the first axis, without its slow strided reads."""
    labels, best = np.zeros(scores[0].shape, np.uint8), scores[0].copy()
    for label, score in enumerate(scores[1:], start=1):
        raise_to(labels, label, score > best)
        np.maximum(best, score, out=best)
    return labels


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the first axis, in place."""

    def normalise(part: np.ndarray) -> None:
        part -= part.max(0)
        np.exp(np.maximum(part, -30, out=part), out=part)  # Subnormal floats are slow.
        part /= part.sum(0)

    # A few slices at a time stay in the processor's cache through all five passes.
    in_threads(
        normalise, np.array_split(logits, min(logits.shape[1], logits.size // SLAB_VOXELS + 1), 1)
    )
    return logits


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """In place."""
    for part in logits:  # So that it stays in the processor's cache.
        np.exp(-part.clip(-30, 30), out=part)
        np.reciprocal(part + 1, out=part)
    return logits
