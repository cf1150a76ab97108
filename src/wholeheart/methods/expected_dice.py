"""The Dice that each structure is likely to have, from what one pass of the network leaves.

A network is as sure of a misleading image as of a sound one. So beside its own doubt, the signs
are of what is known to mislead it. `benchmarks/error_estimate.py` fits the Dice that each costs.
"""

import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.structures import CHAMBERS, HEART, LABELLED, Label, is_any
from wholeheart.core.volume import bounding_box
from wholeheart.methods.prediction import CONTRAST_HU, Prediction
from wholeheart.results.quality import share_kept

Signs = dict[str, float]

_USUAL_SOFTNESS = 0.06
_FLUID_HU = (-10, 40)
_USUAL_FLUID_SHARE = 0.09  # Of the heart. Voxels that are part fat and part muscle look the same.
_USUAL_NOISE_HU = 18  # Between neighbouring voxels.
_METAL_HU = 1500
_PLAIN_BLOOD_HU = 50
_TISSUE_HU = 10
_USUAL_FALSE_LUMEN = 0.04


def expected_dice(
    signs: dict[str, Signs], costs: dict[str, float], *, has_contrast: bool
) -> dict[str, float]:
    """By structure, from the Dice that a unit of each sign `costs`.

    >>> expected_dice({"LV": {"noise": 2}}, {"noise": 0.1}, has_contrast=True)
    {'LV': 0.8}
    """
    lost = {name: sum(costs[s] * own.get(s, 0) for s in costs) for name, own in signs.items()}
    return {
        name: round(max(1 - float(own), 0) * share_kept(name, has_contrast=has_contrast), 3)
        for name, own in lost.items()
    }


def signs_of(prediction: Prediction) -> dict[str, Signs]:
    """For each structure that was found. But for `softness`, each is about 0 on a sound scan."""
    box = bounding_box(prediction.heart)
    labels, hu = prediction.labels[box], prediction.image.array[box]
    fluid, noise = _fluid(hu, labels, prediction.heart[box]), _noise(hu, labels)
    metal = sum(_metal(hu[labels == int(label)]) for label in (Label.LV, Label.Myo)) ** 0.5
    signs = {}
    for own in LABELLED:
        if (mask := prediction.labels == int(own.label)).any():
            softness = _softness(prediction.scores[own.label], mask)
            signs[own.name] = {"softness": softness, "fluid": fluid * softness, "noise": noise}
            if own.label in (Label.LV, Label.Myo):
                signs[own.name]["metal"] = metal
            if own.label == Label.Ao:
                signs[own.name]["false_lumen"] = _false_lumen(prediction, mask)
    # Where the heart's parts are all soft, it is a hard scan, and each is worse than it seems.
    parts = [signs[own.name] for own in (*CHAMBERS, Label.Myo) if own.name in signs]
    shared = max(sum(own["softness"] for own in parts) / max(len(parts), 1) - _USUAL_SOFTNESS, 0)
    for part in parts:
        part["softness_around"] = shared
    softness = _softness(prediction.masks[HEART.name], prediction.heart)
    signs[HEART.name] = {"softness": softness, "softness_inside": shared, "fluid_inside": fluid}
    return signs


def _softness(score: np.ndarray, mask: np.ndarray) -> float:
    """What the soft Dice of the probabilities with their own outline lacks of 1."""
    return float(1 - 2 * score[mask].sum() / (np.count_nonzero(mask) + score.sum()))


def _fluid(hu: np.ndarray, labels: np.ndarray, heart: np.ndarray) -> float:
    """The share of the heart that is like water where fat should lie, as in an effusion."""
    is_fluid = heart & (labels == 0) & (hu > _FLUID_HU[0]) & (hu < _FLUID_HU[1])
    return max(np.count_nonzero(is_fluid) / np.count_nonzero(heart) - _USUAL_FLUID_SHARE, 0)


def _noise(hu: np.ndarray, labels: np.ndarray) -> float:
    inner = _core(is_any(labels, CHAMBERS))
    steps = abs(np.diff(hu)[inner[..., 1:] & inner[..., :-1]])
    return float(np.log(max(np.median(steps) / _USUAL_NOISE_HU, 1))) if steps.size else 0


def _metal(hu: np.ndarray) -> float:
    return float(np.mean(hu > _METAL_HU)) if hu.size else 0


def _false_lumen(prediction: Prediction, aorta: np.ndarray) -> float:
    """High where the aorta has a dark part, and more of the same lies unlabelled beside it."""
    box = bounding_box(aorta, margin=2)
    aorta, hu, labels = aorta[box], prediction.image.array[box], prediction.labels[box]
    inner = hu[_core(aorta)]
    if not inner.size or (blood := np.median(inner)) <= CONTRAST_HU:
        return 0
    dark = (blood + _PLAIN_BLOOD_HU) / 2
    rim = grown(aorta)
    shell = grown(rim) & ~rim
    beside = np.mean((labels[shell] == 0) & (hu[shell] > _TISSUE_HU) & (hu[shell] < dark))
    return max(float(np.sqrt(np.mean(inner < dark)) * beside) - _USUAL_FALSE_LUMEN, 0)


def _core(mask: np.ndarray) -> np.ndarray:
    return ~grown(~mask)
