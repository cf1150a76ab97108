"""Which structures an evaluation can speak of, and what its reader should know."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wholeheart.analysis.evaluation.cases import CaseScores
from wholeheart.analysis.evaluation.statistics import scored_structures, values_of
from wholeheart.cases.names import listed
from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note
from wholeheart.core.structures import Label
from wholeheart.io.scan import GEOMETRY_ADVICE

_MOST_NAMES = 10


def reviewed(
    cases: Mapping[str, CaseScores], path: Path
) -> tuple[dict[str, CaseScores], list[Note]]:
    """One method's cases with only the structures that can be judged, and all there is to say."""
    offered = {name for case in cases.values() for name in case.offered}
    kept, notes = [], []
    for name in scored_structures(cases.values()):
        statuses = {*values_of(cases.values(), name, "status")} - {None}
        if name in offered and (len(cases) == 1 or statuses != {"invented"}):
            kept.append(name)
            continue
        reason = "no reference labels it" if name in offered else "the predictions cannot hold it"
        notes.append(Note("not_scored", f"{name} is not scored: {reason}.", (name,)))
    if not kept:
        raise InputError(
            f"{path} and the reference have no structure to compare. Give the whole heart on "
            "both sides (--labels heart, for 0/1 masks), or labels on both."
        )
    has_labels = any(label.name in offered for label in Label)
    cases = {
        name: replace(
            case,
            structures={part: own for part, own in case.structures.items() if part in kept},
            connections=case.connections if has_labels else {},
        )
        for name, case in cases.items()
    }
    return cases, [*notes, *_findings(cases), *_carried(cases)]


def _findings(cases: Mapping[str, CaseScores]) -> Iterator[Note]:
    def told(names: Iterable[str]) -> str:
        return listed(dict.fromkeys(names), _MOST_NAMES)

    if missed := told(name for name, case in cases.items() if case.missed):
        yield Note("missed_case", f"No prediction, so counted as missed: {missed}.")
    scores = [(name, *item) for name, case in cases.items() for item in case.structures.items()]
    if invented := told(f"{part} in {name}" for name, part, s in scores if s.status == "invented"):
        yield Note(
            "invented",
            f"Predicted but not in the reference, so Dice is 0: {invented}. If the reference "
            "labels only some structures, name them with --structures.",
        )
    if sizeless := told(name for name, _, score in scores if score.hd95_mm is None):
        yield Note(
            "placeholder_geometry",
            "The voxel size cannot be the true one, so no distance or volume is given for "
            f"{sizeless}. {GEOMETRY_ADVICE}",
        )
    always = set.intersection(*(case.mistaken for case in cases.values() if not case.missed))
    if pairs := told(
        f"{Label(true).name} as {Label(given).name}" for true, given in sorted(always)
    ):
        yield Note(
            "other_numbering",
            f"Every prediction labels most of {pairs}. If the two sides are numbered "
            "differently, say so with --predicted-labels and --reference-labels.",
        )


def _carried(cases: Mapping[str, CaseScores]) -> Iterator[Note]:
    """What `segment` said of the structures that were scored. Of many cases, only its doubts."""
    for name, case in cases.items():
        for note in case.notes:
            if note.concerns(*case.structures) and (note.is_doubt or len(cases) == 1):
                yield note if len(cases) == 1 else replace(note, text=f"{name}: {note.text}")
