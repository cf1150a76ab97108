"""What a result may claim, when its model was trained on some structures only, or with walls."""

from dataclasses import dataclass, replace

from wholeheart.analysis.quality import NO_CONTRAST
from wholeheart.analysis.volumes import Measurement
from wholeheart.inference.model import Description
from wholeheart.io.result_folder import Record
from wholeheart.structures import ARTERIES, CHAMBERS, HEART, STRUCTURES, VENTRICLES, Label

_CHAMBERS = frozenset(label.name for label in CHAMBERS)


@dataclass(frozen=True)
class Unlearnt(Measurement):
    """A structure that was not looked for, which says nothing of the patient."""

    learnt: bool = False


@dataclass(frozen=True)
class Walled(Measurement):
    """A chamber whose volume is not that of its blood."""

    includes_wall: bool = True


def draws_blood(description: Description) -> bool:
    """Whether it labels the blood of every chamber and artery, so that gaps and edges are real."""
    pools = {label.name for label in CHAMBERS + ARTERIES}
    return not description.walled and not pools & description.unlearnt


def with_true_cut_off(
    structures: dict[str, Measurement], description: Description | Record
) -> dict[str, Measurement]:
    """The stand-in for a whole heart is too rough to say where the scan ends inside it."""
    if HEART.name not in description.unlearnt:
        return structures
    cut_off = any(structures[label.name].cut_off for label in VENTRICLES)
    return structures | {HEART.name: replace(structures[HEART.name], cut_off=cut_off)}


def scoped_structures(
    structures: dict[str, Measurement], description: Description | Record
) -> dict[str, Measurement]:
    def scoped(name: str, size: Measurement) -> Measurement:
        if name in description.unlearnt:
            return Unlearnt(found=False, volume_ml=None, cut_off=False)
        return Walled(**vars(size)) if description.walled and name in _CHAMBERS else size

    return {name: scoped(name, size) for name, size in structures.items()}


def scoped_review(sentences: list[str], description: Description | Record) -> list[str]:
    """`review`'s sentences without those on what was never looked for, and with the limits."""
    unlearnt = [s.description.lower() for s in STRUCTURES if s.name in description.unlearnt]
    dropped = [f"No {name} was found" for name in unlearnt]
    limits = []
    if unlearnt:
        limits.append(f"This model was not trained on these, so omits them: {', '.join(unlearnt)}.")
    if description.walled or description.unlearnt >= _CHAMBERS:
        dropped.append(NO_CONTRAST)
    if description.walled:
        limits.append(
            "This model draws chambers with their walls, in labels.nii.gz too: their volumes are "
            "not those of the blood."
        )
    elif Label.Myo.name in description.unlearnt and not description.unlearnt >= _CHAMBERS:
        limits.append(
            "Without myocardium, the ventricles in chambers.nii.gz and DICOM files have no walls."
        )
    return limits + [sentence for sentence in sentences if not sentence.startswith(tuple(dropped))]
