"""Fit the coronary arteries' mean course, and the weights of the signs that find them.

It learns from the points of benchmarks/coronary_points.csv that lie on data/chest, and weighs the
model's hint on the held-out chests' tubes. With --hint-only it keeps all but that weight.

python recipe/coronaries.py DATA [--model MODEL] [--hint-only]
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import log_softmax, softmax

import wholeheart
from wholeheart.analysis.substructures.coronaries import ATLAS, trace_coronaries
from wholeheart.analysis.substructures.corridor import Corridor, evenly_spaced
from wholeheart.analysis.substructures.drawing import Drawing
from wholeheart.analysis.substructures.landmarks import landmarks_of, warp
from wholeheart.analysis.substructures.signs import signs_in
from wholeheart.core.structures import CORONARY_TREE
from wholeheart.io.json_files import read_json
from wholeheart.io.segment_files import read_segments
from wholeheart.methods.inference.model import shipped_model

HELD_OUT = Path(__file__).with_name("chests") / "held-out"
POINTS = Path(__file__).parents[1] / "benchmarks" / "coronary_points.csv"
# A first guess along the mean heart's grooves, in millimetres. The left main begins the LAD.
# fmt: off
GUESS = {
    "A_LAD": [
        (-7, 14, 35), (1, 15, 37), (9, 13, 36), (18, 8, 32), (26, -2, 29), (31, -12, 25),
        (32, -22, 16), (32, -32, 6), (33, -39, -5), (36, -43, -17), (42, -42, -29), (48, -37, -38),
    ],
    "A_Cflx": [
        (5, 15, 36), (10, 23, 30), (17, 30, 24), (20, 38, 17), (19, 44, 7), (14, 45, -4),
        (6, 42, -14), (-2, 35, -22),
    ],
    "A_Coronary_R": [
        (-12, -8, 25), (-19, -16, 23), (-27, -21, 17), (-33, -23, 7), (-37, -23, -5),
        (-38, -22, -18), (-35, -17, -29), (-28, -6, -33), (-19, 5, -32), (-11, 13, -29),
    ],
}
# fmt: on
CENTRE = (8, -2, 0)  # Of the four valves and the apex, beside that guess.
PULL_MM = 8  # How far along the course a point moves it.
SHARED_PENALTY, OWN_PENALTY = 0.1, 0.5
HINT_WEIGHTS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0)
# Three chests tell little, and their tubes began as traced lines. So the hint keeps the weight of
# independent evidence, 1, unless another is better by this much.
CLEAR_GAIN_MM = 0.15


def course_of(artery):
    return "A_LAD" if artery == "A_Coronary_L" else artery


def read_points():
    """Where an artery can be seen, by scan and course."""
    points = defaultdict(list)
    for row in csv.DictReader(POINTS.read_text().splitlines()):
        if row["folder"] == "chest":
            points[row["scan"], course_of(row["artery"])].append([float(row[a]) for a in "xyz"])
    return {key: np.array(own) for key, own in points.items()}


def read_tubes(folder):
    """Points from all along each artery, by scan and course."""
    points = defaultdict(list)
    for path in sorted(folder.glob("*.seg.nrrd")):
        for own, mask in read_segments(path)[0].items():
            if own.group == "coronaries":
                key = path.name.removesuffix(".seg.nrrd"), course_of(own.name)
                points[key].append(mask.grid.to_patient(np.argwhere(mask.array)))
    return {key: np.vstack(own) for key, own in points.items()}


def mean_shape(shapes):
    shapes = [shape - shape.mean(0) for shape in shapes]
    mean = np.mean(shapes, 0)
    for _ in range(2):
        turned = [shape @ orthogonal_procrustes(shape, mean)[0] for shape in shapes]
        mean = np.mean([own / np.linalg.norm(own) for own in turned], 0) * np.linalg.norm(mean)
    return mean - mean[:5].mean(0) + CENTRE


def pulled(course, points):
    line = evenly_spaced(course, 1)
    feet = line[np.linalg.norm(points[:, None] - line, axis=-1).argmin(1)]
    weights = np.exp(-((course[:, None] - feet) ** 2).sum(-1) / (2 * PULL_MM**2))
    return course + weights @ (points - feet) / (weights.sum(1, keepdims=True) + 2)


def fit_weights(signs, targets, arteries, shape_count):
    """Make each point likely among its cross-section's places. Arteries share the scan's signs."""
    count = signs.shape[1]
    penalty = np.r_[[SHARED_PENALTY] * count, [OWN_PENALTY] * len(GUESS) * shape_count]

    def by_artery(weights):
        own = weights[count:].reshape(len(GUESS), shape_count)
        return weights[:count] + np.pad(own, ((0, 0), (0, count - shape_count)))

    def loss(weights):
        logs = log_softmax((by_artery(weights)[arteries, None].astype("f4") @ signs)[:, 0], 1)
        slopes = (signs @ (np.exp(logs) - targets)[..., None])[..., 0]
        own = [slopes[arteries == artery, :shape_count].sum(0) for artery in range(len(GUESS))]
        value = penalty @ weights**2 - (targets * logs).sum(dtype=float)
        return value, np.concatenate([slopes.sum(0), *own]) + 2 * penalty * weights

    start = np.zeros(len(penalty))
    return by_artery(minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x)


def fit(hearts, points):
    """`hearts` has each scan's sketch, image and hint."""
    landmarks = {name: landmarks_of(sketch) for name, (sketch, *_) in hearts.items()}
    mean = mean_shape(list(landmarks.values()))
    courses = {}
    for artery, guess in GUESS.items():
        own = [warp(p, landmarks[name], mean) for (name, a), p in points.items() if a == artery]
        courses[artery] = pulled(np.array(guess, float), np.vstack(own))
    rows = []
    for (name, artery), own in points.items():
        course = warp(courses[artery], mean, landmarks[name])
        corridor = Corridor.around(course, hearts[name][0].scale)
        shape, scan, *_ = next(signs_in([corridor], *hearts[name][:2]))
        signs = np.concatenate([shape, scan])
        for point in own:
            apart = np.linalg.norm(corridor.points - point, axis=-1).reshape(signs.shape[1], -1)
            station = apart.min(1).argmin()
            if apart[station].min() < 3:
                target = softmax(-(apart[station] ** 2) / 2).astype("f4")
                rows.append(
                    (signs[:, station].reshape(len(signs), -1), target, list(GUESS).index(artery))
                )
    weights = fit_weights(*map(np.array, zip(*rows, strict=True)), len(shape)).round(2)
    return {
        "landmarks": mean.round(1).tolist(),
        "scan": weights[0, len(shape) :].tolist(),
        "arteries": {
            name: {"course": course.round(1).tolist(), "shape": own[: len(shape)].tolist()}
            for (name, course), own in zip(courses.items(), weights, strict=True)
        },
    }


def hint_weight(atlas, hearts, tubes):
    """That which traces `tubes` best. A network that had learnt them would count for too much."""

    def error_mm(weight):
        lines = defaultdict(list)
        for name, heart in hearts.items():
            for artery, own in trace_coronaries(*heart, atlas | {"hint": weight}).items():
                lines[name, course_of(artery)].extend(own.line)
        error = np.mean([KDTree(lines[key]).query(own)[0].mean() for key, own in tubes.items()])
        print(f"With a hint of weight {weight}, the tubes lie {error:.2f} mm from the lines.")
        return error + (0 if weight == 1 else CLEAR_GAIN_MM)

    return min(HINT_WEIGHTS, key=error_mm)


def hearts_of(marked, data, model):
    hearts = {}
    for name in dict.fromkeys(name for name, _ in marked):
        scan = data / "chest" / f"{name}.nii.gz"
        result = wholeheart.segment(scan, model=model, structures="Heart")
        image = result.image.with_array(result.image.array.copy())  # Frees the rest of the scan.
        hearts[name] = Drawing(result).sketch, image, result.hints.get(CORONARY_TREE)
    return hearts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=shipped_model("fused"))
    parser.add_argument("--hint-only", action="store_true")
    given = parser.parse_args()
    model, atlas = wholeheart.Model.load(given.model), read_json(ATLAS)
    if not given.hint_only:
        points = read_points()
        atlas |= fit(hearts_of(points, given.data, model), points)
    if CORONARY_TREE in model.description.hints:
        tubes = read_tubes(HELD_OUT)
        atlas["hint"] = hint_weight(atlas, hearts_of(tubes, given.data, model), tubes)
    ATLAS.write_text(json.dumps(atlas) + "\n")
