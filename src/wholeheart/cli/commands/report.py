"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

import wholeheart
from wholeheart.cli.terminal import Orientation, Phase, Series, Spacing, parse_spacing


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder written by segment.")],
    scan: Annotated[Path, typer.Option(metavar="PATH", help="The scan that was segmented.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    dose: Annotated[
        list[Path] | None, typer.Option(metavar="RTDOSE", help="Add the DVH. May be repeated.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="Limits to check, as for dose.")
    ] = None,
    calcium: Annotated[bool, typer.Option("--calcium", help="Add calcium scores.")] = False,
    identify: Annotated[
        bool, typer.Option("--identify", help="Show the patient's name and ID.")
    ] = False,
    series: Series = None,
    phase: Phase = None,
    spacing: Spacing = None,
    orientation: Orientation = None,
) -> None:
    """Write the report again, after corrections or with dose and calcium."""
    from wholeheart.io.result_folder import read_record

    read = wholeheart.read_scan(
        scan,
        series=series,
        phase=phase,
        spacing=parse_spacing(spacing),
        orientation=orientation,
        modality=read_record(folder).modality,
    )
    wholeheart.report(
        folder, read, output, dose=dose or (), protocol=protocol, calcium=calcium, identify=identify
    )
    typer.echo(f"The report is {output}")
