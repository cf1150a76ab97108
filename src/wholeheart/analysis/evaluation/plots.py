"""Box plots and Bland-Altman plots, as SVG text that loads nothing."""

from collections.abc import Collection, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from wholeheart.analysis.evaluation.cases import CaseScores
from wholeheart.analysis.evaluation.statistics import (
    limits_of_agreement,
    scored_structures,
    values_of,
    volume_pairs,
)
from wholeheart.io.pages import render
from wholeheart.io.plots import Axis, Panel, plot_panels

BOX_PLOTS = {"dice": "Dice", "hd95_mm": "HD95 (mm)", "surface_dice": "Surface Dice"}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_BOX_PITCH, _BOX_HEIGHT = 28, 320


def box_plot(series: Mapping[str, Collection[CaseScores]], metric: str) -> str:
    """A box for each structure and series. Whiskers reach up to 1.5 boxes' lengths."""
    everything = [case for cases in series.values() for case in cases]
    names = scored_structures(everything)
    known = [v for name in names for v in values_of(everything, name, metric) if v is not None]
    axis = Axis.covering([0, 1, *known], _BOX_HEIGHT, 0)
    slot, legend = _BOX_PITCH * (len(series) + 1), list(zip(series, cycle(_COLOURS)))
    boxes = []
    for column, name in enumerate(names):
        for place, (label, colour) in enumerate(legend, start=1):
            values = [v for v in values_of(series[label], name, metric) if v is not None]
            if values:
                x = column * slot + place * _BOX_PITCH
                boxes.append({"x": x, "colour": colour, **_box(np.array(values), axis)})
    return render(
        Path(__file__).with_name("boxes.svg.jinja"),
        title=BOX_PLOTS[metric],
        width=slot * len(names),
        height=_BOX_HEIGHT,
        y_ticks=axis.ticks,
        x_ticks=[((column + 0.5) * slot, name) for column, name in enumerate(names)],
        boxes=boxes,
        legend=legend,
    )


def bland_altman_plot(cases: Collection[CaseScores]) -> str:
    """For each structure, the difference in volume against the mean volume."""
    panels = []
    for name in scored_structures(cases):
        pairs = volume_pairs(cases, name)
        if not len(pairs):
            continue
        means, differences = pairs.mean(1), pairs[:, 0] - pairs[:, 1]
        limits = limits_of_agreement(pairs)
        lines = [limits[key] for key in ("bias", "lower", "upper") if limits[key] is not None]
        panels.append(Panel(name, dots=list(zip(means, differences, strict=True)), levels=lines))
    title = "Bland-Altman plots of volume, with the bias and 95% limits of agreement"
    return plot_panels(
        panels, title, "Mean of both (ml)", "Predicted \N{MINUS SIGN} reference (ml)"
    )


def _box(values: np.ndarray, axis: Axis) -> dict[str, Any]:
    q1, median, q3 = np.percentile(values, (25, 50, 75))
    inside = (values >= q1 - 1.5 * (q3 - q1)) & (values <= q3 + 1.5 * (q3 - q1))
    marks = [min(q1, values[inside].min()), q1, median, q3, max(q3, values[inside].max())]
    return {"marks": axis.place(marks), "outliers": axis.place(values[~inside])}
