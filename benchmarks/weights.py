"""What new weights must beat: a model on real CT that it did not learn from, whole and changed.

WHOLEHEART_DATA=... python benchmarks/weights.py [MODEL]

A changed scan's labels are compared with the same model's on the unchanged scan. The changes are
made here and not by the training's synthesis, but for `no_contrast`.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from planning import cases, overlap
from scipy import ndimage

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.core.notes import doubts_on
from wholeheart.core.structures import BLOOD, CHAMBERS, LABELLED, Label
from wholeheart.core.volume import Grid, bounding_box
from wholeheart.io.scan import Scan
from wholeheart.synthesis.chests import chest_tissue, without_contrast

VOXEL_MM = 1.5
HELD_OUT = ("lidc-idri-0003", "qin-lsc-0088")  # The recipe's, with contrast.


class Changes:
    """Each gives changed Hounsfield units, and which voxels are still in view."""

    def __init__(self, volume, result):
        self.hu, self.spacing = volume.array, volume.grid.spacing
        self.labels, self.heart = result.labels.array, result.heart.array > 0
        self.with_veins = result.maps.with_veins.array
        self.centre = np.argwhere(self.heart).mean(0)

    def offsets(self, voxel):
        axes = np.indices(self.hu.shape, sparse=True)
        return [(axis - at) * mm for axis, at, mm in zip(axes, voxel, self.spacing, strict=True)]

    def no_contrast(self, _):
        return without_contrast(self.hu, chest_tissue(self.hu, self.with_veins, self.heart)), True

    def levelled(self, _):
        """Each pool loses its excess over the muscle, and keeps its noise and streaks."""
        labels, excess = self.with_veins, np.zeros(256, np.float32)
        muscle = np.median(self.hu[labels == Label.Myo])
        for label in set(np.unique(labels)) & {*BLOOD}:
            excess[label] = max(np.median(self.hu[labels == label]) - muscle, 0)
        return self.hu - ndimage.gaussian_filter(excess[labels], 0.7), True

    def clipped(self, top):
        return self.hu.clip(-160, top), True

    def noisy(self, sd):
        return self.hu + sd * np.random.default_rng(0).standard_normal(self.hu.shape, "f4"), True

    def round_field(self, across):
        _, y, x = self.offsets(self.centre)
        seen = np.broadcast_to(np.hypot(y - 75, x + 20) < across / 2, self.hu.shape)
        return np.where(seen, self.hu, -1024), seen

    def half_heart(self, share):
        slices, seen = np.flatnonzero(self.heart.any((1, 2))), np.zeros(self.hu.shape, bool)
        seen[: slices[int(share * len(slices))]] = True
        return np.where(seen, self.hu, -1024), seen

    def mitral_ring(self, streak_hu):
        valve = ndimage.binary_dilation(self.labels == Label.LA) & (self.labels == Label.LV)
        z, y, x = self.offsets(np.argwhere(valve).mean(0))
        along, across = (x - y) / 2**0.5, np.hypot(z, (x + y) / 2**0.5)
        rays = sum(np.cos(2 * n * np.arctan2(y, x) + n) for n in (3, 7, 10, 14))
        hu = self.hu + (abs(z) < 15) * streak_hu * rays / (1 + np.hypot(y, x) / 15)
        return np.where(np.hypot(along, across - 12) < 3, 3071, hu), True

    def effusion(self, depth):
        box, fluid = bounding_box(self.heart, margin=24), np.zeros(self.hu.shape, bool)
        fluid[box] = ndimage.distance_transform_edt(~self.heart[box], self.spacing) < depth
        return np.where(fluid & (self.labels == 0) & (self.hu < 0), 15, self.hu), True

    def filled_lung(self, left_of):
        body = np.stack([ndimage.binary_fill_holes(plane) for plane in self.hu > -400])
        filled = body & (self.hu < -150) & (self.offsets(self.centre)[2] > left_of)
        return np.where(filled, 25, self.hu), True

    def dissection(self, false_share):
        aorta = self.labels == Label.Ao
        true_lumen = aorta & np.roll(aorta, (-5, -5), (1, 2))
        false_lumen = aorta & ~ndimage.binary_dilation(true_lumen)
        hu = np.where(aorta & ~true_lumen, 50 + (self.hu - 50) * false_share * false_lumen, self.hu)
        return hu, True


STRENGTHS = {
    "no_contrast": [None],
    "levelled": [None],
    "noisy": [100],
    "round_field": [180, 240],
    "half_heart": [0.6],
    "mitral_ring": [60, 150],
    "effusion": [12, 20],
    "filled_lung": [-20, -999],
    "dissection": [0.1, 0.6],
    "rolled": [50],
}


def changed(volume, changes, kind, strength):
    if kind == "rolled":
        cosine, sine = np.cos(np.radians(strength)), np.sin(np.radians(strength))
        turn = np.eye(4)
        turn[:2, :2] = [[cosine, -sine], [sine, cosine]]
        return type(volume)(volume.array, Grid(volume.grid.shape, turn @ volume.grid.affine)), True
    hu, seen = getattr(changes, kind)(strength)
    return volume.with_array(hu.clip(-1024, 3071).astype(np.int16)), seen


def trials(scan, model):
    """For each change: its name, and each structure in view with its Dice and any doubt of it."""
    volume = scan.volume.resample(Grid.covering(scan.volume.grid.corners, VOXEL_MM), -1024)
    volume = volume.with_array(volume.array.astype(np.int16))
    whole = wholeheart.segment(Scan(volume, scan.path), model=model)
    yield "unchanged", {own.name: (1, doubts_on(whole.notes, own.name)) for own in LABELLED}
    changes = Changes(volume, whole)
    for kind, strength in ((kind, one) for kind, some in STRENGTHS.items() for one in some):
        other, seen = changed(volume, changes, kind, strength)
        try:
            result = wholeheart.segment(Scan(other, scan.path), model=model)
        except wholeheart.WholeheartError:
            result = None
        scores = {}
        for own in LABELLED:
            truth = (changes.labels == own.label) & seen
            if result and truth.sum() > 0.25 * (changes.labels == own.label).sum():
                found = (result.labels.array == own.label) & seen
                scores[own.name] = dice(found, truth), doubts_on(result.notes, own.name)
        yield f"{kind} {strength or ''}".strip(), scores


if __name__ == "__main__":
    model, data = wholeheart.Model.load(*sys.argv[1:]), Path(os.environ["WHOLEHEART_DATA"])
    planning = list(cases())
    hearts = [overlap(wholeheart.segment(s, model=model).heart, c) for _, s, c in planning]
    below = [heart["Dice, below the roots"] for heart in hearts]
    print(f"Whole heart below the roots: median {np.median(below):.3f}, lowest {min(below):.3f}\n")

    scans = [scan for name, scan, _ in planning if name != "breast"]
    scans += [wholeheart.read_scan(data / "chest" / f"{name}.nii.gz") for name in HELD_OUT]
    rows = defaultdict(list)
    for scan in scans:
        for change, scores in trials(scan, model):
            rows[change].append(scores)
    clean = rows.pop("unchanged")

    names = [label.name for label in (*CHAMBERS, Label.Myo, Label.Ao)]
    print(f"| median Dice | {' | '.join(names)} | lowest chamber | refused |\n|{'---|' * 9}")
    for change, found in rows.items():
        each = [[scores[name][0] for scores in found if name in scores] for name in names]
        cells = [f"{np.median(own):.2f}" if own else "-" for own in each]
        chambers = [value for own in each[:4] for value in own]
        lowest = f"{min(chambers):.2f}" if chambers else "-"
        print(f"| {change} | {' | '.join(cells)} | {lowest} | {found.count({})} |")
    every = [own for found in rows.values() for scores in found for own in scores.values()]
    poor = [bool(doubts) for value, doubts in every if value < 0.8]
    doubted = sum(any(doubts for _, doubts in scores.values()) for scores in clean)
    print(f"\nOf {len(poor)} structures under Dice 0.8, {sum(poor)} got a doubt.")
    print(f"Of {len(clean)} unchanged scans, {doubted} got one.")
