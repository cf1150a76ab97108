"""Fill Jinja templates. In HTML and SVG, users' text stays text."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2

_ABBREVIATIONS = {"vsd", "asd", "avsd", "dorv", "tga", "svc", "av", "va", "rv", "lv"}


def render(template: Path, filters: Mapping[str, Callable] = {}, /, **values: Any) -> str:
    """It may include those beside it, and any of ours by its path in the package."""
    return compiled(template, **filters).render(values)


def compiled(template: Path, **filters: Callable) -> "jinja2.Template":
    """Once in a process, since compiling takes longer than filling."""
    return _environment(template.parent, **filters).get_template(template.name)


@cache
def _environment(folder: Path, /, **filters: Callable) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parents[1]]),
        autoescape=jinja2.select_autoescape([], ["md.jinja"], default=True),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "words": _words}
    environment.filters |= filters
    return environment


def _words(name: str | None) -> str:
    """A field's name or value as a person would write it."""
    parts = (name or "undetermined").split("_")
    text = " ".join(part.upper() if part in _ABBREVIATIONS else part for part in parts)
    return text[0].upper() + text[1:]
