"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import wholeheart
from wholeheart.cli.terminal import (
    Orientation,
    Overwrite,
    Spacing,
    parse_spacing,
    say_review,
    spinner,
)

_COLUMNS = {
    "dice": "Dice",
    "hd95_mm": "HD95 mm",
    "surface_dice": "surface Dice",
    "volume_ratio": "volume ratio",
}


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def evaluate(
    predicted: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTED", help="A label map, result, RTSTRUCT or SEG, or a folder of them."
        ),
    ],
    reference: Annotated[
        Path, typer.Argument(metavar="REFERENCE", help="The same, taken to be right.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.json",
            help="The scores. A CSV file and plots go beside it.",
        ),
    ],
    against: Annotated[Path | None, _text("DIR", "A second method, for paired tests.")] = None,
    labels: Annotated[
        str | None, _text("SCHEME", "Both sides' numbering: hvsmr, imagechd, mmwhs or heart.")
    ] = None,
    predicted_labels: Annotated[str | None, _text("SCHEME", "The predictions' numbering.")] = None,
    reference_labels: Annotated[str | None, _text("SCHEME", "The reference's numbering.")] = None,
    against_labels: Annotated[str | None, _text("SCHEME", "The second method's numbering.")] = None,
    structures: Annotated[str, _text("LV,RV", "Score only these structures.")] = "",
    mapping: Annotated[Path | None, _text("FILE.csv", "What names and values mean.")] = None,
    chambers: Annotated[
        bool, typer.Option("--chambers", help="Score `segment`'s chambers with their walls.")
    ] = False,
    table: Annotated[Path | None, _text("FILE.csv", "A table with a row for each case.")] = None,
    group: Annotated[str | None, _text("COLUMN", "The table's column to summarise by.")] = None,
    case_column: Annotated[str | None, _text("COLUMN", "Its column of cases, if unclear.")] = None,
    tolerance: Annotated[float, _text("MM", "The tolerance of surface Dice.")] = 2.0,
    spacing: Spacing = None,
    orientation: Orientation = None,
    worst: Annotated[int, _text("N", "How many of the worst cases to draw.")] = 3,
    overwrite: Overwrite = False,
) -> None:
    """Score labels against a reference: Dice, HD95, surface Dice, volumes and connections."""
    from wholeheart.analysis.evaluation.result import check_destination

    check_destination(output, overwrite=overwrite)
    with spinner() as progress:
        result = wholeheart.evaluate(
            predicted,
            reference,
            against=against,
            labels=labels,
            predicted_labels=predicted_labels,
            reference_labels=reference_labels,
            against_labels=against_labels,
            structures=structures.split("," if "," in structures else None),
            mapping=mapping,
            chambers=chambers,
            table=table,
            group=group,
            case_column=case_column,
            tolerance_mm=tolerance,
            spacing=parse_spacing(spacing),
            orientation=orientation,
            worst=worst,
            progress=progress,
        )
    result.save(output, overwrite=overwrite)
    _show(result.summary)
    if comparison := result.to_dict().get("comparison"):
        _show_tests(comparison["mean_dice"], against)
    say_review(result)
    typer.echo(f"The figures are in {output}, with a CSV file and pictures beside it")


def _show(summary: dict[str, Any]) -> None:
    if summary["cases"] > 1:
        typer.echo(f"Medians of {summary['cases']} cases")
    width = max(map(len, summary["structures"]), default=0) + 1
    typer.echo(" " * width + "".join(f"{head:>14}" for head in _COLUMNS.values()))
    for name, figures in summary["structures"].items():
        medians = (figures[metric]["median"] for metric in _COLUMNS)
        cells = ("-" if median is None else f"{median:.3f}" for median in medians)
        typer.echo(f"{name:{width}}" + "".join(f"{cell:>14}" for cell in cells))
    for name, count in summary["connections"].items():
        typer.echo(f"{name:16}agrees in {count['agree']} of {count['n']}")


def _show_tests(tests: dict[str, Any], against: Path | None) -> None:
    if tests["n"]:
        typer.echo(f"Mean Dice, less that of {against}: {tests['mean_difference']:+.3f}")
    for name, key in (("Paired t-test", "t_test_p"), ("Wilcoxon", "wilcoxon_p")):
        if tests[key] is not None:
            typer.echo(f"{name:16}p = {tests[key]:.2g}")
