"""What the matched library graphs, and the chambers, say about each point."""

import numpy as np
from scipy.spatial.distance import cdist

from wholeheart.core.masks import grown, largest_component
from wholeheart.core.structures import VENTRICLES, Label, is_any
from wholeheart.methods.matching.frame import VOXELS_PER_SIZE, HeartFrame
from wholeheart.methods.matching.graph import Graph
from wholeheart.methods.matching.library import VESSELS
from wholeheart.methods.matching.search import Match
from wholeheart.methods.matching.territories import Territories

# How far two points of one vessel differ between hearts.
_PLACE_SIZES = 0.18
_COURSE = 0.5
_LOG_CALIBRE = 0.35
_LEAST_SUPPORT = 1e-3

# A match's say falls by a factor e with each of these.
_DISTANCE_SIZES = 0.05
_MISFIT = 0.17

_BEND_SIZES = 0.8
_STIFFNESS = 3.0

# The cost of each name for a point that opens into a chamber. No artery prefers a ventricle.
_OPENINGS = {
    # Ao, PA, SVC, IVC, PV
    VENTRICLES: (0, 0, 4, 4, 4),
    (Label.LA,): (1.5, 1.5, 1.5, 1.5, 0),
    (Label.RA,): (1.5, 1.5, 0, 0, 1.5),
}


def library_costs(graph: Graph, matches: list[Match]) -> np.ndarray:
    """For each point and vessel, how unlike that vessel's points in the matches the point is."""
    supports = np.array([_support(graph, match) for match in matches])
    misfits = -np.log(supports.max(2) + _LEAST_SUPPORT).mean(1)
    badness = np.array([match.distance for match in matches]) / _DISTANCE_SIZES + misfits / _MISFIT
    say = np.exp(badness.min() - badness)
    return -np.log(np.tensordot(say / say.sum(), supports, 1) + _LEAST_SUPPORT)


def opening_costs(frame: HeartFrame, graph: Graph, territories: Territories) -> np.ndarray:
    """For each point and vessel, how odd the point's openings into chambers would be."""
    # A caval vein that was joined to the pulmonary artery may have an atrium's label.
    chambers = frame.chambers * largest_component(grown(frame.chambers > 0))
    costs = np.zeros((len(graph.radii), len(VESSELS)))
    for labels, prices in _OPENINGS.items():
        # Merely lying against a chamber gives an opening of up to two voxels.
        opening = territories.openings(frame, is_any(chambers, labels)) - 2
        costs += np.outer(np.clip(opening / (graph.radii * VOXELS_PER_SIZE), 0, 1) ** 2, prices)
    return costs


def _support(graph: Graph, match: Match) -> np.ndarray:
    """From 0 to 1 for each point and vessel, by the place, course and calibre of its like."""
    known, alignment = match.entry.graph, match.alignment
    courses = alignment.turn @ known.courses @ alignment.turn.T
    unlike = (cdist(graph.courses.reshape(-1, 9), courses.reshape(-1, 9)) / _COURSE) ** 2
    unlike += (np.log(graph.radii[:, None] / (known.radii * alignment.stretch)) / _LOG_CALIBRE) ** 2

    def likeness(points: np.ndarray) -> np.ndarray:
        return np.exp(-(unlike + (cdist(graph.points, points) / _PLACE_SIZES) ** 2) / 2)

    points = alignment(known.points)
    for _ in range(2):
        points = _bend(points, graph.points, likeness(points))
    alike = likeness(points)
    return np.transpose([alike[:, match.entry.labels == v].max(1, initial=0) for v in VESSELS])


def _bend(points: np.ndarray, targets: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """Move `points` smoothly towards the targets that are like them."""
    pull = likeness / (likeness.sum(1, keepdims=True) + 0.05)  # A stranger pulls on nothing.
    strength = pull.sum(0)
    moves = pull.T @ targets - strength[:, None] * points
    near = np.exp(-((cdist(points, points) / _BEND_SIZES) ** 2) / 2)
    return points + near @ moves / (near @ strength + _STIFFNESS)[:, None]
