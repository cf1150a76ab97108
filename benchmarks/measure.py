"""Diameters and defects: `python benchmarks/measure.py phantoms|repeat|scans [NAME...]`.

`scans` takes folders written by `segment`.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

import wholeheart
from wholeheart.analysis.anatomy.reading import read_anatomy
from wholeheart.analysis.measurements.diameters import DIAMETERS
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart
from wholeheart.analysis.measurements.sheet import take_measurements
from wholeheart.core.body_size import BodySize
from wholeheart.core.volume import Grid, Volume, bounding_box
from wholeheart.io.label_maps import read_label_map

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import measure_phantoms as known

# Size, voxel in mm, and how many voxels a slice is thick.
PHANTOMS = ((0.35, 0.4, 1), (0.35, 0.6, 1), (0.6, 0.5, 2), (1.0, 1.0, 1), (1.0, 1.2, 2))


def measured(labels, image=None):
    return take_measurements(MeasuredHeart(labels, image, read_anatomy(labels, image)), BodySize())


def phantoms(seeds):
    print("| size | voxel, mm | edges | within limits | worst diameter | worst defect, mm |")
    print("|---|---|---|---|---|---|")
    for size, voxel, slices in PHANTOMS:
        errors = {"labels": ([], []), "image": ([], [])}
        for seed in map(int, seeds or range(3)):
            seed += round(100 * voxel)
            labels = known.known_heart(size, voxel, seed, ("vsd", "asd"), slices)
            cases = {"labels": (labels,), "image": (known.too_wide(labels), known.scan_of(labels))}
            for edges, case in cases.items():
                sheet, (diameters, defects) = measured(*case), errors[edges]
                for name, true in known.DIAMETERS.items():
                    error = (sheet[name]["diameter_mm"] or np.inf) - size * true
                    limit = max(0.05 * size * true, voxel / 2)
                    diameters.append((abs(error) <= limit, error / (size * true), name))
                for own in sheet.defects:
                    true = size * {"vsd": known.VSD, "asd": known.ASD}[own["kind"]]
                    sizes = (own[key] or np.inf for key in ("diameter_mm", "min_mm", "max_mm"))
                    defects.append(max(abs(found - true) for found in sizes))
        for edges, (diameters, defects) in errors.items():
            _, worst, name = max(diameters, key=lambda row: abs(row[1]))
            print(
                f"| {size} | {voxel} x {voxel * slices} | {edges} | "
                f"{sum(row[0] for row in diameters)} of {len(diameters)} | {worst:+.1%} {name} | "
                f"{max(defects, default=np.nan):.2f} of {len(defects)} |",
                flush=True,
            )


def turned_and_halved(labels, seed):
    """Turned at random on voxels 1.2 times as long as the old, then all halved in size."""
    labels = labels.crop(bounding_box(labels.array, margin=2))
    turn = np.eye(4)
    turn[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    moved = Grid(labels.grid.shape, turn @ labels.grid.affine)
    points = moved.to_patient(np.argwhere(labels.array[::4, ::4, ::4]) * 4)
    grid = Grid.covering(np.vstack([points - 8, points + 8]), 1.2 * moved.spacing.mean())
    matrix = np.linalg.solve(moved.affine, grid.affine)
    array = ndimage.affine_transform(labels.array, matrix, output_shape=grid.shape, order=0)
    return Volume(array, Grid(grid.shape, np.diag([0.5, 0.5, 0.5, 1]) @ grid.affine))


def repeat(names):
    folder = Path(os.environ["WHOLEHEART_DATA"]) / "hearts" / "labels"
    paths = [path for name in names or ["*"] for path in sorted(folder.glob(f"{name}.nii.gz"))]
    pairs, seconds = {name: [] for name in DIAMETERS}, []
    for path in paths:
        start = time.process_time()
        first = wholeheart.measure(path, labels="hvsmr")
        seconds.append(time.process_time() - start)
        second = measured(turned_and_halved(read_label_map(path, "hvsmr"), int(path.name[3:5])))
        for name, own in pairs.items():
            own.append([sheet[name]["diameter_mm"] or np.nan for sheet in (first, second)])
    print("| diameter | measured both times | within 8% | measured once |\n|---|---|---|---|")
    for name, own in {**pairs, "all": np.vstack(list(pairs.values()))}.items():
        first, second = np.transpose(own)
        both, once = np.isfinite(first + second), np.isnan(first) != np.isnan(second)
        close = abs(2 * second / first - 1) <= 0.08
        print(
            f"| {name} | {both.sum()} | {close.sum()} ({close[both].mean():.0%}) | {once.sum()} |"
        )
    print(f"\nCPU seconds a heart: median {np.median(seconds):.2f}, most {max(seconds):.2f}")


def scans(folders):
    sheets = {Path(folder).name: wholeheart.measure(folder) for folder in folders}
    print("| diameter | scans | least | median | most |\n|---|---|---|---|---|")
    for name in DIAMETERS:
        found = [own[name]["diameter_mm"] for own in sheets.values() if own[name]["diameter_mm"]]
        print(
            f"| {name} | {len(found)} |", *(f"{mm:.1f} |" for mm in np.quantile(found, [0, 0.5, 1]))
        )
    for name, sheet in sheets.items():
        for own in sheet.defects:
            print(name, own)


if __name__ == "__main__":
    job, *names = sys.argv[1:] or ["phantoms"]
    {"phantoms": phantoms, "repeat": repeat, "scans": scans}[job](names)
