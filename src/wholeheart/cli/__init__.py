"""The `wholeheart` command. Each verb imports its work when run, so that --help is quick."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules
from typing import Annotated

import typer

from wholeheart.cli import commands
from wholeheart.core.errors import WholeheartError, explain

app = typer.Typer(
    help="Turn a CT scan into a labelled heart, offline. Research software, not a medical device.",
    epilog="To try it without a scan: wholeheart demo -o out. Each command has its own --help.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in iter_modules(commands.__path__):
    verb = getattr(import_module(f"{commands.__name__}.{module.name}"), module.name)
    app.command(short_help=(verb.__doc__ or "").partition("\n")[0])(verb)  # Or it is cut short.


def _say_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"wholeheart {version('wholeheart')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_say_version, help="Show the release and exit.")
    ] = False,
) -> None: ...


def main() -> None:
    _tune_process()
    warnings.filterwarnings("ignore", module="pydicom")  # On harmless quirks of real files.
    logging.getLogger("nibabel.global").disabled = True
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that no half result is left.
    for stream in (sys.stdout, sys.stderr):  # A Windows console or pipe may lack a path's letters.
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="wholeheart")
    except WholeheartError as error:
        _refuse(str(error), error.exit_status)
    except OSError as error:
        _refuse(explain(error), 2)
    except MemoryError:
        _refuse("There is not enough memory for this input. Crop it to the chest.", 2)


def _tune_process() -> None:
    """Settings that a library must leave alone, and that save a tenth of a short run."""
    # The work is shared among threads already; BLAS's own would only spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(0.0005)  # Or a thread that is back from NumPy waits 5 ms for its turn.
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)  # Nor is any worth looking for on the way out.
    bytes(30 << 20)  # Once glibc has freed a block this large, it reuses the smaller ones.


def _refuse(message: str, status: int) -> None:
    typer.echo(f"wholeheart: {message}", err=True)
    sys.exit(status)
