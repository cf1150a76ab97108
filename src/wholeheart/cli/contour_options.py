"""The options that choose radiotherapy's structures, for every command that writes them."""

from pathlib import Path
from typing import Annotated, Literal

import typer

HeartExtent = Annotated[
    Literal["rtog1106", "without-roots"] | None,
    typer.Option(help="Heart with the great vessels' roots, which is the default, or without."),
]
StructureNames = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAMES",
        help="Structures, or the sets main, coronaries, valves, nodes, vessels, base, segments, "
        "atrial and all, with commas. Default: all but segments and atrial.",
    ),
]
Margins = Annotated[
    list[str] | None,
    typer.Option(
        "--margin", metavar="NAME=MM", help="Add NAME_PRV, with a margin, such as A_LAD=5. Repeats."
    ),
]
NamesTable = Annotated[
    Path | None,
    typer.Option(metavar="CSV", help="Your clinic's names: a table of structure, name and colour."),
]
