"""The `measure` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import wholeheart
from wholeheart.cli.terminal import (
    HeightCm,
    LabelScheme,
    Overwrite,
    Phase,
    Series,
    WeightKg,
    say_review,
)


def measure(
    label_map: Annotated[
        Path, typer.Argument(metavar="LABELS", help="A label map, or a folder from `segment`.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.json", help="The file for the result."),
    ] = None,
    labels: LabelScheme = "wholeheart",
    height_cm: HeightCm = None,
    weight_kg: WeightKg = None,
    scan: Annotated[
        Path | None,
        typer.Option("--scan", metavar="SCAN", help="The labels' CT, to measure on its edges."),
    ] = None,
    series: Series = None,
    phase: Phase = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the valves, arteries, chambers and septal defects, with z-scores."""
    sheet = wholeheart.measure(
        label_map,
        output,
        labels=labels,
        height_cm=height_cm,
        weight_kg=weight_kg,
        scan=scan,
        series=series,
        phase=phase,
        overwrite=overwrite,
    )
    for name, entry in [*sheet.measurements.items(), *((d["kind"], d) for d in sheet.defects)]:
        typer.echo(f"{name:22}{entry['reason'] or _in_words(entry)}")
    if sheet.bsa_m2:
        typer.echo(f"{'bsa':22}{sheet.bsa_m2:5.2f} m2")
        typer.echo(sheet.on_norms)
    say_review(sheet)
    if output:
        typer.echo(f"The measurements are in {output}")


def _in_words(entry: dict[str, Any]) -> str:
    if "volume_ml" in entry:
        return f"{entry['volume_ml']:5.1f} ml"
    text = "{diameter_mm:5.1f} mm  ({min_mm:.1f} x {max_mm:.1f})".format(**entry)
    return text if entry.get("z") is None else f"{text:26}z {entry['z']:+.1f}"
