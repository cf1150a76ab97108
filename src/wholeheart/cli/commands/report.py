"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

import wholeheart
from wholeheart.cli.terminal import Orientation, Overwrite, Phase, Series, Spacing, parse_spacing


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder written by segment.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    scan: Annotated[
        Path | None,
        typer.Option(
            "--scan",
            metavar="SCAN",
            help="The scan that was segmented. --calcium and --identify need it.",
        ),
    ] = None,
    dose: Annotated[
        list[Path] | None, typer.Option(metavar="RTDOSE", help="Add the DVH. May be repeated.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Limits to check, as for `dose`.")
    ] = None,
    calcium: Annotated[bool, typer.Option("--calcium", help="Add calcium scores.")] = False,
    identify: Annotated[
        bool, typer.Option("--identify", help="Show the patient's name and ID.")
    ] = False,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The case's name, for the title and footer.")
    ] = None,
    series: Series = None,
    phase: Phase = None,
    spacing: Spacing = None,
    orientation: Orientation = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the report again, after corrections or with dose and calcium."""
    from wholeheart.results.result import provenance_of

    read = scan and wholeheart.read_scan(
        scan,
        series=series,
        phase=phase,
        spacing=parse_spacing(spacing),
        orientation=orientation,
        modality=provenance_of(folder).modality,
    )
    wholeheart.report(
        folder,
        read,
        output,
        dose=dose or (),
        protocol=protocol,
        calcium=calcium,
        identify=identify,
        name=name,
        overwrite=overwrite,
    )
    typer.echo(f"The report is {output}")
