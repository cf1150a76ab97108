"""Where a hollow model is open: at the valves, veins' mouths and findings of the reading."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from wholeheart.analysis.anatomy.corrections import PERSON
from wholeheart.analysis.anatomy.reading import Anatomy
from wholeheart.core.growing import grow
from wholeheart.core.structures import (
    ARTERIES,
    ATRIA,
    BLOOD,
    USUAL_ATRIUM,
    VENTRICLES,
    Label,
    is_any,
)
from wholeheart.core.veins import drain_veins
from wholeheart.core.volume import Volume
from wholeheart.meshing.contacts import ContactPatch, Pair, patches_of, wall_off
from wholeheart.meshing.fields import padded
from wholeheart.meshing.pieces import corners_around

LV, RV, LA, RA, _, AO, PA, SVC, IVC, PV = Label
# The findings by which two labels may meet. Veins may carry their atrium's label.
_FINDINGS: dict[Pair, tuple[str, ...]] = {
    (LV, RV): ("vsd",),
    (LA, RA): ("asd", "avsd", "common_atrium"),
    (AO, PA): ("patent_ductus", "common_trunk", "interrupted_arch"),
    (RA, PA): ("glenn", "fontan"),
    (PA, SVC): ("glenn",),
    (PA, IVC): ("fontan",),
    (SVC, IVC): ("fontan",),
    **{(other, PV): ("anomalous_pulmonary_veins",) for other in (RA, SVC, IVC)},
}
_SEVERAL = ("glenn", "anomalous_pulmonary_veins")  # Their evidence gives only the first place.
_VALVES = {*product(VENTRICLES, ATRIA), *product(VENTRICLES, ARTERIES)}
_NEAR_ADULT_MM = 6.0
_LEAST_ADULT_MM2 = 20.0  # A smaller contact is a slip of the outline.
_SECOND_VALVE_ADULT_MM2 = 60.0
_SEPTUM_ADULT_MM = 8.0
# With a greater share in one ventricle, what touches the other is the inlet's own leaflet.
_WHOLE_INLET = 0.85


@dataclass
class Openings:
    """`undetermined` has the largest closed patch of each finding that the reading leaves open."""

    open: list[ContactPatch] = field(default_factory=list)
    closed: list[ContactPatch] = field(default_factory=list)
    undetermined: dict[str, ContactPatch] = field(default_factory=dict)
    by_person: list[str] = field(default_factory=list)  # The findings that a person settled.
    unplaced: list[str] = field(default_factory=list)  # Defects that the labels have no place for.


def build_walls(
    blood: Volume, anatomy: Anatomy | None, apart: Collection[Pair], joined: Collection[Pair] | None
) -> Openings:
    """Part the labels in `blood` wherever the reading has no opening.

    The pairs `apart` and `joined` overrule it, and `joined` of None stands for all the others.
    """
    patches, openings = patches_of(blood), Openings()
    drained = drain_veins(blood).array
    if anatomy:
        findings = dict.fromkeys(name for names in _FINDINGS.values() for name in names)
        openings.by_person = [n for n in findings if anatomy.evidence[n].get("by") == PERSON]
    for patch in patches:
        if patch.labels in apart:
            is_open = np.zeros(len(patch.voxels), bool)
        elif anatomy is None or joined is None or patch.labels in joined:
            is_open = np.ones(len(patch.voxels), bool)
        else:
            alike = [other for other in patches if other.labels == patch.labels]
            is_open = _at_finding(patch, alike, anatomy) | _is_usual(patch, anatomy, drained)
            finding = _FINDINGS.get(patch.labels, [""])[0]
            is_wide = patch.area_mm2 >= _LEAST_ADULT_MM2 * anatomy.scale**2
            if anatomy.findings.get(finding, False) is None and is_wide and not is_open.any():
                openings.undetermined.setdefault(finding, patch)
        for found, chosen in ((openings.open, is_open), (openings.closed, ~is_open)):
            if chosen.any():
                found.append(patch.part(chosen))
    settled = {*apart, *(patch.labels for patch in openings.open)}
    for pair, finding in ((VENTRICLES, "vsd"), (ATRIA, "asd")):
        if anatomy and anatomy.findings[finding] and pair not in settled:
            openings.unplaced.append(finding)
    wall_off(blood.array, openings.closed)
    return openings


def open_defects(labels: Volume, anatomy: Anatomy) -> None:
    """Pierce a septum that the labels draw across a defect which the scan shows."""
    if not anatomy.findings["vsd"]:
        return
    for place in _places(anatomy.evidence["vsd"]):
        if "normal" not in place:
            continue
        centre, radius = np.array(place["position_mm"]), place["width_mm"] / 2
        depth = _SEPTUM_ADULT_MM * anatomy.scale
        near = labels.crop(labels.grid.box_around(corners_around(centre[None], radius + depth)))
        touching = sum(
            own.area_mm2 for own in patches_of(padded(near, 0)) if own.labels == (LV, RV)
        )
        if touching < np.pi * radius**2 / 2:
            offsets = near.grid.to_patient(np.moveaxis(np.indices(near.grid.shape), 0, -1)) - centre
            sideways = np.linalg.norm(np.cross(offsets, place["normal"]), axis=-1)
            bore = (sideways < radius) & (abs(offsets @ place["normal"]) < depth)
            bore &= ~is_any(near.array, BLOOD)
            near.array[bore] = grow(near.array * is_any(near.array, VENTRICLES), bore)[bore]


def _is_usual(patch: ContactPatch, anatomy: Anatomy, drained: np.ndarray) -> bool:
    """Whether it is a valve, a vein's mouth, or else to be taken as the user drew it."""
    first, second = patch.labels
    if second not in BLOOD:
        return True
    if patch.labels == VENTRICLES:
        # Part of a heart gives no measure of how small a hole is a slip of the outline.
        return len(anatomy.valves) < 2 and anatomy.findings["vsd"] is False and not anatomy.decided
    if patch.labels in _VALVES:
        return _is_valve(patch, anatomy)
    if first not in ATRIA or second not in USUAL_ATRIUM:
        return False
    if first == USUAL_ATRIUM[Label(second)]:
        return True
    if second == PV and not anatomy.findings["common_atrium"]:
        return False  # That takes a finding.
    return bool(drained[*patch.voxels[0]] == drained[*(patch.voxels + patch.steps)[0]])


def _is_valve(patch: ContactPatch, anatomy: Anatomy) -> bool:
    ventricle, other = (Label(label) for label in patch.labels)
    if (valve := anatomy.valves.get(other.name)) is None:
        return False
    # The reading names one valve for each, but an atrium may have two, and so may an aorta that
    # surgery has joined to the pulmonary root.
    is_alone = not all(
        own.name in anatomy.valves for own in (ATRIA if other in ATRIA else ARTERIES)
    )
    is_shared = other in ATRIA and anatomy.av_connection in ("common_valve", "double_inlet")
    if (is_alone or is_shared) and patch.area_mm2 > _SECOND_VALVE_ADULT_MM2 * anatomy.scale**2:
        return True
    reach = np.sqrt(valve["area_mm2"] / np.pi) + _NEAR_ADULT_MM * anatomy.scale
    most = _WHOLE_INLET if other in ATRIA else 1
    has_part = valve["ventricle"] == ventricle.name or valve["share"] < most
    return has_part and bool(patch.distances_to(valve["position_mm"]).min() < reach)


def _at_finding(patch: ContactPatch, alike: list[ContactPatch], anatomy: Anatomy) -> np.ndarray:
    """The faces that an affirmed finding opens. `alike` are the patches between the same labels."""
    is_open = np.zeros(len(patch.voxels), bool)
    for finding in filter(anatomy.findings.get, _FINDINGS.get(patch.labels, ())):
        places = list(_places(anatomy.evidence[finding]))
        gaps = np.array(
            [[own.distances_to(p["position_mm"]).min() for own in alike] for p in places]
        )
        near = [
            (place, alike[row.argmin()])
            for place, row in zip(places, gaps, strict=True)
            if row.min() < _NEAR_ADULT_MM * anatomy.scale
        ]
        for place in (place for place, nearest in near if nearest is patch):
            # The image may show a wall across most of where the labels touch.
            share = place.get("area_mm2", np.inf) / patch.area_mm2 if finding == "asd" else 1
            distances = patch.distances_to(place["position_mm"])
            is_open |= distances <= np.quantile(distances, share if share < 0.7 else 1)
        if finding in _SEVERAL and near:
            is_open |= patch.area_mm2 > 0.5 * near[0][1].area_mm2
        elif not near and (not places or patch.labels[0] in VENTRICLES or patch.labels == ATRIA):
            # A person may confirm a defect that the reading gave no place.
            is_open |= patch is alike[0]
    return is_open


def _places(evidence: Any) -> Iterator[dict[str, Any]]:
    """Every measurement with a position, however deep in a finding's evidence."""
    if isinstance(evidence, dict):
        if "position_mm" in evidence:
            yield evidence
        evidence = list(evidence.values())
    if isinstance(evidence, list):
        for item in evidence:
            yield from _places(item)
