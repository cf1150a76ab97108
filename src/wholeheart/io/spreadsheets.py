"""CSV files that spreadsheets open as they are meant."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# Where semicolons or tabs part the cells, a spreadsheet starts a new one inside our quotes too.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@])|^(?=\s+[=+\-@])')


def write_csv(rows: Iterable[Iterable[Any]], path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: Any) -> Any:
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
