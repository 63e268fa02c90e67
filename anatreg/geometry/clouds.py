"""Fast forms of what is asked of bare points: the distinct ones, a search tree, and main axes."""

import numpy as np
from scipy.spatial import cKDTree

CLEAR_AXIS = 1e-6  # the product of the gaps below the largest eigenvalue, in units of the trace
LEAF_SIZE = 24


def distinct_points(points: np.ndarray) -> np.ndarray:
    """`np.unique(points, axis=0)`: sorted, so the order given does not matter."""
    points = points.take(points[:, 0].argsort(), axis=0)
    # Comparing whole rows is slow, so only those that share their first coordinate are.
    ties = points[1:, 0] == points[:-1, 0]
    tied = np.flatnonzero(np.r_[ties, False] | np.r_[False, ties])
    rows = points[tied]
    points[tied] = rows = rows[np.lexsort(rows.T[::-1])]
    return np.delete(points, tied[1:][(rows[1:] == rows[:-1]).all(axis=1)], axis=0)


def quick_tree(points: np.ndarray, leaf_size: int = LEAF_SIZE) -> cKDTree:
    """Built in half the time of the default tree, and searched about as fast."""
    return cKDTree(points, leaf_size, balanced_tree=False, compact_nodes=False)


def main_axes(groups: np.ndarray) -> np.ndarray:
    """(N, 3): the direction in which each of N groups of K points (3, K, N) spreads most. It has no sign."""
    offsets = groups - groups.mean(axis=1, keepdims=True)
    scatter = np.einsum("ikn,jkn->ijn", offsets, offsets)
    scatter /= np.trace(scatter) + np.finfo(float).tiny
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = scatter

    # The largest root of the characteristic cubic, by Viete's formula.
    xx, yy, zz = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    spread = np.sqrt((xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)) / 6).clip(CLEAR_AXIS)
    determinant = xx * (yy * zz - yz**2) + xy * (2 * xz * yz - xy * zz) - yy * xz**2
    largest = 2 * spread * np.cos(np.arccos((determinant / (2 * spread * spread**2)).clip(-1, 1)) / 3)

    # With that taken off the diagonal, every row of the adjugate is a multiple of the eigenvector.
    xx, yy, zz = xx - largest, yy - largest, zz - largest
    diagonal = np.array([yy * zz - yz**2, xx * zz - xz**2, xx * yy - xy**2])
    xy, xz, yz = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - yz * xx
    is_x, is_y = diagonal[:2] == diagonal.max(axis=0)
    axes = np.where(is_x, [diagonal[0], xy, xz], np.where(is_y, [xy, diagonal[1], yz], [xz, yz, diagonal[2]]))
    is_unclear = diagonal.sum(axis=0) < CLEAR_AXIS
    axes[:, is_unclear] = np.linalg.eigh(scatter[..., is_unclear].T).eigenvectors[..., -1].T
    return (axes / np.linalg.norm(axes, axis=0)).T
