"""Time `wholeheart batch` on many distinct scans, watch its memory, and kill it midway.

WHOLEHEART_DATA=... python benchmarks/batch.py [COUNT [REDO]] [--old CHECKOUT]

After a run of all COUNT scans (32), REDO of the results (a fifth) and the table are deleted. The
run that makes them again is killed halfway and started once more. A scan takes 30 MB in TMPDIR.
With --old, another release's checkout does the same scans first. It needs its dependencies.
"""

import argparse
import hashlib
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import psutil
import pydicom

from wholeheart.core.volume import Grid, Volume
from wholeheart.io.image_files import read_image_file, write_nifti

DATA = Path(os.environ["WHOLEHEART_DATA"])
PLANS = sorted(DATA.glob("planning/*/dicom.zip"))
IMAGES = [
    DATA / "congenital/chd-1001.nii.gz",
    *sorted(DATA.glob("chest/*.nii.gz")),
    *sorted(DATA.glob("planning/*/ct.nii.gz")),
]


def make_scan(export, number):
    """Every other one is DICOM with its dose. Each patient has a width of their own."""
    width = np.random.default_rng(number).uniform(0.88, 1.08)
    turn, is_image = divmod(number, 2)
    if is_image:
        scan = read_image_file(IMAGES[turn % len(IMAGES)])
        axes = scan.grid.axes * (1, width, width)
        grid = Grid.from_axes(scan.grid.shape, axes, scan.grid.affine[:3, 3])
        write_nifti(Volume(scan.array, grid), export / f"{number}.nii.gz")
        return
    folder = export / str(number)
    copy_plan(PLANS[turn % len(PLANS)], folder, width)
    if turn // len(PLANS) % 2:
        shutil.make_archive(folder, "zip", folder)
        shutil.rmtree(folder)


def copy_plan(source, folder, width):
    """With new UIDs of the same length, so that the files still refer to each other."""
    with zipfile.ZipFile(source) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    keywords = ["Modality", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID"]
    uids, slices = set(), set()
    for name, content in files.items():
        header = pydicom.dcmread(BytesIO(content), specific_tags=keywords)
        slices |= {name} if header.Modality == "CT" else set()
        uids |= {header.get(key) for key in keywords[1 : 3 if name in slices else 4]} - {None}
    folder.mkdir()
    for name, content in files.items():
        for uid in uids:
            digits = int(hashlib.sha256(f"{folder.name} {uid}".encode()).hexdigest(), 16)
            content = content.replace(uid.encode(), f"2.25.{digits}"[: len(uid)].encode())
        if name in slices:
            header = pydicom.dcmread(BytesIO(content), specific_tags=["PixelSpacing"])
            stored = header.get_item("PixelSpacing").value
            mm = f"{header.PixelSpacing[0] * width:.12f}"[: (len(stored) - 1) // 2]
            content = content.replace(stored, f"{mm}\\{mm}".ljust(len(stored)).encode(), 1)
        (folder / name).write_bytes(content)


def run(export, output, kill_at=None, checkout=None):
    """Wall and CPU seconds, and samples of the memory of the command and of all its processes."""
    command = [sys.executable, "-m", "wholeheart", "batch", export, "-o", output]
    before, started, samples = cpu_seconds(), time.perf_counter(), []
    source = {"PYTHONPATH": str(checkout.resolve() / "src")} if checkout else {}
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | source)
    while process.poll() is None:
        done = sum(path.name.startswith("ct-") for path in output.glob("*"))
        if kill_at is not None and done >= kill_at:
            process.kill()
        with suppress(psutil.Error):
            sizes = [own.memory_info().rss / 1e9 for own in (process, *process.children())]
            samples.append((done, sizes[0], sum(sizes)))
        time.sleep(0.25)
    if process.returncode and kill_at is None:
        raise SystemExit("The batch failed")
    return time.perf_counter() - started, cpu_seconds() - before, samples


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def print_memory(samples, count):
    print("\n| scans done | median GB | peak GB | of which the command |\n|---|---|---|---|")
    for quarter in range(4):
        first, last = quarter * count // 4, (quarter + 1) * count // 4
        if own := [sample for sample in samples if first <= sample[0] < last]:
            _, command, total = zip(*own, strict=True)
            figures = (statistics.median(total), max(total), max(command))
            print(f"| {first} to {last} | " + " | ".join(f"{gb:.2f}" for gb in figures) + " |")


def describe(output, count, seconds, cpu):
    doses, scores = (len(list(output.glob(f"*/{name}.json"))) for name in ("dose", "calcium"))
    return (
        f"{len(list(output.glob('ct-*')))} of {count} scans, {doses} with dose and {scores} with "
        f"calcium, in {seconds:.0f} s: {3600 * count / seconds:,.0f} scans an hour, "
        f"{cpu / count:.1f} CPU-seconds each."
    )


def main(scratch, count, redo, old):
    redo = redo or max(count // 5, 4)
    export, output = scratch / "export", scratch / "out"
    export.mkdir()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(partial(make_scan, export), range(count)))

    if old:
        if not (old / "src" / "wholeheart").is_dir():
            raise SystemExit(f"{old} is no checkout of wholeheart")
        old_seconds, cpu, _ = run(export, scratch / "old", checkout=old)
        print(f"{old.name}: {describe(scratch / 'old', count, old_seconds, cpu)}")
        shutil.rmtree(scratch / "old")
    seconds, cpu, samples = run(export, output)
    table = (output / "cohort.csv").read_bytes()
    cases = sorted(output.glob("ct-*"))
    print(describe(output, count, seconds, cpu))
    if old:
        print(f"That is {old_seconds / seconds:.2f} times the scans an hour of {old.name}.")
    print_memory(samples, count)
    print(f"\nA rerun with nothing to do: {run(export, output)[0]:.1f} s.")

    for folder in cases[:redo]:
        shutil.rmtree(folder)
    (output / "cohort.csv").unlink()
    run(export, output, kill_at=count - redo // 2)
    left = count - len(list(output.glob("ct-*")))
    if (output / "cohort.csv").exists():
        raise SystemExit("The batch ended before it was killed")
    run(export, output)
    is_same = (output / "cohort.csv").read_bytes() == table
    print(
        f"Killed with {left} of {redo} scans to do again, and rerun: "
        f"{'the same table, byte for byte' if is_same else 'ANOTHER TABLE'}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=32)
    parser.add_argument("redo", type=int, nargs="?")
    parser.add_argument("--old", type=Path, metavar="CHECKOUT")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), **vars(parser.parse_args()))
