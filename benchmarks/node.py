"""The DICOM node: images a second against storescp, time to contours, and half-sent series.

Usage: python benchmarks/node.py [receiving] [latency] [halves]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

import pydicom

import wholeheart
from wholeheart.io.image_files import read_image_file
from wholeheart.node.contouring import Contourer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from node_rig import HERE, Programs, dcmtk, free_port, wait_for

PLANNING = Path(os.environ["WHOLEHEART_DATA"], "planning")
CASES = ("lung1-002", "breast")
FRESH_UIDS = ("--invent-series", "10000")  # So that no image is a copy of an earlier one.


def unpack(name, scratch):
    """The CT's files, from the feet up."""
    with zipfile.ZipFile(PLANNING / name / "dicom.zip") as archive:
        archive.extractall(scratch / name)
    files = filter(Path.is_file, (scratch / name).rglob("*"))
    headers = [pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in files]
    slices = [header for header in headers if header.Modality == "CT"]
    return [Path(h.filename) for h in sorted(slices, key=lambda h: h.ImagePositionPatient[2])]


def push(port, files, *options, nagle=True):
    command = [
        dcmtk("storescu"),
        "-aet",
        "CT",
        "-aec",
        "WHOLEHEART",
        "-R",
        "-ll",
        "error",
        *options,
    ]
    environment = os.environ | {"TCP_NODELAY": str(int(not nagle))}
    start = time.perf_counter()
    subprocess.run([*command, HERE, str(port), *files], env=environment, check=True)
    return time.perf_counter() - start


def receiving(scans, scratch):
    files = scans["lung1-002"]
    print("| Receiver | storescu as installed | storescu with `TCP_NODELAY=1` |\n|---|---|---|")

    def row(name, port):
        runs = [[push(port, files, *FRESH_UIDS, nagle=n) for _ in range(3)] for n in (True, False)]
        rates = (f"{len(files) / statistics.median(seconds):.0f}" for seconds in runs)
        print(f"| {name} | {' | '.join(rates)} |")

    with Programs(Path(tempfile.mkdtemp(dir=scratch))) as programs:
        node = programs.node(f"TPS@{HERE}:{free_port()}", "--quiet-seconds", 3600)
        row("`wholeheart serve`", node.port)
    for name, no_delay in (("storescp as installed", "0"), ("storescp with `TCP_NODELAY=1`", "1")):
        os.environ["TCP_NODELAY"] = no_delay
        with Programs(Path(tempfile.mkdtemp(dir=scratch))) as programs:
            programs.storescp(port := free_port())
            row(name, port)
    del os.environ["TCP_NODELAY"]


def latency(scans, scratch):
    print("| Scan | Slices | Seconds from the last image to both files stored |\n|---|---|---|")
    with Programs(Path(tempfile.mkdtemp(dir=scratch))) as programs:
        programs.storescp(port := free_port())
        node = programs.node(f"TPS@{HERE}:{port}", "--quiet-seconds", 0)
        for name, files in scans.items():
            seconds = []
            for _ in range(3):
                before = node.log().count("sent seg.dcm")
                push(node.port, files, "--propose-j2k-lossy", *FRESH_UIDS)
                start = time.perf_counter()
                wait_for(lambda: node.log().count("sent seg.dcm") > before)  # noqa: B023
                seconds.append(time.perf_counter() - start)
            print(f"| {name} | {len(files)} | {statistics.median(seconds):.1f} |")


def halves(scans, scratch):
    """Series that stop inside the clinic's heart contour, with no other sign of it."""
    segment = partial(wholeheart.segment, model=wholeheart.Model.load())
    contourer = Contourer(segment, None, scratch)
    print("| Scan | Uncut | Parts | Held | No heart | Sent as whole |\n|---|---|---|---|---|---|")
    for name, files in scans.items():
        heart = read_image_file(PLANNING / name / "heart.nii.gz").aligned().array.any((1, 2))
        low, high = heart.nonzero()[0][[0, -1]]
        cuts = [round(low + share * (high - low)) for share in (0.1, 0.3, 0.5, 0.7, 0.9)]
        parts = [files, *(files[:cut] for cut in cuts), *(files[cut:] for cut in cuts)]
        whole, *stages = (judge(part, contourer, scratch) for part in parts)
        counts = (str(Counter(stages)[stage]) for stage in ("held", "set aside", "sending"))
        print(f"| {name} | {whole} | {len(stages)} | {' | '.join(counts)} |")


def judge(files, contourer, scratch):
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        mock.patch("wholeheart.node.completeness.numbering_doubt", return_value=None),
    ):
        for file in files:
            Path(folder, file.name).symlink_to(file)
        return contourer.judge(Path(folder), interrupted=False, replacing=False).stage


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        scans = {name: unpack(name, Path(temporary)) for name in CASES}
        for measure in (receiving, latency, halves):
            if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
                measure(scans, Path(temporary))
                print()
