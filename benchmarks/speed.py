"""Time every command as a whole process, and `segment` beside one tile of TotalSegmentator's shape.

WHOLEHEART_DATA=... python benchmarks/speed.py

It needs dcmtk, and 4 GB in the temporary folder.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from speed_inputs import BREAST, CHILD, DATA, DCMTK, LUNG, make_inputs, split_labels

import wholeheart
from wholeheart.core.threads import single_threaded

REPEATS = 3
REAL = [BREAST, LUNG, *sorted(DATA.glob("planning/*/ct.nii.gz")), CHILD]
OTHER_OPTIONS = [
    *((scan, "--precision f32") for scan in REAL),
    (CHILD, "--method graph"),
    (LUNG, "--method cascade"),
]
MADE = [
    *(f"512 x 512 x {count}{suffix}" for suffix in (".nii.gz", "") for count in (200, 2000)),
    *("1024 x 1024 x 300", "infant", "uncompressed", *DCMTK, "JPEG 2000"),
]
# The commands that suit each scan, and the plan that it was made from.
FOLLOW_UPS = {
    "infant": (None, "graph anatomy vessels mesh report"),
    "512 x 512 x 2000": (LUNG, "cascade"),
    "1024 x 1024 x 300": (BREAST, "dose calcium report"),
}


def one_tile_seconds():
    """The fastest of two f32 forward passes on 128³, without import or set-up."""
    import torch
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    network = PlainConvUNet(
        input_channels=1,
        n_stages=6,
        features_per_stage=(32, 64, 128, 256, 320, 320),
        conv_op=torch.nn.Conv3d,
        kernel_sizes=3,
        strides=(1, 2, 2, 2, 2, 2),
        n_conv_per_stage=2,
        num_classes=25,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    ).eval()
    tile, seconds = torch.randn(1, 1, 128, 128, 128), []
    with torch.inference_mode():
        for _ in range(2):
            started = time.perf_counter()
            network(tile)
            seconds.append(time.perf_counter() - started)
    return min(seconds)


def run_command(*arguments):
    """Wall seconds, CPU seconds and peak gigabytes of one whole process."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "wholeheart", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    seconds = time.perf_counter() - started
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def follow_up(name, scan, result, plan, out):
    """The arguments of a command that works on `scan`, or on its `result`."""
    return {
        "graph": ("segment", scan, "--method", "graph", "-o", out),
        "cascade": ("segment", scan, "--method", "cascade", "-o", out),
        "anatomy": ("anatomy", result, "--scan", scan, "-o", out / "anatomy.json"),
        "vessels": (
            "vessels",
            result / "inner.nii.gz",
            result / "pool.nii.gz",
            "-o",
            out / "v.nii.gz",
        ),
        "mesh": ("mesh", result, "-o", out),
        "dose": ("dose", result, "--dose", plan, "-o", out / "dose.json"),
        "calcium": ("calcium", scan, "--result", result, "-o", out),
        "evaluate": ("evaluate", result, result, "-o", out / "scores.json"),
        "export": ("export", result, "--scan", scan, "-o", out),
        "report": ("report", result, "--scan", scan, "-o", out / "report.html"),
    }[name]


def python_calls(out):
    """Each verb's second call in one process, on one thread, with its files written."""
    with single_threaded():
        model, breast, lung = wholeheart.Model.load(), out / "breast", out / "lung"
        calls = {
            "segment, breast": lambda: wholeheart.segment(BREAST, model=model).save(breast),
            "segment, lung1-002": lambda: wholeheart.segment(LUNG, model=model).save(lung),
            "anatomy": lambda: wholeheart.anatomy(lung, out / "anatomy.json", scan=LUNG),
            "mesh": lambda: wholeheart.mesh(lung).save(out / "mesh"),
            "dose": lambda: wholeheart.dose(breast, BREAST).save(out / "dose.json"),
            "calcium": lambda: wholeheart.calcium(BREAST, result=breast).save(out / "calcium"),
            "evaluate": lambda: wholeheart.evaluate(lung, lung).save(out / "scores.json"),
            "export": lambda: wholeheart.export(lung, LUNG, out / "export"),
            "report": lambda: wholeheart.report(lung, LUNG, out / "report.html"),
        }
        table("Python call", "CPU seconds")
        for name, call in calls.items():
            call()
            started = time.process_time()
            call()
            row(name, time.process_time() - started)


def table(*heads):
    print(f"\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}", flush=True)


def row(*cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def time_real_scans(folder, baseline):
    table("scan", "options", "seconds", "CPU seconds", "peak GB", "one tile ÷ seconds")
    for scan, options in [*((scan, "") for scan in REAL), *OTHER_OPTIONS]:
        arguments = ("segment", scan, *options.split(), "-o")
        runs = [
            run_command(*arguments, tempfile.mkdtemp(dir=folder))
            for _ in range(1 if options else REPEATS)
        ]
        figures = list(map(statistics.median, zip(*runs, strict=True)))
        row(str(scan.relative_to(DATA)), options, *figures, baseline / figures[0])


def time_made_scans(folder):
    table("scan", "seconds", "CPU seconds", "peak GB")
    for name in MADE:
        row(name, *run_command("segment", folder / name, "-o", folder / "results" / name))


def time_follow_ups(folder):
    table("scan", "command", "seconds", "CPU seconds", "peak GB")
    for name, (plan, commands) in FOLLOW_UPS.items():
        result = folder / "results" / name
        apart(split_labels, result)
        for command in commands.split():
            arguments = follow_up(
                command, folder / name, result, plan, folder / f"{command} {name}"
            )
            row(name, command, *run_command(*arguments))


def apart(function, *arguments):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    baseline = apart(one_tile_seconds)
    help_seconds = min(run_command("--help") for _ in range(REPEATS))[0]
    print(f"One tile: {baseline:.1f} s. --help: {help_seconds:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_real_scans(folder, baseline)
        apart(make_inputs, folder)
        time_made_scans(folder)
        time_follow_ups(folder)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        apart(python_calls, folder)
