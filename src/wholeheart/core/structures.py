"""The one table of structures: their names, codes and colours, and how each is made."""

import re
from collections.abc import Mapping
from colorsys import hsv_to_rgb
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal
from zlib import crc32

import numpy as np


class Label(IntEnum):
    """Values in label maps. `labels.nii.gz` holds 1-7, with the veins in the atria."""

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
ENVELOPE = "_Env"  # Ends the name of a structure's union over the phases of a 4D scan.
CLASS_COUNT = len(Label) + 1
VENTRICLES = (Label.LV, Label.RV)
ATRIA = (Label.LA, Label.RA)
CHAMBERS = VENTRICLES + ATRIA
ARTERIES = (Label.Ao, Label.PA)
VEINS = (Label.SVC, Label.IVC, Label.PV)
BLOOD = CHAMBERS + ARTERIES + VEINS
USUAL_ATRIUM = {Label.SVC: Label.RA, Label.IVC: Label.RA, Label.PV: Label.LA}
_CACHED_VOXELS = 1 << 18  # So many stay in the processor's cache from one pass to the next.


@dataclass(frozen=True)
class Structure:
    """One row of the table. Structures may overlap.

    It is the voxels of value `label` in the result's `map`. Without a map it is drawn by a section,
    a model or a person. Notes on what it is `made_from` concern it too. One that `is_trimmed`
    is only a part of its map's voxels, and so is kept apart from the map.
    """

    name: str
    description: str
    colour: tuple[int, int, int]
    group: str = "own"
    snomed: str | None = None  # Its SNOMED CT concept.
    map: Literal["heart", "labels", "chambers", "with_veins"] | None = None
    label: int = 1
    made_from: tuple[str, ...] = ()
    is_trimmed: bool = False

    @property
    def file_stem(self) -> str:
        """
        >>> structure_named("../LAD 2").file_stem
        '___LAD_2'
        """
        return re.sub(r"[^\w-]", "_", self.name)


def _labelled(label: Label, description: str, colour: tuple[int, int, int], code: str) -> Structure:
    if label in VEINS:
        return Structure(label.name, description, colour, "veins", code, "with_veins", label)
    return Structure(label.name, description, colour, "labels", code, "labels", label)


def _organ(name: str, label: Label, *also_from: str) -> Structure:
    """A labelled structure under its TG-263 name. A chamber then has its wall."""
    own, made_from = LABELLED[label - 1], (label.name, *also_from)
    own = replace(own, name=name, group="main", made_from=made_from)
    return replace(own, map="chambers") if label in CHAMBERS else own


def _drawn(group: str, *rows: str) -> tuple[Structure, ...]:
    """Rows of: name, description, colour, SNOMED CT concept, and what it is made from."""
    return tuple(
        Structure(name, text, rgb_of(colour), group, code or None, made_from=tuple(made.split()))
        for name, text, colour, code, made in (map(str.strip, row.split("|")) for row in rows)
    )


def rgb_of(digits: str) -> tuple[int, int, int]:
    """
    >>> rgb_of("#ff8000")
    (255, 128, 0)
    """
    red, green, blue = bytes.fromhex(digits.lstrip("#"))
    return red, green, blue


HEART = Structure("Heart", "Whole heart", (110, 220, 140), "main", "80891009", "heart")
LABELLED = (
    _labelled(Label.LV, "Left ventricle", (222, 60, 70), "87878005"),
    _labelled(Label.RV, "Right ventricle", (60, 120, 230), "53085002"),
    _labelled(Label.LA, "Left atrium", (245, 160, 60), "82471001"),
    _labelled(Label.RA, "Right atrium", (80, 205, 225), "73829009"),
    _labelled(Label.Myo, "Myocardium", (190, 140, 120), "74281007"),
    _labelled(Label.Ao, "Aorta", (245, 220, 80), "15825003"),
    _labelled(Label.PA, "Pulmonary artery", (170, 110, 230), "81040000"),
)
LABELLED_VEINS = (
    _labelled(Label.SVC, "Superior vena cava", (70, 160, 190), "48345005"),
    _labelled(Label.IVC, "Inferior vena cava", (50, 130, 150), "64131007"),
    _labelled(Label.PV, "Pulmonary vein", (250, 190, 150), "122972007"),
)
STRUCTURES = (HEART, *LABELLED)  # Those that every result reports on.
AORTA = replace(_organ("A_Aorta", Label.Ao), is_trimmed=True)
ORGANS = (  # Radiotherapy's.
    HEART,
    _organ("Ventricle_L", Label.LV, "Myo"),
    _organ("Ventricle_R", Label.RV),
    _organ("Atrium_L", Label.LA),
    _organ("Atrium_R", Label.RA),
    AORTA,
    _organ("A_Pulmonary", Label.PA),
)
CORONARIES = _drawn(
    "coronaries",
    "A_Coronary_L | Left main coronary artery       | #ffffff | 3227004  | Ao LV",
    "A_LAD        | Left anterior descending artery | #ff40c8 | 59438005 | LV RV",
    "A_Cflx       | Circumflex artery               | #a0ff40 | 57396003 | LV LA",
    "A_Coronary_R | Right coronary artery           | #ff7828 | 13647002 | RV RA",
)
VALVES = _drawn(
    "valves",
    "Valve_Aortic    | Aortic valve    | #c8a000 | 34202007 | Ao LV",
    "Valve_Pulmonic  | Pulmonary valve | #7846b4 | 39057004 | PA RV",
    "Valve_Mitral    | Mitral valve    | #ff9696 | 91134007 | LV LA",
    "Valve_Tricuspid | Tricuspid valve | #96beff | 46030003 | RV RA",
)
NODES = _drawn(
    "nodes",
    "CN_Sinoatrial       | Sinoatrial node       | #00e6b4 | 88210001 | RA SVC",
    "CN_Atrioventricular | Atrioventricular node | #00a064 | 25943004 | LV RV LA RA",
)
VESSELS = _drawn(
    "vessels",
    "A_Aorta_Asc  | Ascending aorta    | #fff0aa | 54247002  | Ao",
    "V_Venacava_S | Superior vena cava | #46a0be | 48345005  | SVC RA",
    "V_Venacava_I | Inferior vena cava | #328296 | 64131007  | IVC RA",
    "V_Pulmonary  | Pulmonary veins    | #fabe96 | 122972007 | PV LA",
)
(BASE,) = _drawn("base", "Heart_Base | Cardiac avoidance area | #dc78a0 | | RA SVC Ao LV RV")
SEGMENTS = _drawn(
    "segments",
    "LV_Seg01 | Basal anterior segment      | #b42828 | 264850008 | Ventricle_L RV LA",
    "LV_Seg02 | Basal anteroseptal segment  | #b48c28 | 396482007 | Ventricle_L RV LA",
    "LV_Seg03 | Basal inferoseptal segment  | #50b428 | 396646008 | Ventricle_L RV LA",
    "LV_Seg04 | Basal inferior segment      | #28b4a0 | 264846001 | Ventricle_L RV LA",
    "LV_Seg05 | Basal inferolateral segment | #2850b4 | 396652009 | Ventricle_L RV LA",
    "LV_Seg06 | Basal anterolateral segment | #a028b4 | 396654005 | Ventricle_L RV LA",
    "LV_Seg07 | Mid anterior segment        | #f06464 | 264848000 | Ventricle_L RV LA",
    "LV_Seg08 | Mid anteroseptal segment    | #f0c864 | 396647004 | Ventricle_L RV LA",
    "LV_Seg09 | Mid inferoseptal segment    | #8cf064 | 396649001 | Ventricle_L RV LA",
    "LV_Seg10 | Mid inferior segment        | #64f0dc | 264847005 | Ventricle_L RV LA",
    "LV_Seg11 | Mid inferolateral segment   | #648cf0 | 396655006 | Ventricle_L RV LA",
    "LV_Seg12 | Mid anterolateral segment   | #dc64f0 | 396656007 | Ventricle_L RV LA",
    "LV_Seg13 | Apical anterior segment     | #ffbebe | 264844003 | Ventricle_L RV LA",
    "LV_Seg14 | Apical septal segment       | #e6ffb4 | 264845002 | Ventricle_L RV LA",
    "LV_Seg15 | Apical inferior segment     | #befff5 | 264849008 | Ventricle_L RV LA",
    "LV_Seg16 | Apical lateral segment      | #d2beff | 264853005 | Ventricle_L RV LA",
    "LV_Seg17 | Apex                        | #b4b4b4 | 128564006 | Ventricle_L RV LA",
)
ATRIAL = _drawn(
    "atrial",
    "Sinus_Coronary | Coronary sinus        | #5a5aff | 90219004 | RA LA",
    "Atrium_L_App   | Left atrial appendage | #ffcd00 | 33626005 | LA",
)
CORONARY_TREE = "A_Coronary"  # A network's one channel for all four arteries. It is no contour.
HINTED = (CORONARY_TREE, *(own.name for own in ATRIAL))  # Learnt from adults of usual build.
SUBSTRUCTURES = (*CORONARIES, *VALVES, *NODES, *VESSELS, BASE, *SEGMENTS, *ATRIAL)
RADIOTHERAPY = (*ORGANS, *SUBSTRUCTURES)  # Each `group` is a set that users can choose.
MARGIN_SUFFIX = "_PRV"


def margin_of(own: Structure) -> Structure:
    """The row of its planning organ-at-risk volume."""
    name, text = own.name + MARGIN_SUFFIX, f"{own.description}, with a margin"
    return Structure(name, text, own.colour, "margins", own.snomed, made_from=(own.name,))


TABLE = {
    own.name.casefold(): own
    for own in (*STRUCTURES, *LABELLED_VEINS, *RADIOTHERAPY, *map(margin_of, RADIOTHERAPY))
}


def structure_named(name: str) -> Structure:
    """The table's row, in any letter case, or else a row for a user's own structure.

    >>> structure_named("lv").description, structure_named("Conduit").group
    ('Left ventricle', 'own')
    """
    if (plain := name.removesuffix(ENVELOPE)) not in ("", name):
        own = structure_named(plain)
        told = f"{own.description}, in any phase"
        return Structure(own.name + ENVELOPE, told, own.colour, "envelopes", made_from=(own.name,))
    hue = crc32(name.encode()) / 2**32
    red, green, blue = (round(255 * part) for part in hsv_to_rgb(hue, 0.6, 0.9))
    return TABLE.get(name.casefold()) or Structure(name, name, (red, green, blue))


def origins_of(name: str) -> set[str]:
    """A structure's name, and the names of all that it is made from."""
    own = structure_named(name)
    return {own.name}.union(*map(origins_of, own.made_from))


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
    count = min(labels.size // _CACHED_VOXELS, len(labels)) if labels.ndim else 0
    parts = [np.array_split(own, count) if count > 1 else [own] for own in (labels, found)]
    for part, marks in zip(*parts, strict=True):
        for label in wanted:
            marks |= part == int(label)  # Beside a `Label`, NumPy would widen them to 64 bits.
    return found
