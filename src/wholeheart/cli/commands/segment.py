"""The `segment` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import wholeheart
from wholeheart.cli.terminal import (
    Orientation,
    OutputFolder,
    Overwrite,
    Phase,
    Series,
    Spacing,
    parse_spacing,
    spinner,
    summarise,
)
from wholeheart.io.output import check_output_folder


def segment(
    scan: Annotated[
        Path,
        typer.Argument(
            metavar="SCAN", help="A DICOM folder or zip, or a NIfTI, NRRD or MetaImage file."
        ),
    ],
    output: OutputFolder,
    method: Annotated[
        Literal["fused", "graph", "cascade", "segcnn"] | None,
        typer.Option(help="The model's, or else fused. graph and cascade are the two papers'."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A model folder, instead of the shipped one.")
    ] = None,
    series: Series = None,
    phase: Phase = None,
    spacing: Spacing = None,
    orientation: Orientation = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA where it works.")
    ] = "auto",
    precision: Annotated[
        Literal["auto", "f32"], typer.Option(help="auto takes 16 bits where the CPU has them.")
    ] = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Label the heart in a CT scan, or in an MRI with a --model for that."""
    with spinner() as progress:
        from wholeheart.verbs.result import FILES

        check_output_folder(output, FILES, [scan], overwrite=overwrite)
        result = wholeheart.segment(
            scan,
            method=method,
            model=model,
            series=series,
            phase=phase,
            spacing=parse_spacing(spacing),
            orientation=orientation,
            device=device,
            precision=precision,
            progress=progress,
        )
        progress("Writing the results")
        result.save(output, overwrite=overwrite)
    summarise(result, output)
