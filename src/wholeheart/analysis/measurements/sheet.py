"""Every measurement of one heart, as numbers or as the reason why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from wholeheart.analysis.anatomy.answer import plain
from wholeheart.analysis.measurements.cross_sections import CrossSection
from wholeheart.analysis.measurements.defects import SEPTA, defect, rims_of
from wholeheart.analysis.measurements.diameters import DIAMETERS, NORM_SURFACES_M2, Diameter
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart, UnmeasurableError
from wholeheart.analysis.measurements.volumes import chamber_volume
from wholeheart.core.body_size import BodySize
from wholeheart.core.notes import Note, Noted
from wholeheart.core.structures import CHAMBERS, Label

FORMAT = 1
NORMS = "Pettersen et al. 2008, from echocardiography of children: only a guide for CT and MRI."
_NO_BODY = "The patient's size is unknown. Give --height-cm and --weight-kg."
_OUTLINE = ("diameter_mm", "min_mm", "max_mm", "area_mm2", "position_mm", "normal", "edges")
Entry = dict[str, Any]


@dataclass(frozen=True)
class Measurements(Noted):
    """An entry whose numbers are `None` has a `reason`.

    Attributes:
        bsa_m2: The body's surface area, by Haycock.
        measurements: The diameters and the chambers' volumes, by name.
        indices: Nakata's and McGoon's.
        defects: Each septal defect that the anatomy affirms.
    """

    bsa_m2: float | None
    height_cm: float | None
    weight_kg: float | None
    measurements: dict[str, Entry]
    indices: dict[str, Entry]
    defects: list[Entry]
    notes: list[Note] = field(default_factory=list)

    def __getitem__(self, name: str) -> Entry:
        return self.measurements[name]

    def for_body(self, body: BodySize) -> "Measurements":
        """With all that follows from the patient's size."""
        surface, entries = body.surface_m2, {}
        for name, entry in self.measurements.items():
            if name in DIAMETERS:
                entries[name] = entry | _z_score(entry, DIAMETERS[name], body)
            else:
                volume = entry["volume_ml"]
                entries[name] = entry | {"ml_per_m2": surface and volume and volume / surface}
        indices = {"nakata": _nakata(entries, body), "mcgoon": _mcgoon(entries)}
        return replace(
            self,
            bsa_m2=surface and round(surface, 3),
            height_cm=body.height_cm,
            weight_kg=body.weight_kg,
            measurements=plain(entries),
            indices=plain(indices),
        )

    def rows(self) -> Iterator[tuple[str, Entry]]:
        """Each diameter's entry, under its name in words."""
        return ((own.description, self[name]) for name, own in DIAMETERS.items())

    @property
    def on_norms(self) -> str:
        """Where the z-scores come from, or why there are none."""
        normed = [self[name] for name, own in DIAMETERS.items() if own.norm]
        if any(entry["z"] is not None for entry in normed):
            return f"The z-scores are by {NORMS}"
        reasons = (entry["z_reason"] for entry in normed if entry["diameter_mm"])
        return f"There are no z-scores. {next(reasons, '')}".strip()

    def to_dict(self) -> dict[str, Any]:
        """The contents of the JSON file."""
        return {"format": FORMAT, **vars(self), "norms": NORMS, **self.notes_to_dict()}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Measurements":
        values: dict[str, Any] = {own.name: content[own.name] for own in fields(cls)}
        values["notes"] = list(map(Note.from_dict, content["notes"]))
        return cls(**values)


def take_measurements(subject: MeasuredHeart, body: BodySize) -> Measurements:
    entries = {name: _diameter(subject, own) for name, own in DIAMETERS.items()}
    entries |= {label.name.lower(): _volume(subject, label) for label in CHAMBERS}
    defects, notes = plain(list(_defects(subject))), list(subject.notes)
    return Measurements(None, None, None, plain(entries), {}, defects, notes).for_body(body)


def _outline(section: CrossSection) -> Entry:
    edges = "image" if section.on_image else "labels"
    values = (section.diameter, *section.axes, section.area, section.centre, section.normal, edges)
    return dict(zip(_OUTLINE, values, strict=True))


def _diameter(subject: MeasuredHeart, diameter: Diameter) -> Entry:
    try:
        section = diameter.find(subject)
    except UnmeasurableError as error:
        return dict.fromkeys((*_OUTLINE, "caveat")) | {"reason": str(error)}
    return _outline(section) | {"caveat": section.caveat, "reason": None}


def _z_score(entry: Entry, diameter: Diameter, body: BodySize) -> Entry:
    if obstacle := entry["reason"] or _why_no_norm(diameter, body) or entry.get("caveat"):
        return {"z": None, "z_reason": obstacle}
    return {"z": diameter.z_score(entry["diameter_mm"], body.surface_m2 or 0), "z_reason": None}


def _why_no_norm(diameter: Diameter, body: BodySize) -> str | None:
    least, most = NORM_SURFACES_M2
    if diameter.norm is None:
        return "The norms have none for this place."
    if body.is_adult:
        return "The norms are for children, and the patient is an adult."
    if body.surface_m2 is None:
        return _NO_BODY
    if not least <= body.surface_m2 <= most:
        return f"The norms hold for a body surface of {least:g} to {most:g} m2."
    return None


def _volume(subject: MeasuredHeart, label: Label) -> Entry:
    try:
        volume_ml, by_shape = chamber_volume(subject, label)
    except UnmeasurableError as error:
        return {"volume_ml": None, "veins_by_shape": None, "reason": str(error)}
    return {"volume_ml": volume_ml, "veins_by_shape": by_shape, "reason": None}


def _nakata(entries: dict[str, Entry], body: BodySize) -> Entry:
    """The two pulmonary arteries' area for each square metre of body."""
    areas = [entries[name]["area_mm2"] for name in ("right_pa", "left_pa")]
    if None in areas:
        return {"value": None, "reason": "It needs both pulmonary arteries."}
    if body.surface_m2 is None:
        return {"value": None, "reason": _NO_BODY}
    return {"value": sum(areas) / body.surface_m2, "reason": None}


def _mcgoon(entries: dict[str, Entry]) -> Entry:
    right, left, aorta = (
        entries[name]["diameter_mm"] for name in ("right_pa", "left_pa", "descending_aorta")
    )
    if None in (right, left, aorta):
        return {
            "value": None,
            "reason": "It needs both pulmonary arteries and the descending aorta.",
        }
    return {"value": (right + left) / aorta, "reason": None}


def _defects(subject: MeasuredHeart) -> Iterator[Entry]:
    for kind, pair in SEPTA.items():
        for evidence in subject.evidence_of(kind):
            entry = {"kind": kind, "place": evidence.get("place")}
            try:
                section = defect(subject, pair, evidence)
            except UnmeasurableError as error:
                yield entry | dict.fromkeys((*_OUTLINE, "rims_mm")) | {"reason": str(error)}
            else:
                rims = rims_of(subject, section)
                yield entry | _outline(section) | {"rims_mm": rims, "reason": None}
