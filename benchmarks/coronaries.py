"""How far points on the coronary arteries lie from the right artery's mask.

The points, in coronary_points.csv, are model-labelled: plaque or visible vessel, read off pictures
of axial slices. The tracing learnt from those on `chest`, and never saw those on `planning`.

WHOLEHEART_DATA=... python benchmarks/coronaries.py [planning|chest] [MODEL]
"""

import csv
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import wholeheart
from wholeheart.core.structures import CORONARIES


def distance(mask, point):
    """To the centre of the mask's nearest voxel."""
    return np.linalg.norm(mask.grid.to_patient(np.argwhere(mask.array)) - point, axis=1).min()


if __name__ == "__main__":
    folder = Path(os.environ["WHOLEHEART_DATA"], *sys.argv[1:2] or ["planning"])
    points = defaultdict(list)
    for row in csv.DictReader(Path(__file__).with_name("coronary_points.csv").open()):
        if row["folder"] == folder.name:
            points[row["scan"]].append((row["artery"], [float(row[axis]) for axis in "xyz"]))
    model, found = wholeheart.Model.load(*sys.argv[2:]), {own.name: [] for own in CORONARIES}
    for name, marked in points.items():
        path = next((folder / name).glob("[dc]*"), folder / f"{name}.nii.gz")
        result = wholeheart.segment(path, model=model, structures="coronaries")
        for artery, point in marked:
            apart = distance(result.extras[artery].mask, point)
            for key in (artery, name):
                found.setdefault(key, []).append(apart)
    found["all"] = [apart for name in points for apart in found[name]]
    print("| | points | median, mm | 90th percentile, mm | within 8 mm |\n|---|---|---|---|---|")
    for key, own in found.items():
        median, far = np.percentile(own, [50, 90])
        print(f"| {key} | {len(own)} | {median:.1f} | {far:.1f} | {np.mean(np.less(own, 8)):.0%} |")
