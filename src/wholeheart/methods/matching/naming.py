"""From chambers and an unnamed blood pool to named vessels."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from wholeheart.core.errors import InputError
from wholeheart.core.growing import grow
from wholeheart.core.masks import grown
from wholeheart.core.regions import box_of_all
from wholeheart.core.structures import CHAMBERS, Label, is_any
from wholeheart.core.veins import drain_veins
from wholeheart.core.volume import Volume, labels_on
from wholeheart.methods.matching.cuts import choose_labels
from wholeheart.methods.matching.frame import VOXELS_PER_SIZE, HeartFrame, frame_heart
from wholeheart.methods.matching.library import VESSELS, LibraryGraph, load_library
from wholeheart.methods.matching.search import best_matches
from wholeheart.methods.matching.skeletons import candidate_graphs, combine
from wholeheart.methods.matching.territories import grow_territories
from wholeheart.methods.matching.votes import library_costs, opening_costs

_PRIOR_WEIGHT = 1.0
_NO_VESSEL_COST = 6.0  # Just under that of a name that no match supports.
_HEAD_START_VOXELS = 2
_CRUMB_REACH_VOXELS = 6


def name_vessels(
    chambers: Volume,
    pool: Volume,
    library: Sequence[LibraryGraph] | None = None,
    *,
    prior: Volume | None = None,
    veins_apart: bool = False,
) -> Volume:
    """Add the vessels of the mask `pool` to `chambers`, which holds labels 1-5 on the same grid.

    `prior` is a label map on any grid whose vessels count as one more vote. Veins get their
    atrium's label or, with `veins_apart`, `Label.SVC`, `Label.IVC` and `Label.PV`.

    >>> from wholeheart.synthesis.phantom_heart import draw_pools
    >>> heart = draw_pools(spacing=3.0)
    >>> chambers = heart.with_array(heart.array * (heart.array < Label.Ao))
    >>> np.unique(name_vessels(chambers, heart.with_array(heart.array > 0)).array).tolist()
    [0, 1, 2, 3, 4, 6, 7]
    """
    if not any(is_any(slab.array, CHAMBERS).any() for slab in chambers.part.slabs()):
        raise InputError("There is no chamber to match the vessels by. Give labels 1-4.")
    used = (own.trimmed() for own in (chambers, pool))
    box = box_of_all((own for own in used if own.array.size), chambers.grid, margin=1)
    near = Volume(chambers.crop(box).array.copy(), chambers.grid.crop(box))
    vessels = near.with_array(np.logical_and(pool.crop(box).array, near.array == 0))
    if vessels.array.any():
        frame = frame_heart(near, vessels)
        named = _name_on_frame(frame, load_library() if library is None else library, prior)
        np.copyto(near.array, _fill(named, near, vessels.array), where=vessels.array)
    return (near if veins_apart else drain_veins(near)).padded_to(chambers.grid)


def _name_on_frame(
    frame: HeartFrame, library: Sequence[LibraryGraph], prior: Volume | None
) -> Volume:
    candidates = candidate_graphs(frame)
    if not candidates:  # Only slivers and crumbs, which region growing gives to the chambers.
        return Volume(np.zeros(frame.grid.shape, np.uint8), frame.grid)
    matches = best_matches(candidates, frame.landmarks, library)
    graph = combine([candidates[matches[0].candidate], *candidates[::-1]])
    territories = grow_territories(frame, graph)
    costs = library_costs(graph, matches) + opening_costs(frame, graph, territories)
    if prior is not None:
        costs -= _PRIOR_WEIGHT * territories.shares(labels_on(prior, frame.grid), VESSELS)
    costs = np.pad(costs, [(0, 0), (0, 1)], constant_values=_NO_VESSEL_COST)
    chosen = choose_labels(costs, graph.radii * VOXELS_PER_SIZE, territories)
    return Volume(np.insert(chosen, 0, 0)[territories.owners], frame.grid)


def _fill(named: Volume, chambers: Volume, vessels: np.ndarray) -> np.ndarray:
    """Bring the names to the pool's own grid, and grow them into what is left."""
    spacing = named.grid.spacing[0]
    labels = labels_on(named, chambers.grid) * vessels
    steps = int(np.ceil(_HEAD_START_VOXELS * spacing / chambers.grid.spacing.min()))
    # A vessel's surface is missing on the frame, and must not go to a chamber beside it.
    labels = grow(labels, vessels, steps)
    labels = grow(labels + chambers.array * (chambers.array != int(Label.Myo)), vessels)

    crumbs = np.argwhere(vessels & (labels == 0))
    if len(crumbs):
        surface = np.argwhere((labels > 0) & grown(labels == 0))
        tree = KDTree(chambers.grid.to_patient(surface), balanced_tree=False)
        reach = _CRUMB_REACH_VOXELS * spacing
        nearest = tree.query(chambers.grid.to_patient(crumbs), distance_upper_bound=reach)[1]
        labels[tuple(crumbs.T)] = np.append(labels[tuple(surface.T)], 0)[nearest]
    return labels
