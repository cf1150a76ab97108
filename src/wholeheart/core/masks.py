"""Quick operations on boolean masks."""

import numpy as np


def largest_component(mask: np.ndarray) -> np.ndarray:
    import cc3d

    pieces, count = cc3d.connected_components(mask, connectivity=6, return_N=True)
    if count == 0:
        return mask
    return pieces == 1 + np.bincount(pieces[mask])[1:].argmax()


def without_holes(mask: np.ndarray) -> np.ndarray:
    import cc3d

    outside = cc3d.connected_components(np.pad(~mask, 1, constant_values=True), connectivity=6)
    return outside[1:-1, 1:-1, 1:-1] != outside[0, 0, 0]


def runs_in(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat index and the length of each run of one value along the rows.

    >>> runs_in(np.array([[7, 7, 0], [0, 0, 0]]))
    (array([0, 2, 3]), array([2, 1, 3]))
    """
    begins = np.empty(array.shape, bool)
    begins[..., :1] = True
    np.not_equal(array[..., 1:], array[..., :-1], out=begins[..., 1:])
    starts = np.flatnonzero(begins)
    return starts, np.diff(starts, append=array.size)


def specks_in(mask: np.ndarray, pixels: float) -> np.ndarray:
    """The flat indices of each slice's islands and holes of fewer than `pixels`.

    It links runs along the rows, which are a hundred times fewer than voxels.

    >>> specks_in(np.array([[[1, 1, 1, 0, 0], [1, 0, 1, 0, 1], [1, 1, 1, 0, 0]]], bool), 2).tolist()
    [6, 9]
    """
    _, rows, columns = mask.shape
    starts, lengths = runs_in(mask)
    places = np.unravel_index(starts, mask.shape)
    values, (_, row, column) = mask[places], places
    at_edge = (row == 0) | (row == rows - 1) | (column == 0) | (column + lengths == columns)
    sizes = np.where(at_edge & ~values, np.inf, lengths)
    # Two runs that touch hold, one or the other, the first voxel of what they share.
    below, above = np.flatnonzero(row > 0), np.flatnonzero(row < rows - 1)
    first = np.concatenate([below, above])
    beside = np.concatenate([starts[below] - columns, starts[above] + columns])
    second = np.searchsorted(starts, beside, "right") - 1
    linked = (values[first] == values[second]) & (np.minimum(sizes[first], sizes[second]) < pixels)
    pieces = _pieces(first[linked], second[linked], len(starts))
    small = np.bincount(pieces, sizes)[pieces] < pixels
    starts, lengths = starts[small], lengths[small]
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def _pieces(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` nodes, the lowest that the links from `first` to `second` lead to."""
    roots = np.arange(count)
    while (apart := roots[first] != roots[second]).any():
        first, second = first[apart], second[apart]
        ends = roots[first], roots[second]
        roots[np.maximum(*ends)] = np.minimum(*ends)
        while ((further := roots[roots]) != roots).any():
            roots = further
    return roots


def grown(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    """Dilate through faces; shifted views do that ten times faster than SciPy."""
    for _ in range(steps):
        before, mask = mask, mask.copy()
        for axis in range(mask.ndim):
            source, target = np.moveaxis(before, axis, 0), np.moveaxis(mask, axis, 0)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
    return mask


def reachable(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The pieces of `mask` that hold a seed."""
    import cc3d

    pieces, count = cc3d.connected_components(mask, connectivity=26, return_N=True)
    seeded = np.zeros(count + 1, bool)
    seeded[pieces[seeds & mask]] = True
    return seeded[pieces]
