"""The `segment` command."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

import wholeheart
from wholeheart.cli.contour_options import HeartExtent, Margins, NamesTable, StructureNames
from wholeheart.cli.terminal import (
    DeviceName,
    HeightCm,
    Method,
    ModelFolder,
    Orientation,
    OutputFolder,
    Overwrite,
    PrecisionName,
    Series,
    Spacing,
    WeightKg,
    parse_spacing,
    spinner,
    summarise,
)
from wholeheart.core.errors import InputError
from wholeheart.core.process import hiding, keep_freed_memory
from wholeheart.io.output import check_output_folder


def segment(
    scan: Annotated[
        Path,
        typer.Argument(
            metavar="SCAN", help="A DICOM folder or zip, or a NIfTI, NRRD or MetaImage file."
        ),
    ],
    output: OutputFolder,
    method: Method = None,
    model: ModelFolder = None,
    series: Series = None,
    phase: Annotated[
        str | None, typer.Option(metavar="N|all", help="Which phase, from 1, if there are several.")
    ] = None,
    spacing: Spacing = None,
    orientation: Orientation = None,
    heart: HeartExtent = None,
    structures: StructureNames = None,
    margins: Margins = None,
    names: NamesTable = None,
    height_cm: HeightCm = None,
    weight_kg: WeightKg = None,
    device: DeviceName = "auto",
    precision: PrecisionName = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Label the heart in a CT, and write its maps, contours and report.

    An MRI needs a --model that was trained on MRI.
    """
    keep_freed_memory()
    with spinner() as progress:
        from wholeheart.results.folder import result_files

        check_output_folder(output, result_files(), [scan], overwrite=overwrite)
        _import_reader(scan)
        result = wholeheart.segment(
            scan,
            method=method,
            model=model,
            series=series,
            phase=_parse_phase(phase),
            spacing=parse_spacing(spacing),
            orientation=orientation,
            heart=heart,
            structures=structures,
            margins=margins,
            names=names,
            height_cm=height_cm,
            weight_kg=weight_kg,
            device=device,
            precision=precision,
            progress=progress,
        )
        progress("Writing the results")
        result.save(output, overwrite=overwrite)
    for name, own in (result.phases or {}).get("ejection", {}).items():
        share = f"{'at least ' if own.get('is_lower_bound') else ''}{own['fraction_percent']}%"
        typer.echo(f"{name} ejection fraction: {own.get('reason', share)}")
    summarise(result, output)


def _import_reader(scan: Path) -> None:
    """Without what it would load only for features that are not used here."""
    from wholeheart.io.image_files import is_image_file

    with hiding("requests", "tqdm", *(["pydicom"] if is_image_file(scan) else [])):
        import_module("nibabel" if is_image_file(scan) else "pydicom")


def _parse_phase(text: str | None) -> int | Literal["all"] | None:
    if text is None or text.strip().isdecimal():
        return None if text is None else int(text)
    if text.strip().lower() != "all":
        raise InputError(f"--phase takes a number from 1, or all, not {text!r}.")
    return "all"
