"""What a result says beyond its labels. Each section supplies its own JSON, card and columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from wholeheart.core.structures import Structure

if TYPE_CHECKING:
    from wholeheart.results.result import Result

Content = dict[str, Any]
# By name, since each builds on `Result`. They are measured and shown in this order.
_BUILT_IN = (
    "wholeheart.analysis.anatomy.section:SECTION",
    "wholeheart.analysis.measurements.section:SECTION",
    "wholeheart.analysis.substructures.section:SECTION",
    "wholeheart.methods.phases.section:SECTION",
    "wholeheart.analysis.dose.section:SECTION",
    "wholeheart.analysis.calcium.section:SECTION",
    "wholeheart.reporting.section:SECTION",
)


@dataclass(frozen=True)
class Section:
    """One topic of a result. Another package adds one as an entry point of `wholeheart.sections`.

    Attributes:
        name: Its key in `result.json`, and the attribute of a `Result` that gives its content.
        measure: Gives the result with this section's content, notes and regions added. Without
            it, the section needs more than a result, and its verb adds it.
        structures: Those that `measure` draws.
        draws_contours: It draws those that `--structures` chooses, and again when the choice
            changes. Its notes follow what it draws, and not the labels.
        card: The report's Jinja template. It gets `content`, and what `card_values` gives.
        columns: Its heads in `cohort.csv`, given the batch's settings.
        cells: Its cells under those heads, given its content.
        view: What the `Result`'s attribute makes of the content.
        files: Those that it has in a result's folder.
        write: Writes them when the result is saved. Without it, its verb does.
    """

    name: str
    measure: "Callable[[Result], Result] | None" = None
    structures: tuple[Structure, ...] = ()
    card: Path | None = None
    card_values: "Callable[[Result], Content]" = lambda result: {}
    columns: Callable[[Any], Sequence[str]] = lambda settings: ()
    cells: Callable[[Content], Content] = dict
    view: Callable[[Content], Any] = dict
    files: tuple[str, ...] = ()
    write: "Callable[[Result, Path], object] | None" = None
    draws_contours: bool = False


@cache
def all_sections() -> dict[str, Section]:
    added = (point.load() for point in entry_points(group="wholeheart.sections"))
    return {own.name: own for own in (*map(resolve_name, _BUILT_IN), *added)}


def drawn_structures() -> list[Structure]:
    return [own for section in all_sections().values() for own in section.structures]
