"""A triangle mesh, as the writers of 3D formats take it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wholeheart.core.vectors import unit

Colour = tuple[int, int, int]

# Patient (left, posterior, superior) mm to (left, superior, anterior) m: a turn, not a mirror.
_TO_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices in patient (LPS) millimetres, and triangles that run anticlockwise from outside.

    >>> corners = np.vstack([np.zeros(3), 10 * np.eye(3)])
    >>> round(Mesh(corners, np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])).volume_ml, 3)
    0.167
    """

    vertices: np.ndarray
    faces: np.ndarray

    @cached_property
    def face_areas(self) -> np.ndarray:
        """For each face, its normal times its area."""
        first, second, third = (self.vertices.take(corner, 0) for corner in self.faces.T)
        return np.cross(second - first, third - first) / 2

    @cached_property
    def vertex_areas(self) -> np.ndarray:
        """For each vertex, a third of `face_areas` of the faces around it."""
        corners, count = self.faces.ravel(), len(self.vertices)
        sums = [np.bincount(corners, part.repeat(3), count) for part in self.face_areas.T]
        return np.column_stack(sums) / 3

    @property
    def volume_ml(self) -> float:
        corners = self.vertices.take(self.faces[:, 0], 0)
        return float(np.einsum("ij,ij->", corners, self.face_areas)) / 3000

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.vertices.min(0), self.vertices.max(0)])

    def scaled(self, factor: float) -> "Mesh":
        return self if factor == 1 else Mesh(self.vertices * factor, self.faces)

    def patch(self, chosen: np.ndarray) -> "Mesh":
        """The `chosen` faces, with only the vertices that they use."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces[chosen]] = True
        return Mesh(self.vertices[used], (used.cumsum() - 1)[self.faces[chosen]])

    def y_up(self, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions in metres from `centre`, and normals, with the head up and the front at +Z."""
        positions = (self.vertices - centre) @ _TO_Y_UP.T / 1000
        return positions.astype("<f4"), (unit(self.vertex_areas) @ _TO_Y_UP.T).astype("<f4")


@dataclass(frozen=True)
class Part:
    """A mesh with its name and sRGB colour."""

    name: str
    colour: Colour
    mesh: Mesh

    @property
    def linear_colour(self) -> list[float]:
        shares = np.divide(self.colour, 255)
        linear = np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92)
        return linear.round(4).tolist()


def as_text(pattern: str, rows: np.ndarray) -> str:
    """`pattern` filled in for each row; many times faster than `numpy.savetxt`."""
    runs = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    return "".join(pattern * len(run) % tuple(run.ravel().tolist()) for run in runs)
