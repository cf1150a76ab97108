"""Radiotherapy's substructures in a result."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wholeheart.core.notes import ESTIMATED, Note
from wholeheart.core.structures import (
    AORTA,
    CORONARIES,
    CORONARY_TREE,
    RADIOTHERAPY,
    SUBSTRUCTURES,
    Structure,
    margin_of,
)
from wholeheart.results.result import Result
from wholeheart.results.sections import Content, Section

if TYPE_CHECKING:
    from wholeheart.analysis.substructures.drawing import Drawing

NAME = "substructures"
_DRAWN = (AORTA, *SUBSTRUCTURES, *map(margin_of, RADIOTHERAPY))
_MOSTLY_SEEN_PERCENT = 50


def centre_lines_of(result: Result) -> dict[str, np.ndarray]:
    """The coronary arteries as traced, from their origins, in patient millimetres.

    A heart that is not built as usual has none.
    """
    from wholeheart.analysis.substructures.drawing import Drawing, LeftOutError

    stored = result.sections.get(NAME, {}).get("coronaries", {})
    if len(stored) == len(CORONARIES):
        return {name: np.array(own["centre_line_mm"]) for name, own in stored.items()}
    try:
        return {name: own.line.round(1) for name, own in Drawing(result).arteries.items()}
    except LeftOutError:
        return {}


def _measure(result: Result) -> Result:
    from wholeheart.analysis.substructures.drawing import Drawing, LeftOutError

    options, kept = result.provenance.contours, result.provenance.not_to_draw
    drawing, regions, left_out = Drawing(result), [], {}
    for own in _DRAWN:
        if options.includes(own) and own.name not in kept:
            try:
                regions.append(drawing.region(own))
            except LeftOutError as reason:
                left_out[own.name] = str(reason)
    content = _content(drawing, [region.structure for region in regions]) | {"left_out": left_out}
    stale = {own.name for own in _DRAWN} - kept
    extras = {name: own for name, own in result.extras.items() if name not in stale}
    result = replace(result, extras=extras).with_regions(regions)
    return result.with_section(NAME, content, _notes(content))


def _content(drawing: "Drawing", drawn: list[Structure]) -> Content:
    from wholeheart.analysis.substructures.coronaries import WIDTH_MM

    arteries = {own.name: drawing.arteries[own.name] for own in drawn if own.group == "coronaries"}
    return {
        "coronaries": {
            name: {
                "width_mm": round(drawing.sketch.sized(WIDTH_MM), 1),
                "length_mm": round(own.length_mm),
                "seen_percent": round(100 * own.seen.mean()),
                "centre_line_mm": own.line.round(1).tolist(),
            }
            for name, own in arteries.items()
        },
        "hint_ignored": drawing.why_ignored(CORONARY_TREE) if arteries else None,
        "nodes": {
            name: {"centre_mm": own.round(1).tolist()} for name, own in drawing.nodes.items()
        },
    }


def _notes(content: Content) -> list[Note]:
    notes, by_reason = [], defaultdict(list)
    for name, reason in content["left_out"].items():
        by_reason[reason].append(re.sub(r"LV_Seg\d+.*", "the 17 segments", name))
    if parts := [f"{', '.join(dict.fromkeys(own))} ({why})" for why, own in by_reason.items()]:
        text = f"These are left out: {'; '.join(parts)}."
        notes.append(Note("left_out", text, tuple(content["left_out"])))
    arteries = content["coronaries"].items()
    if unseen := [name for name, own in arteries if own["seen_percent"] < _MOSTLY_SEEN_PERCENT]:
        text = (
            "The scan shows little of these arteries, so their course is estimated from the "
            f"heart's shape: {', '.join(unseen)}."
        )
        notes.append(Note(ESTIMATED, text, (*unseen,)))
    return notes


SECTION = Section(NAME, _measure, structures=(AORTA, *SUBSTRUCTURES), draws_contours=True)
