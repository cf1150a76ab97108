"""The `anatomy` command."""

from pathlib import Path
from typing import Annotated

import typer

import wholeheart
from wholeheart.cli.terminal import LabelScheme, Overwrite, Phase, Series, say_review


def anatomy(
    label_map: Annotated[
        Path, typer.Argument(metavar="LABELS", help="A label map, or a folder from `segment`.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.json", help="The file for the evidence."),
    ] = None,
    labels: LabelScheme = "wholeheart",
    scan: Annotated[
        Path | None,
        typer.Option("--scan", metavar="SCAN", help="The labels' CT, to check every answer in."),
    ] = None,
    series: Series = None,
    phase: Phase = None,
    overwrite: Overwrite = False,
    confirm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A finding that you have seen, such as asd. A folder stores it."
        ),
    ] = None,
    deny: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A finding that you have ruled out.")
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Take back a --confirm or --deny.")
    ] = None,
) -> None:
    """Say how a heart is built: situs, loop, connections, septal defects and narrowings."""
    found = wholeheart.anatomy(
        label_map,
        output,
        labels=labels,
        scan=scan,
        series=series,
        phase=phase,
        confirm=confirm or (),
        deny=deny or (),
        forget=forget or (),
        overwrite=overwrite,
    )
    for name, value in found.summary().items():
        typer.echo(f"{name:16}{value}")
    say_review(found)
    if output:
        typer.echo(f"The evidence is in {output}")
