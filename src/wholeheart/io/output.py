"""Writing so that a failure leaves nothing half done, and nothing of the user's is lost."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from wholeheart.core.errors import InputError
from wholeheart.core.threads import in_threads
from wholeheart.io.staging import move, nearest_existing, staging_for

# Lists what was written to a folder, so that a rerun can tell it from a person's files and edits.
CHECKSUMS = ".wholeheart.json"
_SCAN, _DERIVED = "/scan", "/derived"  # Its keys that are no file's name.
ANOTHER_SCAN = "another scan's results. Choose another folder, or pass --overwrite to replace them."


def check_output_folder(
    folder: Path,
    names: Iterable[str],
    inputs: Iterable[Path] = (),
    *,
    overwrite: bool = False,
    verb: str = "",
) -> None:
    """Refuse to replace an input or, unless told to, any but `verb`'s own untouched files."""
    nearest = nearest_existing(folder)
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give a folder for the results.")
    inputs = list(inputs)
    for name in names:
        target = folder / name
        if not target.exists():
            continue
        if any(path.exists() and target.samefile(path) for path in inputs):
            raise InputError(f"{target} is an input, and would be replaced. Write somewhere else.")
        if target.is_dir():
            raise InputError(f"{target} is a folder. Give a file name for the result.")
        if not overwrite and was_edited(folder, name, verb):
            raise InputError(
                f"{target} was edited or is not this command's result, and would be replaced. "
                "Write somewhere else, or pass --overwrite."
            )


def was_edited(folder: Path, name: str, verb: str = "") -> bool:
    """Whether a file differs from what `verb` wrote there, or nothing records that."""
    return _read_record(folder).get(name) != _mark(folder / name, verb)


def scan_in(folder: Path) -> str | None:
    """The `scan` that the folder was last written for."""
    return _read_record(folder).get(_SCAN)


def derived_in(folder: Path) -> list[str]:
    """The files in a result's folder that other verbs made from that result."""
    return [name for name in _read_record(folder).get(_DERIVED, ()) if (folder / name).is_file()]


@contextmanager
def output_folder(
    folder: Path,
    inputs: Iterable[Path] = (),
    *,
    overwrite: bool = False,
    owns: Iterable[str] = (),
    verb: str = "",
    scan: str | None = None,
) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` once the block has succeeded.

    Args:
        owns: The files of an older result, which are removed unless they are written again.
        verb: Who writes, where users choose the files' names and two verbs' may be the same.
        scan: A digest of the scan that the files are about.
    """
    inputs, owns = list(inputs), list(owns)
    check_output_folder(folder, owns, inputs, overwrite=overwrite, verb=verb)
    if scan and not overwrite and scan_in(folder) not in (None, scan):
        raise InputError(f"{folder} holds {ANOTHER_SCAN}")
    with staging_for(folder) as staging, ExitStack() as undo:
        yield staging
        paths = sorted(filter(Path.is_file, staging.rglob("*")))
        names = (path.relative_to(staging).as_posix() for path in paths)
        fresh = dict(zip(names, in_threads(partial(_mark, verb=verb), paths), strict=True))
        check_output_folder(folder, fresh, inputs, overwrite=overwrite, verb=verb)
        aside = Path(mkdtemp(dir=staging))
        # In this order, a kill leaves files missing, and none that seems to have been edited.
        for name in sorted({*owns, *fresh}):
            if (folder / name).exists():
                move(folder / name, aside / name)
                undo.callback(move, aside / name, folder / name)
        before = _read_record(folder)
        record = {name: mark for name, mark in before.items() if name not in owns} | fresh
        derived = set(record.pop(_DERIVED, ())) - {*owns, *fresh}
        if {folder.resolve(), (folder / "result.json").resolve()} & {*map(Path.resolve, inputs)}:
            derived |= fresh.keys()
        more = {_SCAN: scan, _DERIVED: sorted(derived)}
        _write_record(record | {key: own for key, own in more.items() if own}, staging, folder)
        undo.callback(_write_record, before, staging, folder)
        for name in fresh:
            move(staging / name, folder / name)
            undo.callback((folder / name).unlink)
        undo.pop_all()


@contextmanager
def output_file(
    path: Path, inputs: Iterable[Path] = (), *, overwrite: bool = False, verb: str = ""
) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` once the block has succeeded."""
    with output_folder(
        path.parent, inputs, overwrite=overwrite, owns=[path.name], verb=verb
    ) as staging:
        yield staging / path.name


@contextmanager
def updated_path(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """As `output_file`, where nothing can be lost: a checkpoint, a list that grew, a new folder."""
    check_output_folder(path.parent, [path.name], inputs, overwrite=True)
    with staging_for(path.parent) as staging:
        yield staging / path.name
        move(staging / path.name, path)


def write_json(content: object, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _mark(path: Path, verb: str) -> str:
    return f"{verb} {file_digest(path)}".strip()


def _write_record(record: dict[str, Any], staging: Path, folder: Path) -> None:
    (staging / CHECKSUMS).write_text(json.dumps(record, indent=1))
    move(staging / CHECKSUMS, folder / CHECKSUMS)


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CHECKSUMS).read_text()))
    except (OSError, ValueError, TypeError):
        return {}
