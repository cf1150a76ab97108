"""A user's choices for radiotherapy's structures. They are stored with the result."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from wholeheart.core.errors import InputError
from wholeheart.core.names import name_key, names_for
from wholeheart.core.structures import (
    MARGIN_SUFFIX,
    RADIOTHERAPY,
    Structure,
    margin_of,
    rgb_of,
    structure_named,
)
from wholeheart.io.tables import find_table, is_named

HeartExtent = Literal["rtog1106", "without-roots"]
Colour = tuple[int, int, int]
StructureNames = str | Iterable[str] | None
Margins = str | Iterable[str] | Mapping[str, float] | None

_NAMES = tuple(own.name for own in RADIOTHERAPY)
_GROUPS = {
    group: tuple(own.name for own in RADIOTHERAPY if own.group == group)
    for group in dict.fromkeys(own.group for own in RADIOTHERAPY)
}
_ON_REQUEST = _GROUPS["segments"] + _GROUPS["atrial"]
_DEFAULT = tuple(name for name in _NAMES if name not in _ON_REQUEST)
_SETS = _GROUPS | {"default": _DEFAULT, "all": _NAMES}
_WIDEST_MARGIN_MM = 50
LONGEST_NAME_BYTES = 64  # DICOM's limit.


class Alias(NamedTuple):
    """A clinic's own name and colour for a structure. Either may be left as ours."""

    name: str | None = None
    colour: Colour | None = None


Aliases = str | Path | Mapping[str, str | Alias] | None


@dataclass(frozen=True)
class ContourOptions:
    """Make one with `of`, which checks it. Its fields are keywords of `segment`.

    Attributes:
        heart: Where the whole heart ends. None is `rtog1106`, or what a user's model has learnt.
        structures: Those to write, by our names.
        margins: In millimetres, for each structure that gets a `_PRV`.
        names: The clinic's names and colours, for the DICOM files and masks.
    """

    heart: HeartExtent | None = None
    structures: tuple[str, ...] = _DEFAULT
    margins: dict[str, float] = field(default_factory=dict)
    names: dict[str, Alias] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        heart: HeartExtent | None = None,
        structures: StructureNames = None,
        margins: Margins = None,
        names: Aliases = None,
    ) -> "ContourOptions":
        """From what a user gives. `names` may be a CSV file.

        >>> options = ContourOptions.of(structures="nodes, lad", margins="A_LAD=5")
        >>> options.structures, options.margins
        (('A_LAD', 'CN_Sinoatrial', 'CN_Atrioventricular'), {'A_LAD': 5.0})
        """
        if heart not in (None, *get_args(HeartExtent)):
            raise InputError(f"--heart is rtog1106 or without-roots, not {heart!r}.")
        options = cls(heart, _chosen(structures), _margins(margins), _aliases(names))
        options._check_names_differ()
        return options

    def includes(self, own: Structure) -> bool:
        """Whether it is written. A user's own structures always are."""
        if own.group == "margins":
            return own.made_from[0] in self.margins
        if own.group == "envelopes":
            return self.includes(structure_named(own.made_from[0]))
        return own.name in self.structures or own.name not in _NAMES

    def as_written(self, own: Structure) -> Structure:
        """Under the clinic's name and colour. A margin or envelope follows its structure's."""
        name, colour = self.names.get(own.name, Alias())
        if own.group in ("margins", "envelopes"):
            organ = self.as_written(structure_named(own.made_from[0]))
            name = name or organ.name + own.name.removeprefix(own.made_from[0])
            colour = colour or organ.colour
        # It still has the doubts on our structure.
        made_from = (own.name,) if name else own.made_from
        return replace(own, name=name or own.name, colour=colour or own.colour, made_from=made_from)

    def to_dict(self) -> dict[str, Any]:
        names = {ours: [name, rgb and list(rgb)] for ours, (name, rgb) in self.names.items()}
        return vars(self) | {"structures": list(self.structures), "names": names}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ContourOptions":
        stored = fields.get("names", {}).items()
        names = {
            ours: Alias(name, rgb and rgb_of(bytes(rgb).hex())) for ours, (name, rgb) in stored
        }
        return cls.of(fields.get("heart"), fields.get("structures"), fields.get("margins"), names)

    def _check_names_differ(self) -> None:
        seen: dict[str, str] = {}
        for own in (*RADIOTHERAPY, *(margin_of(structure_named(name)) for name in self.margins)):
            written = self.as_written(own)
            if len(written.name.encode()) > LONGEST_NAME_BYTES or "\\" in written.name:
                raise InputError(
                    f"DICOM cannot hold the name {written.name!r}. Give {own.name} one of at most "
                    f"{LONGEST_NAME_BYTES} bytes, without a backslash."
                )
            if (other := seen.setdefault(written.file_stem.casefold(), own.name)) != own.name:
                raise InputError(
                    f"{other} and {own.name} would both be named {written.name!r}. Rename one."
                )


def _meant_by(word: str) -> tuple[str, ...]:
    """The structures that a set's or a structure's name stands for."""
    if found := _SETS.get(name_key(word)) or names_for(word, _NAMES):
        return tuple(found)
    known = {name.casefold(): name for name in (*_SETS, *_NAMES)}
    close = get_close_matches(word.casefold(), known, 1)
    hint = f"Did you mean {known[close[0]]}? " if close else ""
    raise InputError(
        f"There is no structure {word!r}. {hint}Give the sets {', '.join(_SETS)}, or these: "
        f"{', '.join(_DEFAULT + _GROUPS['atrial'])}, LV_Seg01 to LV_Seg17."
    )


def _words(given: str | Iterable[str], separator: str) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [word.strip() for text in texts for word in re.split(separator, text) if word.strip()]


def _chosen(given: StructureNames) -> tuple[str, ...]:
    if given is None:
        return _DEFAULT
    wanted = {name for word in _words(given, r"[,;\s]") for name in _meant_by(word)}
    if not wanted:
        raise InputError("--structures is empty. Give names or sets, such as main,A_LAD.")
    return tuple(name for name in _NAMES if name in wanted)


def _margins(given: Margins) -> dict[str, float]:
    if isinstance(given, Mapping):
        given = [f"{name}={mm}" for name, mm in given.items()]
    margins: dict[str, float] = {}
    for text in _words(given or (), r";|,(?!\d)"):  # A comma before a digit is a decimal one.
        match = re.fullmatch(r"([^=]+?)\s*=\s*([-+]?\d*[.,]?\d+)\s*(?:mm)?", text)
        if not match:
            raise InputError(f"--margin takes NAME=MM, such as A_LAD=5, not {text!r}.")
        if not 0 <= (mm := float(match[2].replace(",", "."))) <= _WIDEST_MARGIN_MM:
            fault = "negative" if mm < 0 else "too wide"
            raise InputError(f"The margin {text} is {fault}. Give 0 to {_WIDEST_MARGIN_MM} mm.")
        margins |= dict.fromkeys(_meant_by(match[1]), mm)
    return margins


def _aliases(given: Aliases) -> dict[str, Alias]:
    if isinstance(given, str | Path):
        return _read_aliases(Path(given))
    items = (given or {}).items()
    return {_one(ours): Alias(own) if isinstance(own, str) else Alias(*own) for ours, own in items}


def _one(word: str) -> str:
    organ = re.sub(f"(?i){MARGIN_SUFFIX}$", "", word)
    if len(names := _meant_by(organ)) > 1:
        raise InputError(f"{word} is a set. Give each of its structures a row.")
    return names[0] if organ == word else names[0] + MARGIN_SUFFIX


def _read_aliases(path: Path) -> dict[str, Alias]:
    table = find_table(path, lambda head: is_named(head, "structure"))
    heads = [name_key(head).replace("color", "colour") for head in table.heads] if table else []
    if not table or not {"name", "colour"} & set(heads):
        raise InputError(f"{path} needs the heads structure, name and colour. Add them.")
    table = replace(table, heads=heads)
    places = {head: table.column(head) for head in ("name", "colour") if head in heads}
    aliases: dict[str, Alias] = {}
    for line, row in table.rows.items():
        cells = {head: " ".join(row[place].split()) for head, place in places.items()}
        try:
            ours = _one(row[table.column("structure")])
            alias = Alias(cells.get("name") or None, _colour(cells.get("colour", "")))
            if aliases.setdefault(ours, alias) != alias:
                raise InputError(f"{ours} has another row above. Keep one.")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return aliases


def _colour(text: str) -> Colour | None:
    """
    >>> [_colour(text) for text in ("#FF8000", "255, 128, 0", "Dark orange")]
    [(255, 128, 0), (255, 128, 0), (255, 140, 0)]
    """
    from PIL import ImageColor

    parts = re.fullmatch(r"\(?(\d+)[ ,;/\\]+(\d+)[ ,;/\\]+(\d+)\)?", text)
    css = f"rgb({','.join(parts.groups())})" if parts else text.replace(" ", "")
    try:
        return rgb_of(bytes(ImageColor.getrgb(css)[:3]).hex()) if text else None
    except ValueError:
        raise InputError(f"{text!r} is no colour. Write it as #FF8000, 255 128 0 or red.") from None
