"""Which structure a name stands for, however a clinic spells it."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from wholeheart.core.structures import HEART, ORGANS, Label

STRUCTURE_NAMES = (HEART.name, *(label.name for label in Label))  # Those that a model labels.
IGNORE = "ignore"
# Radiotherapy's name for each label. Its chambers have their walls.
ORGAN_NAMES = {organ.made_from[0]: organ.name for organ in ORGANS if organ.made_from} | {
    "SVC": "V_Venacava_S",
    "IVC": "V_Venacava_I",
    "PV": "V_Pulmonary",
}

# What each word says, without its accents. Any other word, such as PRV or old, stops the guess.
_WORDS = {
    "": "a blood bloodpool cav cavity de del du label mask mr oar of pool seg segmentation the "
    "whole artery arteries arteria arterie artere",
    "main": "main trunk truncus tronc tronco",
    "heart": "heart wholeheart hart herz coeur cor corazon coracao cuore hjerte hjarta sydan serce "
    "srdce sziv kalp сердце καρδια 心脏 心臟 心臓",
    "left": "l lt left li links linker linke g gauche izq izquierda izquierdo sin sx sinistra "
    "sinistro sinister sinistrum esquerda esquerdo venstre vanster",
    "right": "r rt right re rechts rechter rechte d droit droite der derecha derecho dx destra "
    "destro dexter dextrum direita direito hojre hoyre hoger",
    "ventricle": "ventricle ventricular ventrikel ventricule ventriculo ventricolo ventriculus "
    "kamer kammer kammare hartkamer herzkammer",
    "atrium": "atrium atrial atrio vorhof boezem oreillette auricula formak forkammer",
    "muscle": "myo myocard myocarde myocardium myokard miocardio",
    "aorta": "ao aorta aorte aortic",
    "ascending": "asc ascending ascendens ascendante",
    "arch": "arch",
    "coronary": "coronary",
    "anterior": "anterior",
    "descending": "descending",
    "circumflex": "circumflex cflx cx lcx rcx",
    "sinus": "sinus",
    "appendage": "app appendage",
    "valve": "valve",
    "mitral": "mitral",
    "tricuspid": "tricuspid",
    "anterior descending": "lad ladca riva",
    "right coronary": "rca",
    "left coronary": "lmca",
    "pulmonary": "pa mpa pulmonary pulmonic pulmonalis pulmonaire pulmonar polmonare "
    "pulmonalarterie lungenarterie longslagader",
    "vein": "v vein veins vena venae vene veine veines venen",
    "cava": "cava cave venacava hohlvene",
    "upper": "s sup superior superieure superiore obere",
    "lower": "i inf inferior inferieure inferiore untere",
    "left ventricle": "lv vg vi",
    "right ventricle": "rv vd",
    "left atrium": "la",
    "left atrium appendage": "laa",
    "right atrium": "ra",
    "upper cava": "svc vcs",
    "lower cava": "ivc vci",
}
_SENSES = {word: sense.split() for sense, words in _WORDS.items() for word in words.split()}
_MEANINGS = {
    frozenset(senses.split()): name
    for name, ways in {
        "Heart": "",
        "LV": "left ventricle",
        "RV": "right ventricle",
        "LA": "left atrium",
        "RA": "right atrium",
        "Myo": "muscle, left ventricle muscle",
        "Ao": "aorta",
        "PA": "pulmonary, main pulmonary",  # By itself it is the artery, as in A_Pulmonary.
        "PV": "pulmonary vein",
        "SVC": "upper cava, upper cava vein",
        "IVC": "lower cava, lower cava vein",
        "A_Aorta_Asc": "ascending aorta",
        "A_Aorta_Arch": "aorta arch",
        "A_LAD": "anterior descending, left anterior descending, coronary anterior descending, "
        "left anterior descending coronary",
        "A_Cflx": "circumflex, left circumflex, circumflex coronary, left circumflex coronary",
        "A_Coronary_L": "left coronary, left main, left main coronary",
        "A_Coronary_R": "right coronary",
        "Sinus_Coronary": "coronary sinus",
        "Atrium_L_App": "left atrium appendage",
        "Valve_Aortic": "aorta valve",
        "Valve_Pulmonic": "pulmonary valve",
        "Valve_Mitral": "mitral valve",
        "Valve_Tricuspid": "tricuspid valve",
    }.items()
    for senses in ways.split(",")
}
_AORTA_PARTS = ("A_Aorta_Asc", "A_Aorta_Arch")
_CARDIAC = {"heart", "ventricle", "atrium", "muscle", "aorta", "pulmonary", "cava"}


def name_key(name: object) -> str:
    """A name or value without what typing and spreadsheets change in it.

    >>> name_key(" Heart  LV"), name_key("05.0"), name_key("'+5mm")
    ('heartlv', '5', '+5mm')
    """
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    key = "".join(filter(str.isprintable, text)).strip().lstrip("'")
    number = re.fullmatch(r"0*(\d+)(?:[.,]0{1,2})?", key)
    return number[1] if number else re.sub(r"[ _]|(?<!\d)\.|\.(?!\d)", "", key)


def guess_structure(name: str) -> str | None:
    """Our name for a local one, unless it may be a margin, a part or a sum of structures.

    >>> [guess_structure(name) for name in ("Hart", "heart_LV", "Oreillette droite", "A_Pulmonary")]
    ['Heart', 'LV', 'RA', 'PA']
    >>> [guess_structure(name) for name in ("Heart_PRV", "Lung-Heart", "Heart+5mm", "Heart-LV")]
    [None, None, None, None]
    """
    words = _words(name)
    if re.search(r"[^\w\s.()'-]|\d", unicodedata.normalize("NFC", name)):
        return None
    if any(word not in _SENSES for word in words):
        return None
    senses = frozenset(sense for word in words for sense in _SENSES[word])
    if not senses or ("heart" in senses and len(senses) > 1 and "-" in name):
        return None  # Planning systems write a difference with a hyphen.
    return _MEANINGS.get(senses - {"heart"})


def names_for(wanted: str, names: Iterable[str]) -> list[str]:
    """The names that are `wanted` but for case and punctuation or, failing that, mean the same.

    >>> names_for("LV", ["Heart", "Left ventricle"]), names_for("A_LAD", ["LAD", "LAD_PRV"])
    (['Left ventricle'], ['LAD'])
    """
    names, meant = list(names), guess_structure(wanted)
    same = [name for name in names if name_key(name) == name_key(wanted)]
    return same or [name for name in names if meant and guess_structure(name) == meant]


def guess_structures(names: Collection[str], *, walls: bool = False) -> dict[str, str]:
    """What each of one case's names stands for in a label map, or else the name itself.

    Our own files hold blood pools and radiotherapy's organs. `walls` chooses between them.

    >>> guess_structures(["LV", "Ventricle_L", "ascending aorta", "Conduit"])
    {'LV': 'LV', 'Ventricle_L': 'ignore', 'ascending aorta': 'Ao', 'Conduit': 'Conduit'}
    """
    found = {name: guess_structure(name) or name for name in names}
    if Label.Ao.name not in found.values():
        found |= {name: Label.Ao.name for name, own in found.items() if own in _AORTA_PARTS}
    twins = (pair for pair in ORGAN_NAMES.items() if {*pair} <= {*names})
    return found | {pool if walls else organ: IGNORE for pool, organ in twins}


def sounds_cardiac(name: str) -> bool:
    """
    >>> sounds_cardiac("Heart_old"), sounds_cardiac("Lung_L")
    (True, False)
    """
    return any(_CARDIAC.intersection(_SENSES.get(word, ())) for word in _words(name))


def _words(name: str) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    letters = unicodedata.normalize("NFKD", name.replace("œ", "oe").replace("ø", "o"))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"[^\W\d_]+", re.sub(r"(left|right|linker|rechter)", r" \1 ", plain))
