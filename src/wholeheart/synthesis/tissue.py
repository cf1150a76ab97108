"""Tissue maps, from which synthetic scans are painted. Their values are not a label map's."""

from enum import IntEnum, auto

import numpy as np

from wholeheart.core.structures import Label


class Tissue(IntEnum):
    NONE = 0
    FAT = auto()
    PERICARDIUM = auto()
    THIN_WALL = auto()
    MEDIASTINUM = auto()
    CORONARY = auto()
    THYMUS = auto()
    UNSURE = auto()  # Real lung vessels: artery or vein, nobody has said which.
    VEIN_IN_LIVER = auto()
    # Each is labelled as the structure of its name.
    LV, RV, LA, RA, Myo = auto(), auto(), auto(), auto(), auto()
    Ao, PA, SVC, IVC, PV = auto(), auto(), auto(), auto(), auto()
    # Painted apart, but labelled as their neighbours.
    GROOVE = auto()
    LEFT_VALVE = auto()
    RIGHT_VALVE = auto()
    TRABECULAE = auto()  # Too fine to resolve, so faintly bright.
    PA_RIM = auto()  # Partly lung, at the rim of a vessel there.
    PV_RIM = auto()
    CORONARY_SINUS = auto()
    ATRIAL_SEPTUM = auto()
    # A generated thorax, for which a real chest can stand in.
    LUNG = auto()
    AIR = auto()
    MUSCLE = auto()
    BODY_FAT = auto()
    BONE = auto()
    MARROW = auto()
    LIVER = auto()
    GUT = auto()
    SMALL_VESSEL = auto()
    CHYME = auto()
    THICK_TWIG = auto()  # Lung with vessels too thin to be labelled.
    TWIG = auto()
    FAINT_TWIG = auto()


SPACING_MM = 1.5  # Of every tissue map and chest, at the size of an adult.
IN_HEART = len(Tissue)  # Added to a voxel's value inside the pericardium.
THORAX = tuple(range(Tissue.LUNG, IN_HEART))
VENTRICLE_BLOOD, ATRIUM_BLOOD = (Tissue.LV, Tissue.RV), (Tissue.LA, Tissue.RA)
CHAMBER_BLOOD = VENTRICLE_BLOOD + ATRIUM_BLOOD
ARTERY_BLOOD, VEIN_BLOOD = (Tissue.Ao, Tissue.PA), (Tissue.SVC, Tissue.IVC, Tissue.PV)
ALL_BLOOD = CHAMBER_BLOOD + ARTERY_BLOOD + VEIN_BLOOD
_NAMESAKES = {Tissue[label.name]: label for label in Label if label.name in Tissue.__members__}
_NEIGHBOURS = {
    Tissue.GROOVE: Label.Myo,
    Tissue.TRABECULAE: Label.Myo,
    Tissue.LEFT_VALVE: Label.LV,
    Tissue.RIGHT_VALVE: Label.RV,
}
WALLS_AND_VALVES = (Tissue.Myo, *_NEIGHBOURS)
_PARTS = {Tissue.PA_RIM: Label.PA, Tissue.PV_RIM: Label.PV, Tissue.CORONARY_SINUS: Label.RA}
# The share of a voxel that is lung. The rest is blood.
LUNG_SHARE = {
    Tissue.LUNG: 1,
    Tissue.FAINT_TWIG: 0.81,
    Tissue.TWIG: 0.58,
    **dict.fromkeys((Tissue.THICK_TWIG, Tissue.PA_RIM, Tissue.PV_RIM), 0.37),
}
# By a tissue's value, with or without `IN_HEART`.
LABEL_OF = np.array(
    [(_NAMESAKES | _NEIGHBOURS | _PARTS).get(own, 0) for own in Tissue] * 2, np.uint8
)


def to_tissue(labels: np.ndarray) -> np.ndarray:
    """
    >>> LABEL_OF[to_tissue(np.array([0, Label.PA]))].tolist()
    [0, 7]
    """
    table = np.zeros(256, np.uint8)
    table[list(_NAMESAKES.values())] = list(_NAMESAKES)
    return table[labels]
