"""Directions in space."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row, at length 1. Zeros get an arbitrary direction."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.divide(vectors, lengths, out=np.full(vectors.shape, 3**-0.5), where=lengths > 0)
