"""The parts of matching, against other people's code and against brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from wholeheart.core.growing import grow
from wholeheart.methods.matching.cuts import NAMES, _changes, _widest_tree, choose_labels
from wholeheart.methods.matching.distance import earth_movers, fit_alignment
from wholeheart.methods.matching.graph import Graph
from wholeheart.methods.matching.territories import Territories

generators = st.integers(0, 10**6).map(np.random.default_rng)


def test_the_distance_is_the_earth_movers_with_weights_of_r_cubed():
    ot = pytest.importorskip("ot")
    rng = np.random.default_rng(0)
    graphs = [
        Graph(rng.normal(size=(n, 3)), rng.uniform(0.05, 0.3, n), np.empty((0, 2), int))
        for n in (12, 17)
    ]
    weights = [graph.radii**3 / (graph.radii**3).sum() for graph in graphs]
    exact = ot.emd2(*weights, cdist(*(graph.points for graph in graphs)))
    assert earth_movers(*(g.parcels(400) for g in graphs))[0] == pytest.approx(exact, rel=0.01)


@given(generators)
def test_a_pose_is_found_again(rng):
    points = rng.normal(size=(9, 3))
    moved = Rotation.from_quat(rng.normal(size=4)).apply(points) * rng.uniform(0.8, 1.25) + 5
    assert np.allclose(fit_alignment(points, moved, rng.uniform(1, 2, 9))(points), moved, atol=1e-6)
    assert np.linalg.det(fit_alignment(points, -moved, np.ones(9)).turn) == pytest.approx(1)


@given(generators)
def test_the_chosen_labels_are_the_cheapest_of_all(rng):
    pairs = rng.permutation([(a, b) for a in range(4) for b in range(a)])[: rng.integers(7)]
    territories = Territories(np.empty(0), 4, pairs, np.sort(rng.uniform(1, 5, len(pairs)))[::-1])
    costs, radii = rng.uniform(0, 7, (4, len(NAMES))), rng.uniform(2, 6, 4)
    every = np.array(list(product(range(len(NAMES)), repeat=4)))
    totals = costs[range(4), every].sum(1)
    for point, neighbours in enumerate(_widest_tree(radii, territories)):
        for other, price in neighbours:
            totals += price / 2 * _changes()[every[:, point], every[:, other]]
    cheapest = np.take(NAMES, every[totals.argmin()])
    assert np.array_equal(choose_labels(costs, radii, territories), cheapest)


@given(generators)
def test_growing_reaches_what_scipy_reaches(rng):
    from scipy import ndimage

    allowed = rng.random((5, 6, 7)).T < 0.45
    seeds = (rng.integers(1, 4, allowed.shape) * (rng.random(allowed.shape) < 0.03)).astype("u1")
    labels = grow(seeds, allowed)
    assert np.array_equal(labels > 0, ndimage.binary_propagation(seeds > 0, mask=allowed))
    assert np.array_equal(labels[seeds > 0], seeds[seeds > 0])
