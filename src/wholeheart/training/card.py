"""A trained model's card and loss curves, from its `training.json`."""

import re
from pathlib import Path
from typing import Any

import jinja2

from wholeheart.analysis.evaluation import plots

_WIDTH, _HEIGHT = 300, 190


def render_card(record: dict[str, Any]) -> str:
    return _template("card.md.jinja").render(record)


def render_curves(record: dict[str, Any]) -> str:
    """A panel for each network: the model's own curve, and those of the folds behind it."""
    runs, panels = [*record["fold_networks"], record["networks"]], []
    for name in record["networks"]:
        curves = [list(zip(*run[name]["loss"], strict=True)) for run in runs]
        across = plots.Axis.covering([0, *(max(steps) for steps, _ in curves)], 0, _WIDTH)
        up = plots.Axis.covering([0, *(max(losses) for _, losses in curves)], _HEIGHT, 0)
        lines = [list(zip(across.place(x), up.place(y), strict=True)) for x, y in curves]
        panels.append({"name": name, "x_ticks": across.ticks, "y_ticks": up.ticks, "lines": lines})
    return _template("loss.svg.jinja").render(width=_WIDTH, height=_HEIGHT, panels=panels)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).parent, Path(plots.__file__).parent]),
        autoescape=jinja2.select_autoescape(["svg.jinja"]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    environment.filters |= {"plain": _plain, "figure": _figure}
    return environment.get_template(name)


def _plain(text: str) -> str:
    r"""Users' text that Markdown leaves as it is.

    >>> print(_plain("a|<b>"))
    a\|\<b\>
    """
    return re.sub(r"([\\`*_\[\]<>|&!~])", r"\\\1", " ".join(text.split()))


def _figure(value: float | None, decimals: int = 3) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
