"""The search for an artery, in a stack of cross-sections around its usual course."""

from dataclasses import dataclass

import numpy as np

from wholeheart.analysis.substructures.sketch import across
from wholeheart.core.stretching import gaussian_matrix
from wholeheart.core.vectors import unit

STATION_ADULT_MM = 2.0
STEP_ADULT_MM = 1.4
_OFFSETS = STEP_ADULT_MM * np.arange(-11, 12)
_PLACES = np.stack(np.meshgrid(_OFFSETS, _OFFSETS, indexing="ij"), -1)
DISTANCES_ADULT_MM = np.linalg.norm(_PLACES, axis=-1)  # Of each place from its section's middle.
_DRIFT_ADULT_MM = 1.6  # How far an artery strays from the course between stations.


@dataclass(frozen=True, eq=False)
class Corridor:
    """`points` has the patient position of each station, row and column."""

    points: np.ndarray

    @classmethod
    def around(cls, course: np.ndarray, scale: float) -> "Corridor":
        stations = smoothed(evenly_spaced(course, STATION_ADULT_MM * scale), 2.0)
        tangents = unit(np.gradient(stations, axis=0))
        # Each section's axes are the last one's, turned as little as can be.
        sides = [across(stations.mean(0) - stations[0] + 1e-3, tangents[0])]
        for tangent in tangents[1:]:
            sides.append(across(sides[-1], tangent))
        axes = np.stack([sides, np.cross(tangents, sides)], 1)
        return cls(stations[:, None, None] + scale * _PLACES @ axes[:, None])

    def line(self, chances: np.ndarray) -> np.ndarray:
        """The artery's mean place at each station."""
        return np.einsum("sij,sijk->sk", chances, self.points)


def chances_of(scores: np.ndarray) -> np.ndarray:
    """The chance of each place, over all smooth paths, given each place's own log odds.

    This is the forward-backward algorithm. Where the scan shows nothing, the mean stays between
    the candidates; the single best path would jump to noise.
    """
    odds = np.exp((scores - scores.max((1, 2), keepdims=True)).clip(-30), dtype=float)
    drift = gaussian_matrix(len(_OFFSETS), _DRIFT_ADULT_MM / STEP_ADULT_MM)
    chances = odds.copy()
    for order in (range(len(odds)), reversed(range(len(odds)))):
        carried = np.ones(odds.shape[1:])
        for station in order:
            chances[station] *= carried
            carried = drift @ (carried * odds[station]) @ drift.T
            carried /= carried.sum()
    return chances / chances.sum((1, 2), keepdims=True)


def blurred(sections: np.ndarray, adult_mm: float) -> np.ndarray:
    """Within each cross-section."""
    weights = gaussian_matrix(len(_OFFSETS), adult_mm / STEP_ADULT_MM).astype(np.float32)
    return weights @ sections @ weights.T


def lengths_along(line: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])


def evenly_spaced(line: np.ndarray, step: float) -> np.ndarray:
    """
    >>> evenly_spaced(np.array([[0.0, 0, 0], [3, 0, 0], [4, 0, 0]]), 2)[:, 0].tolist()
    [0.0, 2.0, 4.0]
    """
    lengths = lengths_along(line)
    wanted = np.linspace(0, lengths[-1], max(round(lengths[-1] / step), 1) + 1)
    return np.column_stack([np.interp(wanted, lengths, values) for values in line.T])


def smoothed(line: np.ndarray, sigma: float) -> np.ndarray:
    """Over `sigma` points, with its ends in their places."""
    reach = int(3 * sigma + 0.5)
    longer = np.pad(line, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return (gaussian_matrix(len(longer), sigma) @ longer)[reach:-reach]
