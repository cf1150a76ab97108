"""The `dose` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wholeheart
from wholeheart.cli.terminal import Overwrite, say_review

if TYPE_CHECKING:
    from wholeheart.analysis.dose.result import DoseResult

ProtocolName = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="Limits: degro-breast, quantec or your own file."),
]


def dose(
    structures: Annotated[
        Path,
        typer.Argument(
            metavar="STRUCTURES", help="An RTSTRUCT or SEG file, or a folder written by `segment`."
        ),
    ],
    doses: Annotated[
        list[Path],
        typer.Option(
            "--dose", metavar="RTDOSE", help="A file, folder or zip. Repeat it to add doses up."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.json",
            help="The figures. CSV files and a DVH plot go beside it.",
        ),
    ],
    protocol: ProtocolName = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another figure: V15, D1cc, gEUD2.")
    ] = None,
    alpha_beta: Annotated[
        float | None, typer.Option(metavar="GY", help="Add EQD2, with this alpha/beta ratio.")
    ] = None,
    fractions: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="For EQD2: once for the sum, or once for each plan."),
    ] = None,
    plan: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="RTPLAN", help="Its fractions and beams, if it does not lie beside the dose."
        ),
    ] = None,
    rtdose: Annotated[
        Path | None, typer.Option("--sum", metavar="FILE.dcm", help="Write the summed dose too.")
    ] = None,
    assume_same_frame: Annotated[
        bool,
        typer.Option(
            "--assume-same-frame", help="Accept structures made from a NIfTI planning CT."
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure the radiotherapy dose to each structure."""
    result = wholeheart.dose(
        structures,
        doses,
        plan=plan or (),
        protocol=protocol,
        metrics=metric or (),
        alpha_beta=alpha_beta,
        fractions=fractions or (),
        assume_same_frame=assume_same_frame,
    )
    result.save(output, rtdose=rtdose, overwrite=overwrite)
    _summarise(result)
    typer.echo(f"The figures are in {output}, with CSV files and a DVH plot beside it")


def _summarise(result: "DoseResult") -> None:
    for plan in result.plans:
        typer.echo(plan)
    width = max(map(len, result.structures))
    for name, figures in result.structures.items():
        line = f"{name:{width}} {figures['volume_ml']:8.1f} ml"
        if figures["mean_gy"] is not None:
            line += f"  mean {figures['mean_gy']:6.2f} Gy  max {figures['max_gy']:6.2f} Gy"
            if result.alpha_beta:
                line += f"  mean EQD2 {figures['eqd2']['mean_gy']:6.2f} Gy"
        typer.echo(line)
    if result.protocol:
        typer.echo(f"Limits of {result.protocol}:")
    for verdict in result.limits:
        value = "" if verdict.value is None else f"{verdict.value:.2f} {verdict.unit}"
        detail = ", ".join(filter(None, [value, verdict.reason]))
        typer.echo(f"  {verdict.rule}: {verdict.status} ({detail})")
    say_review(result)
