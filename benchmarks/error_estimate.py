"""Fit and test the expected Dice of the shipped `fused` model, on real CT that is changed.

WHOLEHEART_DATA=... python benchmarks/error_estimate.py [--fit]

True Dice is against the model's own labels of the unchanged scan. `--fit` first rewrites the
model's error-costs.json from the chests in `FITTED`; do that whenever its weights change.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from planning import cases
from scipy.optimize import nnls
from weights import HELD_OUT, VOXEL_MM, Changes, changed

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.core.notes import doubts_on
from wholeheart.core.structures import HEART, LABELLED
from wholeheart.io.json_files import read_json
from wholeheart.io.output import write_json
from wholeheart.io.scan import Scan
from wholeheart.methods import fused
from wholeheart.methods.expected_dice import expected_dice, signs_of
from wholeheart.methods.inference.model import ERROR_COSTS, shipped_model
from wholeheart.results.quality import is_likely_wrong

# The networks have learnt from these but for nlst-101287, though not from these changes.
FITTED = (
    "4d-lung-113 acrin-nsclc-042 cptac-c3n-00247 lidc-idri-0002 nlst-101287 qin-lsc-0003 "
    "qin-lsc-0009 qin-lsc-0014 qin-lsc-0055 qin-lsc-0064 qin-lung-01-0007 radiogenomics-r01-001"
)
RANGES = {
    "mitral_ring": (30, 250),
    "effusion": (6, 30),
    "dissection": (0, 0.6),
    "round_field": (160, 260),
    "half_heart": (0.3, 0.8),
    "filled_lung": (-150, 20),
    "no_contrast": (0, 0),
    "noisy": (40, 220),
    "rolled": (15, 90),
}
MILD = ("round_field", "half_heart", "filled_lung", "rolled")  # Each scan gets one of them.
TWICE = ("effusion", "dissection")
POOR = 0.8
_GOLDEN = (5**0.5 - 1) / 2


@dataclass
class Trial:
    scan: str
    kind: str
    signs: dict
    has_contrast: bool
    dice: dict
    notes: list


def changes_for(number, has_contrast):
    """Strengths that spread evenly over each range, from scan to scan."""
    for index, (kind, (low, high)) in enumerate(RANGES.items()):
        needs_contrast = kind in ("dissection", "no_contrast")
        if (has_contrast or not needs_contrast) and kind not in {*MILD} - {MILD[number % 4]}:
            for shift in (0, 0.5) if kind in TWICE else (0,):
                share = ((number + 3 * index) * _GOLDEN + shift) % 1
                yield kind, round(low + share * (high - low), 2)


def true_dice(result, changes, seen):
    """Of each structure of which a quarter is in view."""
    pairs = {HEART.name: (result.heart.array > 0, changes.heart)}
    pairs |= {o.name: (result.labels.array == o.label, changes.labels == o.label) for o in LABELLED}
    return {
        name: dice(found & seen, truth & seen)
        for name, (found, truth) in pairs.items()
        if np.count_nonzero(truth & seen) > 0.25 * np.count_nonzero(truth)
    }


def trials_of(number, name, scan, model):
    """On the scan's own slices, with pixels of `VOXEL_MM`. A refusal is no trial."""
    volume = scan.volume.aligned()
    volume = volume.resample(volume.grid.coarsened(VOXEL_MM), -1024)
    volume = volume.with_array(np.rint(volume.array).astype(np.int16))

    def label(own):
        with mock.patch.object(fused, "signs_of", wraps=signs_of) as spy:
            result = wholeheart.segment(Scan(own, scan.path), model=model)
        return result, signs_of(*spy.call_args.args)

    whole, signs = label(volume)
    yield Trial(name, "unchanged", signs, whole.has_contrast, dict.fromkeys(signs, 1), whole.notes)
    changes = Changes(volume, whole)
    for kind, strength in changes_for(number, whole.has_contrast):
        other, seen = changed(volume, changes, kind, strength)
        try:
            result, signs = label(other)
        except wholeheart.WholeheartError:
            continue
        scores = true_dice(result, changes, seen)
        yield Trial(name, kind, signs, result.has_contrast, scores, result.notes)


def fit(trials):
    """Least squares with no cost under 0. A lack of contrast is allowed for apart."""
    trials = [own for own in trials if own.kind != "no_contrast"]
    rows = [(t.signs[n], 1 - d) for t in trials for n, d in t.dice.items() if n in t.signs]
    names = sorted({name for signs, _ in rows for name in signs})
    table = [[signs.get(name, 0) for name in names] for signs, _ in rows]
    return dict(zip(names, nnls(table, [lost for _, lost in rows])[0].round(3), strict=True))


def outcomes(trials, costs):
    """For each structure: true and expected Dice, and if the estimate or another check doubts."""
    for trial in trials:
        has_contrast = trial.has_contrast
        expected = expected_dice(trial.signs, costs, has_contrast=has_contrast)
        others = [own for own in trial.notes if own.code != "low_expected_dice"]
        for name, true in trial.dice.items():
            own = expected.get(name, 0)
            is_low = is_likely_wrong(name, own, has_contrast=has_contrast)
            yield true, own, is_low, bool(doubts_on(others, name))


def report(trials, costs):
    print("| change | under 0.8 | doubted | by other checks | 0.9 or more | of those, low | bias |")
    print("|---" * 7 + "|")
    for kind in ("unchanged", *RANGES):
        if rows := list(outcomes([own for own in trials if own.kind == kind], costs)):
            true, expected, is_low, other = map(np.array, zip(*rows, strict=True))
            poor, good = true < POOR, true >= 0.9
            counts = poor, poor & (is_low | other), poor & other, good, good & is_low
            cells = " | ".join(str(own.sum()) for own in counts)
            print(f"| {kind} | {cells} | {np.mean(expected - true):+.2f} |")


if __name__ == "__main__":
    chests, path = Path(os.environ["WHOLEHEART_DATA"], "chest"), shipped_model("fused")
    scans = {name: scan for name, scan, _ in cases()}
    scans |= {n: wholeheart.read_scan(chests / f"{n}.nii.gz") for n in (*FITTED.split(), *HELD_OUT)}
    model = wholeheart.Model.load(path)
    trials = [t for i, n in enumerate(sorted(scans)) for t in trials_of(i, n, scans[n], model)]
    fitted = [own for own in trials if own.scan in FITTED.split()]
    if "--fit" in sys.argv:
        write_json(fit(fitted), path / ERROR_COSTS)
    held_out = [own for own in trials if own.scan not in FITTED.split()]
    for title, some in (("Fitted", fitted), ("Held out", held_out)):
        print(f"\n{title}: {len(some)} scans\n")
        report(some, read_json(path / ERROR_COSTS))
