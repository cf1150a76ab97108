"""A section's card in the report's page, marked so that it can be replaced there."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from wholeheart.results.sections import Content, Section

if TYPE_CHECKING:
    from wholeheart.results.result import Result


def card_of(section: Section, result: "Result", values: Content | None = None) -> str:
    """Its HTML, from its `card_values` unless those are given. A result without it has none."""
    from wholeheart.io.pages import render

    card = ""
    if section.card and section.name in result.sections:
        values = section.card_values(result) if values is None else values
        card = render(section.card, content=result.sections[section.name], **values)
    # Nothing records which corrections a page shows, so only the model's own is ever kept.
    return card if result.provenance.edited else card.join(_marks(section))


def with_new_cards(page: str, sections: Iterable[Section], result: "Result") -> str | None:
    """`page` with these sections' cards drawn again. None if the rest of it may be outdated."""
    for section in sections:
        start, end = _marks(section)
        before, _, rest = page.partition(start)
        _, found, after = rest.partition(end)
        if result.provenance.edited or not found:
            return None
        page = before + card_of(section, result) + after
    return page


def _marks(section: Section) -> tuple[str, str]:
    return f"<!--{section.name}-->", f"<!--/{section.name}-->"
