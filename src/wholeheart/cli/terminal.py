"""What the commands share: options, and progress on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wholeheart.core.errors import InputError
from wholeheart.methods.registry import MethodName

if TYPE_CHECKING:
    from wholeheart.results.result import Result

OutputFolder = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Also replace edited files, your own, and another scan's results."
    ),
]
HeightCm = Annotated[
    float | None, typer.Option(metavar="CM", help="The patient's height, for z-scores.")
]
WeightKg = Annotated[
    float | None, typer.Option(metavar="KG", help="The patient's weight, for z-scores.")
]
Series = Annotated[
    str | None, typer.Option(metavar="UID", help="Which series, if there are several.")
]
Phase = Annotated[
    int | None, typer.Option(metavar="N", help="Which phase, from 1, if there are several.")
]
Spacing = Annotated[
    str | None,
    typer.Option(metavar="X,Y,Z", help="The voxel size in mm, if the header's is wrong."),
]
Orientation = Annotated[
    str | None,
    typer.Option(
        metavar="LPS",
        help="Where the file's x, y and z point, if the header is wrong: L/R, P/A and S/I.",
    ),
]
Method = Annotated[
    MethodName | None,
    typer.Option(help="Default: fused, or that of --model, which segcnn needs."),
]
ModelFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model folder, instead of the shipped one.")
]
DeviceName = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(help="Where the networks run. auto takes CUDA where it works."),
]
PrecisionName = Annotated[
    Literal["auto", "f32"],
    typer.Option(help="Of the networks. auto takes 16 bits where the CPU has them."),
]
LabelScheme = Annotated[
    str,
    typer.Option(
        "--labels",
        metavar="SCHEME",
        help="The label map's numbering: hvsmr, imagechd, mmwhs or wholeheart.",
    ),
]


def parse_spacing(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(part) for part in text.lower().replace("x", " ").replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"--spacing takes three sizes in millimetres, such as 0.25,0.25,0.5, not {text!r}."
        ) from None


@contextmanager
def spinner() -> Iterator[Callable[[str], object]]:
    """Yield a function that shows the current stage, if a person is watching."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield status.update


@contextmanager
def stopping(advice: str) -> Iterator[None]:
    """End on Ctrl-C with one line that says how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"wholeheart: Stopped. {advice}", err=True)
        raise typer.Exit(130) from None


def say_review(done: Any) -> None:
    for sentence in done.review:
        typer.echo(f"Review: {sentence}")


def summarise(result: "Result", folder: Path) -> None:
    drawn = {name for name, own in result.extras.items() if own.structure.group != "own"}
    for name, size in result.structures.items():
        if name in drawn:
            continue
        volume = f"{size.volume_ml:7.1f} ml" if size.found else " not found"
        volume = volume if size.learnt else " not in this model"
        typer.echo(f"{name:6}{volume}{'  (cut off)' * size.cut_off}")
    if drawn:
        typer.echo(f"And {len(drawn)} more for radiotherapy, which the report lists.")
    say_review(result)
    typer.echo(f"The report is {folder / 'report.html'}")
