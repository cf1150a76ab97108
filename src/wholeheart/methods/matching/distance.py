"""The earth mover's distance between graphs, and the alignment that makes it least."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

_LARGEST_STRETCH = 1.3


@dataclass(frozen=True)
class Alignment:
    """A turn, a change of size and a shift."""

    turn: np.ndarray
    stretch: float
    shift: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.stretch * points @ self.turn.T + self.shift


def earth_movers(source: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """The distance between two equally long lists of equal parcels, and where each goes.

    With equal parcels the cheapest transport is an assignment, which SciPy finds exactly.

    >>> earth_movers(np.array([[0.0], [5.0]]), np.array([[6.0], [1.0]]))
    (1.0, array([1, 0]))
    """
    lengths = cdist(source, target)
    rows, columns = linear_sum_assignment(lengths)
    return float(lengths[rows, columns].mean()), columns


def fit_alignment(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> Alignment:
    """The alignment that brings each source point nearest to its target; never a mirror image."""
    weights = weights / weights.sum()
    here, there = weights @ source, weights @ target
    source, target = source - here, target - there
    left, _, right = np.linalg.svd((target.T * weights) @ source)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    turn = left @ right
    spreads = [weights @ (points**2).sum(1) + 1e-9 for points in (source, target)]
    stretch = min(max((spreads[1] / spreads[0]) ** 0.5, 1 / _LARGEST_STRETCH), _LARGEST_STRETCH)
    return Alignment(turn, stretch, there - stretch * turn @ here)
