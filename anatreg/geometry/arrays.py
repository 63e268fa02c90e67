"""Small operations on arrays that NumPy lacks, or does slowly."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def lengths_of(vectors: np.ndarray) -> np.ndarray:
    """Of each row; several times as fast as `np.linalg.norm`."""
    return np.sqrt(np.einsum("ni,ni->n", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. A zero row has no direction, and gets the first axis."""
    lengths = lengths_of(vectors)
    is_zero = lengths == 0
    directions = vectors / (lengths + is_zero)[:, None]
    directions[is_zero, 0] = 1
    return directions


def sums_of_each(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """(G, C): the sum of the rows of `values` (N, C) in each group. There are at least `count` groups."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def least_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The index of the least value in each group."""
    order = np.argsort(values, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]


def piece_numbers(edges: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` nodes, the number of its connected piece."""
    links = sparse.csr_matrix((np.ones(len(edges)), edges.T), shape=(count, count))
    return connected_components(links, directed=False)[1]


def ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the ranges `start, start + 1, ...` end to end, as (which range, value)."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts + counts - np.cumsum(counts))[which]
