"""Time each command that starts from a result, on 200 slices and on two kinds of 2,000.

WHOLEHEART_DATA=... python benchmarks/long_scans.py [breast|lung] [FOLDER]

It needs 3 GB in the temporary folder. A FOLDER keeps the scans and results for the next run.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from speed import apart, follow_up, row, table
from speed_inputs import BREAST, LUNG, resized, write_series

import wholeheart
from wholeheart.core.volume import Grid, Volume

PLANS = {"breast": BREAST, "lung": LUNG}
SCANS = ("200 slices", "more body", "thinner slices")
COMMANDS = ("mesh", "dose", "evaluate", "anatomy", "measure", "report", "export", "calcium")


def make_result(plan, name, folder):
    source = wholeheart.read_scan(plan)
    volume = resized(source.volume, (2000 if name == "thinner slices" else 200, 512, 512))
    if name == "more body":  # Its first and last slices go on.
        array = np.pad(volume.array, [(900, 900), (0, 0), (0, 0)], "edge")
        origin = volume.grid.to_patient((-900, 0, 0))
        volume = Volume(array, Grid.from_axes(array.shape, volume.grid.axes, origin))
    wholeheart.segment(write_series(volume, source, folder / name)).save(folder / f"{name}.out")


def seconds_of(arguments):
    """Of the whole process, less what must grow with the scan; and of that."""
    started = time.perf_counter()
    command = [sys.executable, Path(__file__).with_name("timed_command.py"), *arguments]
    exempt = float(subprocess.check_output(command).split()[-1])
    return time.perf_counter() - started - exempt, exempt


def arguments(command, scan, plan, out):
    result = scan.with_name(f"{scan.name}.out")
    return {
        "anatomy": ("anatomy", result, "-o", out / "anatomy.json"),
        "measure": ("measure", result, "-o", out / "sizes.json"),
        "report": ("report", result, "-o", out / "report.html"),
    }.get(command) or follow_up(command, scan, result, plan, out)


def main(plan, folder):
    for name in SCANS:
        if not (folder / f"{name}.out").exists():
            apart(make_result, plan, name, folder)
    table("command", *SCANS, "ratios")
    for command in COMMANDS if plan == BREAST else COMMANDS[:-1]:  # The other has contrast.
        runs = []
        for name in SCANS:
            with tempfile.TemporaryDirectory() as out:
                runs.append(seconds_of(arguments(command, folder / name, plan, Path(out))))
        cells = (f"{own:.2f} (+ {more:.1f})" if more else own for own, more in runs)
        row(command, *cells, ", ".join(f"{own / runs[0][0]:.1f}" for own, _ in runs[1:]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(PLANS[(*sys.argv[1:], "breast")[0]], Path((*sys.argv[2:], scratch)[0]))
