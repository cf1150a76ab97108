"""Score predicted labels against a reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import isfinite
from pathlib import Path

from wholeheart.analysis.evaluation.cases import CaseScores, read_connections, score_case
from wholeheart.analysis.evaluation.choice import structures_to_score
from wholeheart.analysis.evaluation.pictures import draw_case, sheet_png
from wholeheart.analysis.evaluation.regions import CaseRegions, read_case
from wholeheart.analysis.evaluation.result import Evaluation
from wholeheart.analysis.evaluation.review import reviewed
from wholeheart.analysis.evaluation.sides import Side, find_side
from wholeheart.analysis.evaluation.statistics import scored_structures
from wholeheart.cases.drawings import WALLED_CHAMBERS
from wholeheart.cases.names import listed
from wholeheart.cases.naming import Naming, own_names
from wholeheart.cases.tables import NO_ROW, read_groups
from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note
from wholeheart.io.label_maps import Geometry, scheme_named
from wholeheart.results.result import Result

_MOST_PICTURES = 50


def evaluate(
    predicted: str | Path | Result,
    reference: str | Path | Result,
    *,
    against: str | Path | Result | None = None,
    labels: str | None = None,
    predicted_labels: str | None = None,
    reference_labels: str | None = None,
    against_labels: str | None = None,
    structures: Sequence[str] = (),
    mapping: str | Path | None = None,
    chambers: bool = False,
    table: str | Path | None = None,
    group: str | None = None,
    case_column: str | None = None,
    tolerance_mm: float = 2.0,
    spacing: Sequence[float] | None = None,
    orientation: str | None = None,
    worst: int = 3,
    progress: Callable[[str], object] = lambda stage: None,
) -> Evaluation:
    """Score one case or a folder of them, and compare it with a second method, `against`.

    A case is a label map, masks, a result, an RTSTRUCT or a SEG.
    `labels` is the numbering of every side that has none of its own, and `mapping` a table of
    names and values. `group` is a column of `table`. `tolerance_mm` is for surface Dice, and
    `worst` is how many cases to draw.

    >>> evaluate("out/", "manual.nii.gz").structures["LV"].dice  # doctest: +SKIP
    >>> evaluate("fused/", "labelsTr/", against="graph/").save("scores.json")  # doctest: +SKIP
    """
    _check_options(tolerance_mm, worst)
    naming = Naming(own_names(structures), walls=chambers).with_table(mapping)
    sides = [
        find_side(given, scheme_named(own or predicted_labels or labels), naming)
        for given, own in ((predicted, None), (against, against_labels))
        if given is not None
    ]
    truth = find_side(reference, scheme_named(reference_labels or labels), naming, sides)
    truth = truth.named_after(sides[0])
    methods = [side.paired_with(truth) for side in sides]
    groups, notes = _groups(truth, table, group, case_column)
    naming, wanted = structures_to_score(structures, truth, methods[0], naming)

    @lru_cache(maxsize=1)  # A single case is not read again for its picture.
    def read(name: str) -> list[CaseRegions]:
        return read_case(name, [truth, *methods], naming, Geometry(spacing, orientation))

    scored: list[dict[str, CaseScores]] = [{} for _ in methods]
    for number, name in enumerate(truth.cases, start=1):
        progress(f"Scoring case {number} of {len(truth.cases)}")
        theirs, *ours = read(name)
        expected = {} if naming.walls else read_connections(theirs)
        for cases, own in zip(scored, ours, strict=True):
            cases[name] = score_case(own, theirs, wanted, expected, tolerance_mm)

    cases, doubts = reviewed(scored[0], methods[0].path)
    notes += methods[0].notes + doubts + truth.notes
    walled = tuple(name for name in scored_structures(cases.values()) if name in WALLED_CHAMBERS)
    if walled and (truth.has_pools or methods[0].has_pools):
        text = "One side's chambers are blood pools, and the other's seem to include their walls."
        notes.append(Note("walls_differ", text, walled))
    second: dict[str, CaseScores] = {}
    if against is not None:
        second, doubts = reviewed(scored[1], methods[1].path)
        notes += [replace(n, text=f"Second method: {n.text}") for n in methods[1].notes + doubts]

    progress("Drawing the worst cases")
    inputs = [path for side in (truth, *methods) for path in side.inputs]
    inputs += [Path(file) for file in (table, mapping) if file]
    picture = _draw_worst(cases, worst, read)
    return Evaluation(cases, second, groups, truth.is_single, tolerance_mm, picture, notes, inputs)


def _check_options(tolerance_mm: float, worst: int) -> None:
    if not isfinite(tolerance_mm) or tolerance_mm < 0:
        raise InputError(f"The tolerance must be 0 mm or more, not {tolerance_mm:g}.")
    if not 0 <= worst <= _MOST_PICTURES:
        raise InputError(f"--worst takes 0 to {_MOST_PICTURES} cases, not {worst}.")


def _groups(
    truth: Side, table: str | Path | None, group: str | None, case_column: str | None
) -> tuple[dict[str, str], list[Note]]:
    if table is None and group is None and case_column is None:
        return {}, []
    if table is None or group is None or truth.is_single:
        raise InputError("Groups need folders of cases, --table FILE and --group COLUMN.")
    groups = read_groups(Path(table), group, truth.cases, case_column)
    absent = listed((name for name, found in groups.items() if found == NO_ROW), most=10)
    return groups, [Note("no_row", f"The table has no row for {absent}.")] if absent else []


def _draw_worst(
    cases: dict[str, CaseScores], count: int, regions_of: Callable[[str], list[CaseRegions]]
) -> bytes | None:
    """The cases of lowest mean Dice. A missed case has nothing to show."""
    ranked = sorted((c.mean_dice, n) for n, c in cases.items() if c.structures and not c.missed)
    strips = {}
    for mean, name in ranked[:count]:
        (reference, predicted, *_), scores = regions_of(name), cases[name].structures
        each = listed((f"{part} {score.dice:.2f}" for part, score in scores.items()), most=8)
        strips[f"{name}: mean Dice {mean:.2f} ({each})"] = draw_case(predicted, reference, scores)
    return sheet_png(strips, scored_structures(cases.values())) if strips else None
