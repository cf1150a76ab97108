"""Time each command that starts from a result, on 200 slices and on two kinds of 2,000.

WHOLEHEART_DATA=... python benchmarks/long_scans.py [breast|lung] [FOLDER]

It needs 3 GB in the temporary folder. A FOLDER keeps the scans and results for the next run.
"""

import os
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
    """Wall and CPU seconds of the whole process, less what must grow with the scan."""
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, Path(__file__).with_name("timed_command.py"), *arguments]
    exempt = np.array(subprocess.check_output(command).split()[-2:], float)
    return [time.perf_counter() - wall, sum(os.times()[2:4]) - cpu] - exempt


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
    table("command", *SCANS, "ratios", "of CPU seconds")
    for command in COMMANDS if plan == BREAST else COMMANDS[:-1]:  # The other has contrast.
        runs = []
        for name in SCANS:
            with tempfile.TemporaryDirectory() as out:
                runs.append(seconds_of(arguments(command, folder / name, plan, Path(out))))
        ratios = ("{:.1f}, {:.1f}".format(*own) for own in (runs[1:] / runs[0]).T)
        row(command, *("{:.2f} ({:.2f})".format(*own) for own in runs), *ratios)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(PLANS[(*sys.argv[1:], "breast")[0]], Path((*sys.argv[2:], scratch)[0]))
