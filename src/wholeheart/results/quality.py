"""Checks that say, a sentence each, what a person should look at."""

from collections.abc import Iterator

import numpy as np

from wholeheart.core.notes import Note
from wholeheart.core.structures import CHAMBERS, HEART, LABELLED, STRUCTURES, Label, Structure
from wholeheart.core.volume import Grid
from wholeheart.results.provenance import Provenance
from wholeheart.results.sizes import Measurement

_CHAMBERS = frozenset(label.name for label in CHAMBERS)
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
# An expected Dice under these is a doubt: the true one may then be under 0.8. For the same shift
# of an edge, walls and branches lose more than pools do, and the whole heart less.
_LEAST_DICE = {HEART.name: 0.94, "Myo": 0.89, "Ao": 0.94, "PA": 0.89}
_LEAST_POOL_DICE = 0.92
# The share of its Dice that a structure keeps when a scan's contrast is taken out.
_KEPT_WITHOUT_CONTRAST = {HEART.name: 0.99, "Myo": 0.85, "Ao": 0.93, "PA": 0.92}
_CHAMBER_KEPT = 0.91
# For models with no estimate of their error. Upside down or back to front, scans fail one or both.
_SURE_OF_HEART = 0.92
_SURE_OF_PART = 0.82
_THICK_SLICE_SHARE = 0.047  # Of the heart's size: 4 mm for an adult, 2 mm for an infant.
NO_CONTRAST = "no_contrast"


def review_sizes(sizes: dict[str, Measurement], provenance: Provenance, grid: Grid) -> list[Note]:
    """Notes on what the model omits, a cut-off heart, odd volumes, likely errors, thick slices."""
    heart = sizes[HEART.name]
    whole_ml = None if heart.cut_off else heart.volume_ml  # Or it is no measure for the rest.
    notes = [*_on_the_model(provenance), *_on_volumes(sizes, whole_ml)]
    notes += [*_on_expected_dice(sizes, provenance), *_on_confidence(sizes)]
    if grid.spacing.max() > (_THICK_SLICE_SHARE * 10 * np.cbrt(whole_ml) if whole_ml else 4):
        text = (
            f"The slices are {grid.spacing.max():.1f} mm apart, which is thick for this heart: "
            "check its top and bottom, and the small structures."
        )
        notes.append(Note("thick_slices", text))
    has_pools = not provenance.walled and not provenance.unlearnt >= _CHAMBERS
    if has_pools and not provenance.has_contrast:
        text = (
            "The scan has little or no contrast, so the borders between blood and myocardium are "
            "estimated from the heart's shape."
        )
        notes.append(Note(NO_CONTRAST, text, (*sorted(_CHAMBERS), Label.Myo.name)))
    return notes


def share_kept(name: str, *, has_contrast: bool) -> float:
    """Of a structure's Dice. What a lack of contrast costs has its own note, and is no doubt."""
    return 1 if has_contrast else _KEPT_WITHOUT_CONTRAST.get(name, _CHAMBER_KEPT)


def is_likely_wrong(name: str, expected_dice: float, *, has_contrast: bool) -> bool:
    least = _LEAST_DICE.get(name, _LEAST_POOL_DICE)
    return expected_dice < least * share_kept(name, has_contrast=has_contrast)


def _on_the_model(provenance: Provenance) -> Iterator[Note]:
    if omitted := [own for own in STRUCTURES if own.name in provenance.unlearnt]:
        text = f"This model does not look for these: {_in_words(omitted)}."
        yield Note("not_looked_for", text, tuple(own.name for own in omitted))
    if provenance.walled:
        text = (
            "This model draws chambers with their walls, in labels.nii.gz too: their volumes are "
            "not those of the blood."
        )
        yield Note("with_walls", text, tuple(sorted(_CHAMBERS)))
    elif Label.Myo.name in provenance.unlearnt and not provenance.unlearnt >= _CHAMBERS:
        text = (
            "Without myocardium, the ventricles in chambers.nii.gz and DICOM files have no walls."
        )
        yield Note("without_walls", text, ("Ventricle_L", "Ventricle_R"))


def _on_volumes(sizes: dict[str, Measurement], whole_ml: float | None) -> Iterator[Note]:
    if sizes[HEART.name].cut_off:
        cut = tuple(own.name for own in STRUCTURES if sizes[own.name].cut_off)
        text = "The scan ends inside the heart, so its volumes are too small."
        yield Note("cut_off", text, cut, is_doubt=True)
    if whole_ml and not _HEART_ML[0] <= whole_ml <= _HEART_ML[1]:
        text = (
            f"The heart measures {whole_ml:.0f} ml, which is implausible: check its outline and "
            "the scan's voxel size."
        )
        yield Note("implausible_size", text, is_doubt=True)
    for own in LABELLED:
        size, name, (low, high) = sizes[own.name], own.description.lower(), _SHARES[own.name]
        if size.volume_ml is None and size.learnt:
            text = f"No {name} was found: check whether it is absent or was missed."
            yield Note("not_found", text, (own.name,), is_doubt=True)
        elif size.volume_ml and whole_ml and not low <= size.volume_ml / whole_ml <= high:
            way = "small" if size.volume_ml < low * whole_ml else "large"
            text = (
                f"The {name} ({size.volume_ml:.1f} ml) is unusually {way} for this heart: check it."
            )
            yield Note("odd_volume", text, (own.name,), is_doubt=True)


def _on_expected_dice(sizes: dict[str, Measurement], provenance: Provenance) -> Iterator[Note]:
    poor = {
        own: dice
        for own in STRUCTURES
        if (dice := sizes[own.name].expected_dice) is not None
        and is_likely_wrong(own.name, dice, has_contrast=provenance.has_contrast)
    }
    if poor:
        words = ", ".join(f"{own.description.lower()} ({dice:.2f})" for own, dice in poor.items())
        text = (
            f"These outlines have a low expected Dice, so check them: {words}. Fluid around the "
            "heart, metal, noise or a dissected aorta can mislead the model."
        )
        yield Note("low_expected_dice", text, tuple(own.name for own in poor), is_doubt=True)


def _on_confidence(sizes: dict[str, Measurement]) -> Iterator[Note]:
    unsure = [
        own
        for own in STRUCTURES
        if sizes[own.name].expected_dice is None
        and (sizes[own.name].confidence or 1) < (_SURE_OF_HEART if own is HEART else _SURE_OF_PART)
    ]
    if unsure:
        text = (
            "The model's confidence is low, so check the scan's orientation, any findings, and "
            f"these: {_in_words(unsure)}."
        )
        yield Note("low_confidence", text, tuple(own.name for own in unsure), is_doubt=True)


def _in_words(structures: list[Structure]) -> str:
    return ", ".join(own.description.lower() for own in structures)
