"""Fewer triangles for the same surface, by Manifold, which keeps a solid watertight."""

from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from wholeheart.core.vectors import unit
from wholeheart.io.mesh import Mesh

if TYPE_CHECKING:
    from manifold3d import Manifold

# Manifold's tolerance is a local measure, and the surface strays further than that in places.
_TOLERANCE_PER_ERROR = 0.5
_AREA_PER_ERROR_MM = 1.6  # A mean triangle of 0.32 mm2 goes with an error of 0.2 mm.
_FEWEST_FACES = 20_000
_APART_MM = 0.002
_ONE_AT_A_TIME = Lock()  # The library keeps its mesh in a global.


def simplified(mesh: Mesh, error_mm: float) -> Mesh:
    if not error_mm or not len(mesh.faces):
        return mesh
    solid = as_manifold(_thinned(mesh, error_mm)).simplify(_TOLERANCE_PER_ERROR * error_mm)
    return mesh if solid.is_empty() else as_mesh(solid)  # A speck may be smaller than the error.


def _thinned(mesh: Mesh, error_mm: float) -> Mesh:
    """Without triangles too small to matter. This is five times as quick as Manifold."""
    import fast_simplification

    area = np.linalg.norm(mesh.face_areas, axis=1).sum()
    count = max(round(area / (_AREA_PER_ERROR_MM * error_mm)), _FEWEST_FACES)
    if count > 0.8 * len(mesh.faces):
        return mesh
    with _ONE_AT_A_TIME:
        return Mesh(*fast_simplification.simplify(mesh.vertices, mesh.faces, target_count=count))


def as_manifold(mesh: Mesh) -> "Manifold":
    from manifold3d import Manifold, Mesh64

    return Manifold(
        Mesh64(np.ascontiguousarray(mesh.vertices, float), mesh.faces.astype(np.uint64))
    )


def as_mesh(solid: "Manifold") -> Mesh:
    """With no two vertices at one place, since STL would make one of them."""
    stored = solid.to_mesh64()
    mesh = Mesh(np.array(stored.vert_properties[:, :3]), stored.tri_verts.astype(np.int64))
    places = np.ascontiguousarray(mesh.vertices, np.float32).view("V12").ravel()
    _, number, counts = np.unique(places, return_inverse=True, return_counts=True)
    if not (shared := counts[number] > 1).any():
        return mesh
    # Each moves towards the middle of its own triangles.
    towards = np.zeros_like(mesh.vertices)
    np.add.at(towards, mesh.faces, mesh.vertices[mesh.faces].mean(1, keepdims=True))
    towards = towards / np.bincount(mesh.faces.ravel())[:, None] - mesh.vertices
    return Mesh(mesh.vertices + _APART_MM * unit(towards) * shared[:, None], mesh.faces)
