"""The `calcium` command."""

from pathlib import Path
from typing import Annotated

import typer

import wholeheart
from wholeheart.cli.terminal import OutputFolder, Overwrite, Phase, Series, say_review, spinner
from wholeheart.io.output import check_output_folder


def calcium(
    scan: Annotated[
        Path, typer.Argument(metavar="SCAN", help="A CT without contrast, as for `segment`.")
    ],
    output: OutputFolder,
    result: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The scan's folder from `segment`, if there is one."),
    ] = None,
    gated: Annotated[
        bool, typer.Option("--gated", help="The scan was gated to the ECG, whatever its header.")
    ] = False,
    thickness: Annotated[
        float | None,
        typer.Option(metavar="MM", help="Of each slice, if they overlap and the scan is no DICOM."),
    ] = None,
    series: Series = None,
    phase: Phase = None,
    overwrite: Overwrite = False,
) -> None:
    """Give the Agatston scores of a CT without contrast, and its epicardial fat."""
    with spinner() as progress:
        from wholeheart.analysis.calcium.section import SECTION

        check_output_folder(output, SECTION.files, [scan], overwrite=overwrite)
        found = wholeheart.calcium(
            scan,
            result=result,
            gated=gated,
            thickness_mm=thickness,
            series=series,
            phase=phase,
            progress=progress,
        )
        found.save(output, overwrite=overwrite)
    typer.echo(f"{'':15}{'Agatston':>9}{'mm3':>9}{'lesions':>9}")
    for name, score in found.scores.items():
        figures = f"{score.agatston:9.1f}{score.volume_mm3:9.1f}{score.lesions:9}"
        typer.echo(f"{name.replace('_', ' '):15}{figures}")
        if name == "coronary":
            for artery, agatston in (found.arteries or {}).items():
                typer.echo(f"  {artery:13}{agatston:9.1f}")
    if found.epicardial_fat:
        typer.echo(f"Epicardial fat: {found.epicardial_fat.volume_ml:.1f} ml")
    say_review(found)
    typer.echo(f"Each lesion is in {output / 'calcium.csv'}")
