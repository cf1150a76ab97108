"""Finding the library graphs that are most like a heart's candidate graphs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from wholeheart.core.structures import ARTERIES, is_any
from wholeheart.methods.matching.distance import Alignment, earth_movers, fit_alignment
from wholeheart.methods.matching.graph import Graph
from wholeheart.methods.matching.library import LibraryGraph

_ROUGH_PARCELS, _PARCELS = 32, 80
_SHORTLIST = 20
_CHAMBERS_WEIGHT = 0.15
_TURN_PENALTY = 0.06  # For a quarter turn: patients mostly lie as their headers say.
_TURNED = 0.15  # As `_turning` counts: about 30 degrees.


@dataclass(frozen=True)
class Match:
    """A library graph, how it is laid on a candidate, and how far apart they then are."""

    entry: LibraryGraph
    compared: Graph  # The part of the entry's graph that the pool seems to hold.
    alignment: Alignment
    distance: float = np.inf
    candidate: int = 0


@dataclass(frozen=True)
class _Target:
    """A candidate graph as the search sees it. `lie` is the turn that it is expected to have."""

    parcels: np.ndarray
    landmarks: np.ndarray
    lie: np.ndarray


def best_matches(
    candidates: list[Graph], landmarks: np.ndarray, library: Sequence[LibraryGraph]
) -> list[Match]:
    """Shortlist the library against one candidate, then try every candidate. Best first."""
    variants = list(_variants(library))
    rough = _Target(candidates[:2][-1].parcels(_ROUGH_PARCELS), landmarks, np.eye(3))
    matches = [_rough_match(*variant, rough, lined_up=True) for variant in variants]
    lie = min(matches, key=_distance).alignment.turn
    if _turning(lie, rough.lie) > _TURNED:
        rough = replace(rough, lie=lie)
        matches = [_rough_match(*variant, rough, lined_up=False) for variant in variants]

    targets = [replace(rough, parcels=graph.parcels(_PARCELS)) for graph in candidates]
    # Weights of r cubed hardly notice a thin vessel, such as a second caval vein.
    points = candidates[:2][-1].points
    shortlist = sorted(matches, key=lambda m: m.distance + _uncovered(points, m))[:_SHORTLIST]
    return sorted((_best_candidate(match, targets) for match in shortlist), key=_distance)


def _distance(match: Match) -> float:
    return match.distance


def _uncovered(points: np.ndarray, match: Match) -> float:
    """The root mean square distance from `points` to the match's."""
    squares = cdist(points, match.alignment(match.compared.points), "sqeuclidean")
    return float(squares.min(1).mean() ** 0.5)


def _turning(first: np.ndarray, second: np.ndarray) -> float:
    """One minus the cosine of the angle between two turns."""
    return float(3 - np.vdot(first, second)) / 2


def _variants(library: Sequence[LibraryGraph]) -> Iterator[tuple[LibraryGraph, Graph]]:
    """Each graph and its mirror image, also without the veins that chambers often include."""
    for entry in library:
        drawn = np.arange(len(entry.labels)) < entry.drawn
        arteries = drawn & is_any(entry.labels, ARTERIES)
        parts = [drawn, arteries] if 0 < arteries.sum() < entry.drawn else [drawn]
        for image in (entry, entry.mirrored()):
            yield from ((image, image.graph.select(part)) for part in parts)


def _rough_match(entry: LibraryGraph, graph: Graph, target: _Target, *, lined_up: bool) -> Match:
    """Start as the patient lies and, if `lined_up`, also with chambers and vessels in line."""
    parcels = graph.parcels(_ROUGH_PARCELS)
    here, there = parcels.mean(0), target.parcels.mean(0)
    starts = [Alignment(target.lie, 1.0, there - target.lie @ here)]
    if lined_up:
        triangles = np.vstack([entry.landmarks, here]), np.vstack([target.landmarks, there])
        starts.append(fit_alignment(*triangles, np.ones(3)))
    best = min(
        (_refine(Match(entry, graph, alignment), parcels, target) for alignment in starts),
        key=_distance,
    )
    return _refine(best, parcels, target)


def _best_candidate(match: Match, targets: list[_Target]) -> Match:
    parcels, pairs = match.compared.parcels(_PARCELS), []
    for index, target in enumerate(targets):
        match = _refine(replace(match, candidate=index), parcels, target)
        pairs.append(match)
    return min(pairs, key=_distance)


def _refine(match: Match, parcels: np.ndarray, target: _Target) -> Match:
    """Find the cheapest transport, then the alignment that shortens it most."""
    _, transport = earth_movers(match.alignment(parcels), target.parcels)
    starts = np.concatenate([parcels, match.entry.landmarks])
    ends = np.concatenate([target.parcels[transport], target.landmarks])
    weights = np.full(len(starts), (1 - _CHAMBERS_WEIGHT) / len(parcels))
    weights[len(parcels) :] = _CHAMBERS_WEIGHT / len(target.landmarks)
    alignment = fit_alignment(starts, ends, weights)
    moved = weights @ np.linalg.norm(alignment(starts) - ends, axis=1)
    return replace(
        match,
        alignment=alignment,
        distance=moved + _TURN_PENALTY * _turning(alignment.turn, target.lie),
    )
