"""Checks that say, a sentence each, what a person should look at."""

import numpy as np

from wholeheart.analysis.volumes import Measurement
from wholeheart.structures import HEART, LABELLED, STRUCTURES, Label
from wholeheart.volume import Grid

_HEART_ML = (12, 1500)  # From a premature newborn's to a much enlarged adult's.
# Wide ranges, as shares of the whole heart's volume. Atria and arteries reach beyond it.
_SHARES = {
    "LV": (0.03, 0.35),
    "RV": (0.03, 0.35),
    "LA": (0.03, 0.35),
    "RA": (0.03, 0.45),
    "Myo": (0.10, 0.50),
    "Ao": (0.04, 0.70),
    "PA": (0.02, 0.35),
}
# Under the least that real scans gave. Upside down or back to front, they fail one or both.
_SURE_OF_HEART = 0.92
_SURE_OF_PART = 0.82
_THICK_SLICE_SHARE = 0.047  # Of the heart's size: 4 mm for an adult, 2 mm for an infant.
NO_CONTRAST = (
    "The scan has little or no contrast, so the borders between blood and myocardium are "
    "estimated from the heart's shape."
)


def review(
    structures: dict[str, Measurement],
    confidence: dict[str, float],
    grid: Grid,
    *,
    has_contrast: bool,
    has_vessels: bool = True,
) -> list[str]:
    """Sentences on a cut-off heart, odd volumes, low confidence and thick slices."""
    heart = structures[HEART.name]
    heart_ml = heart.volume_ml or 0.0
    is_whole = heart.found and not heart.cut_off  # Or its size is no measure for the rest.
    sentences = []
    if heart.cut_off:
        sentences.append("The scan ends inside the heart, so its volumes are too small.")
    elif is_whole and not _HEART_ML[0] <= heart_ml <= _HEART_ML[1]:
        sentences.append(
            f"The heart measures {heart_ml:.0f} ml, which is implausible: check its outline and "
            "the scan's voxel size."
        )
    if not has_vessels:
        sentences.append("This method does not look for the aorta, the pulmonary artery or veins.")
    for structure in LABELLED if has_vessels else LABELLED[: Label.Myo]:
        volume_ml, name = structures[structure.name].volume_ml, structure.description.lower()
        low, high = _SHARES[structure.name]
        if volume_ml is None:
            sentences.append(f"No {name} was found: check whether it is absent or was missed.")
        elif is_whole and not low * heart_ml <= volume_ml <= high * heart_ml:
            size = "small" if volume_ml < low * heart_ml else "large"
            sentences.append(
                f"The {name} ({volume_ml:.1f} ml) is unusually {size} for this heart: check it."
            )
    unsure = [
        structure.description.lower()
        for structure in STRUCTURES
        if confidence.get(structure.name, 1)
        < (_SURE_OF_HEART if structure is HEART else _SURE_OF_PART)
    ]
    if unsure:
        sentences.append(
            "The model's confidence is low, so check the scan's orientation, any findings, and "
            f"these: {', '.join(unsure)}."
        )
    if grid.spacing.max() > (_THICK_SLICE_SHARE * 10 * np.cbrt(heart_ml) if is_whole else 4):
        sentences.append(
            f"The slices are {grid.spacing.max():.1f} mm apart, which is thick for this heart: "
            "check its top and bottom, and the small structures."
        )
    if not has_contrast:
        sentences.append(NO_CONTRAST)
    return sentences
