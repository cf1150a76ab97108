"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

import wholeheart
from wholeheart.cli.contour_options import Margins, NamesTable, StructureNames
from wholeheart.cli.terminal import LabelScheme, OutputFolder, Overwrite, Phase, Series, say_review


def export(
    labels: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="A folder written by `segment`, or a label map."),
    ],
    output: OutputFolder,
    scan: Annotated[
        Path | None,
        typer.Option(
            "--scan",
            metavar="SCAN",
            help="The DICOM series that was segmented. Masks can do without it.",
        ),
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", metavar="rtstruct,seg,masks", help="Any of these. Default: rtstruct,seg."
        ),
    ] = None,
    structures: StructureNames = None,
    margins: Margins = None,
    names: NamesTable = None,
    heart: Annotated[
        Path | None, typer.Option(metavar="MASK", help="The whole heart, to go with a label map.")
    ] = None,
    scheme: LabelScheme = "wholeheart",
    series: Series = None,
    phase: Phase = None,
    overwrite: Overwrite = False,
) -> None:
    """Write radiotherapy's structures as RTSTRUCT, SEG or masks, also from corrected labels.

    For a folder from `segment`, the structures, margins and names are those that it was made with,
    unless you give others.
    """
    done = wholeheart.export(
        labels,
        scan,
        output,
        formats=formats or "rtstruct,seg",
        structures=structures,
        margins=margins,
        names=names,
        heart=heart,
        labels=scheme,
        series=series,
        phase=phase,
        overwrite=overwrite,
    )
    say_review(done)
    typer.echo(f"The files in {output} hold {', '.join(done.organs)}")
