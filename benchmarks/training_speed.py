"""The recipe's steps a second on a GPU, with and without what keeps it busy.

WHOLEHEART_DATA=... python benchmarks/training_speed.py RUN
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch

from wholeheart.training import loop, recipe, schedules
from wholeheart.training.fitting import describe
from wholeheart.training.library import Library
from wholeheart.training.stages import STAGES

SETTLED, TIMED = 50, 25  # The norms are frozen only after these.


def steps_a_second(task):
    times = []

    def watch(history):
        if history.step in (SETTLED, SETTLED + TIMED):
            times.append(torch.cuda.Event(enable_timing=True))
            times[-1].record()

    with tempfile.TemporaryDirectory() as folder:
        steps, checkpoint = SETTLED + TIMED + 1, Path(folder, "fine.pt")
        with mock.patch.object(loop, "_CHECKPOINT_SECONDS", 999):
            loop.train(
                task,
                schedules.renewed(schedules.QUICK),
                steps,
                checkpoint,
                torch.device("cuda"),
                watch=watch,
            )
    return 1000 * TIMED / times[0].elapsed_time(times[1])


def compare(library):
    stage = STAGES["fused"]["fine"]
    task = stage.task(
        library.picker(stage), describe("fused", "small", None), recipe.SHIPPED_CAPACITY
    )
    print(f"| steps | a second |\n|---|---|\n| as shipped | {steps_a_second(task):.1f} |")
    with mock.patch.multiple(loop, Echo=lambda task, _: task.batch, Recorded=lambda step: None):
        print(f"| every batch fresh, and no CUDA graph | {steps_a_second(task):.1f} |")


if __name__ == "__main__":
    data = Path(os.environ["WHOLEHEART_DATA"])
    chests = recipe.chests_in(Path(__file__).parents[1] / "recipe" / "chests", data)
    with Library.building(chests, data / "hearts", Path(sys.argv[1], "scans"), 60) as library:
        compare(library)
