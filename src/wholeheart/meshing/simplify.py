"""Fewer triangles for the same surface. Manifold has the last word, and keeps it watertight."""

from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from wholeheart.core.vectors import unit
from wholeheart.io.mesh import Mesh

if TYPE_CHECKING:
    from manifold3d import Manifold

# Manifold's tolerance is a local measure, and the surface strays further than that in places.
_TOLERANCE_PER_ERROR = 0.5
_LEFT_PER_ERROR = 0.05  # After thinning, enough to take out the triangles that it left flat.
# Thinning adds up a vertex's distances from all its first planes, so it strays half as far.
_QUADRIC_PER_ERROR = 1.15
_LAST_QUADRIC = 1e-9 * 102  # What the library allows in the last of its rounds, where `agg` is 1.
_FEWEST_FACES = 20_000
_CRUMB_SHARE = 0.001
_APART_MM = 0.002
_ONE_AT_A_TIME = Lock()  # The library keeps its mesh in a global.


def simplified(mesh: Mesh, error_mm: float, *, is_one_piece: bool = False) -> Mesh:
    """With `is_one_piece`, crumbs go that hung on by a sliver. Cavities stay."""
    if not error_mm or not len(mesh.faces):
        return mesh
    thinned = _thinned(mesh, error_mm)
    share = _LEFT_PER_ERROR if len(thinned.faces) > _FEWEST_FACES else _TOLERANCE_PER_ERROR
    solid = as_manifold(thinned).simplify(share * error_mm)
    if solid.is_empty():  # A speck may be smaller than the error.
        return mesh
    if not is_one_piece or len(pieces := solid.decompose()) == 1:
        return as_mesh(solid)
    least = _CRUMB_SHARE * solid.volume()
    kept = [as_mesh(piece) for piece in pieces if not -(error_mm**3) < piece.volume() < least]
    firsts = np.cumsum([0, *(len(own.vertices) for own in kept)])
    faces = [own.faces + first for own, first in zip(kept, firsts, strict=False)]
    return Mesh(np.vstack([own.vertices for own in kept]), np.vstack(faces))


def _thinned(mesh: Mesh, error_mm: float) -> Mesh:
    """Without the edges that matter less than the error. Manifold takes three times as long."""
    import fast_simplification

    if len(mesh.faces) <= _FEWEST_FACES:
        return mesh
    # The library takes no bound on the error, so scale the mesh until its own bound is ours.
    scale = _LAST_QUADRIC**0.5 / (_QUADRIC_PER_ERROR * error_mm)
    with _ONE_AT_A_TIME:
        vertices, faces = fast_simplification.simplify(
            mesh.vertices * scale, mesh.faces, target_count=_FEWEST_FACES, agg=1
        )
    return Mesh(vertices / scale, faces)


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
