"""The one table of labels, names, codes and colours."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np


class Label(IntEnum):
    """Voxel values. Files hold 1-7; the veins are classes of their own only inside."""

    LV = 1
    RV = 2
    LA = 3
    RA = 4
    Myo = 5
    Ao = 6
    PA = 7
    SVC = 8
    IVC = 9
    PV = 10


LARGEST_HEART_ML = 3500  # Anything larger comes from a wrong voxel size.
CLASS_COUNT = len(Label) + 1
VENTRICLES = (Label.LV, Label.RV)
ATRIA = (Label.LA, Label.RA)
CHAMBERS = VENTRICLES + ATRIA
ARTERIES = (Label.Ao, Label.PA)
VEINS = (Label.SVC, Label.IVC, Label.PV)
BLOOD = CHAMBERS + ARTERIES + VEINS
USUAL_ATRIUM = {Label.SVC: Label.RA, Label.IVC: Label.RA, Label.PV: Label.LA}


@dataclass(frozen=True)
class Structure:
    """A structure that results report. The whole heart overlaps the rest, so has no label."""

    name: str
    label: Label | None
    description: str
    colour: tuple[int, int, int]


HEART = Structure("Heart", None, "Whole heart", (110, 220, 140))
LABELLED = (
    Structure("LV", Label.LV, "Left ventricle", (222, 60, 70)),
    Structure("RV", Label.RV, "Right ventricle", (60, 120, 230)),
    Structure("LA", Label.LA, "Left atrium", (245, 160, 60)),
    Structure("RA", Label.RA, "Right atrium", (80, 205, 225)),
    Structure("Myo", Label.Myo, "Myocardium", (190, 140, 120)),
    Structure("Ao", Label.Ao, "Aorta", (245, 220, 80)),
    Structure("PA", Label.PA, "Pulmonary artery", (170, 110, 230)),
)
STRUCTURES = (HEART, *LABELLED)


@dataclass(frozen=True)
class Organ:
    """A structure as radiotherapy knows it: by its TG-263 name and its SNOMED CT concept."""

    name: str
    structure: Structure
    snomed_code: str
    snomed_meaning: str


ORGANS = (
    Organ("Heart", HEART, "80891009", "Heart"),
    Organ("Ventricle_L", LABELLED[Label.LV - 1], "87878005", "Left ventricle"),
    Organ("Ventricle_R", LABELLED[Label.RV - 1], "53085002", "Right ventricle"),
    Organ("Atrium_L", LABELLED[Label.LA - 1], "82471001", "Left atrium"),
    Organ("Atrium_R", LABELLED[Label.RA - 1], "73829009", "Right atrium"),
    Organ("A_Aorta", LABELLED[Label.Ao - 1], "15825003", "Aorta"),
    Organ("A_Pulmonary", LABELLED[Label.PA - 1], "81040000", "Pulmonary artery"),
)

# Numberings of label maps, as the value in the file -> ours.
_OURS = {int(label): label for label in Label if label not in VEINS}
SCHEMES: dict[str, Mapping[int, int]] = {
    "wholeheart": _OURS,
    "hvsmr": dict(enumerate((*CHAMBERS, *ARTERIES, Label.SVC, Label.IVC), start=1)),
    # Its authors say to ignore the higher values, which mark airways and the like.
    "imagechd": dict.fromkeys(range(8, 256), 0) | _OURS,
    # One of its MRI cases holds 421, a slip for 420.
    "mmwhs": dict(zip((500, 600, 420, 550, 205, 820, 850), _OURS, strict=True)) | {421: Label.LA},
}


def renumber(labels: np.ndarray, mapping: Mapping[Any, Label]) -> np.ndarray:
    """Replace the values in `mapping` and keep the others."""
    table = np.arange(max([255, *mapping]) + 1).astype(np.uint8)
    table[list(mapping)] = list(mapping.values())
    return table[labels]


def is_any(labels: np.ndarray, wanted: tuple[int, ...]) -> np.ndarray:
    """`np.isin` for uint8 labels, several times faster."""
    found = np.zeros_like(labels, bool)
    for label in wanted:
        found |= labels == int(label)  # Beside a `Label`, NumPy would widen them to 64 bits.
    return found
