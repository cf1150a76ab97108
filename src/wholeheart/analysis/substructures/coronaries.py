"""The coronary arteries' centre lines.

A mean course is warped to the heart's landmarks. Around it, each place is scored by the chambers
beside it, by what the scan shows and by a model's hint. The artery is the mean of all smooth paths
through those.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wholeheart.analysis.substructures.corridor import (
    Corridor,
    chances_of,
    evenly_spaced,
    lengths_along,
    smoothed,
)
from wholeheart.analysis.substructures.landmarks import landmarks_of, warp
from wholeheart.analysis.substructures.signs import SEEN_STREAK, hinted, signs_in
from wholeheart.analysis.substructures.sketch import Sketch
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume
from wholeheart.io.json_files import read_json

ATLAS = Path(__file__).with_name("coronaries.json")  # Written by recipe/coronaries.py.
WIDTH_MM = 4.0
_LEFT_MAIN_ADULT_MM = 12.0
_JOIN_ADULT_MM = 4.0  # So much of a branch gives way to a straight line from its origin.
# Of the fitted log odds. They, and the corridor's drift, were chosen by cross-validation.
_SHAPE_WEIGHT, _SCAN_WEIGHT = 1.1, 1.5
_PLAQUE_ODDS, _OUTSIDE_ODDS = 3.0, 8.0
_WALL_NEARNESS = 0.45


@dataclass(frozen=True, eq=False)
class Artery:
    """Its `line` runs from its origin. `seen` says at which of those points the scan shows it."""

    line: np.ndarray
    seen: np.ndarray

    @property
    def length_mm(self) -> float:
        return float(lengths_along(self.line)[-1])

    def part(self, start: int, stop: int | None = None) -> "Artery":
        return Artery(self.line[start:stop], self.seen[start:stop])

    def first(self, share: float) -> np.ndarray:
        """The line of that share of its length."""
        return self.line[
            : max(np.searchsorted(lengths_along(self.line), share * self.length_mm), 2)
        ]


def trace_coronaries(
    sketch: Sketch, image: Volume | None, hint: Volume | None = None, atlas: dict | None = None
) -> dict[str, Artery]:
    """For a heart with the usual chambers and connections.

    `image` is a CT, and `hint` a model's channel for the arteries, if there are those.
    """
    atlas = atlas or read_json(ATLAS)
    landmarks = np.array(atlas["landmarks"]), landmarks_of(sketch)
    corridors = [
        Corridor.around(warp(np.array(own["course"]), *landmarks), sketch.scale)
        for own in atlas["arteries"].values()
    ]
    found = {}
    for (name, own), corridor, signs in zip(
        atlas["arteries"].items(), corridors, signs_in(corridors, sketch, image), strict=True
    ):
        scores = _SHAPE_WEIGHT * np.tensordot(np.float32(own["shape"]), signs.shape, 1)
        scores += _SCAN_WEIGHT * np.tensordot(np.float32(atlas["scan"]), signs.scan, 1)
        if hint:
            scores += atlas["hint"] * hinted(corridor, hint)
        chances = chances_of(scores + _PLAQUE_ODDS * signs.plaque - _OUTSIDE_ODDS * signs.outside)
        seen = (chances * signs.scan[0]).sum((1, 2)) > SEEN_STREAK
        found[name] = Artery(smoothed(corridor.line(chances), 1.0), seen)

    left, right = (_from_aorta(found[name], sketch) for name in ("A_LAD", "A_Coronary_R"))
    fork = max(
        int(np.searchsorted(lengths_along(left.line), _LEFT_MAIN_ADULT_MM * sketch.scale)), 1
    )
    return {
        "A_Coronary_L": left.part(0, fork + 1),
        "A_LAD": left.part(fork),
        "A_Cflx": _joined(left.line[fork], found["A_Cflx"], sketch.scale),
        "A_Coronary_R": right,
    }


def _from_aorta(artery: Artery, sketch: Sketch) -> Artery:
    """Shortened or lengthened, so that it starts at the aorta's wall."""
    aorta = sketch.nearness[Label.Ao]  # Blurred, since its label may run on into the artery.
    depths = aorta.at(artery.line[: len(artery.line) // 5])
    if (inside := np.flatnonzero(depths > _WALL_NEARNESS)).size:
        return artery.part(inside[-1])
    points = sketch.points(aorta.array >= min(_WALL_NEARNESS, aorta.array.max()))
    origin = points[np.linalg.norm(points - artery.line[0], axis=1).argmin()]
    return _preceded(origin, artery, sketch.scale)


def _joined(origin: np.ndarray, branch: Artery, scale: float) -> Artery:
    nearest = np.linalg.norm(branch.line[: len(branch.line) // 4] - origin, axis=1).argmin()
    branch = branch.part(int(nearest))
    first = np.searchsorted(lengths_along(branch.line), _JOIN_ADULT_MM * scale)
    return _preceded(origin, branch.part(int(first)), scale)


def _preceded(origin: np.ndarray, artery: Artery, scale: float) -> Artery:
    lead = evenly_spaced(np.array([origin, artery.line[0]]), 2 * scale)[:-1]
    return Artery(np.vstack([lead, artery.line]), np.pad(artery.seen, (len(lead), 0), "edge"))
