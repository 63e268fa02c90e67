"""Nearest points among a few thousand, on the host, where comparing all pairs is quicker than building a tree."""

import numpy as np


def nearest_points(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(M,): the nearest of (N, D) `points` to each of (M, D) `queries`. Both are of about unit size."""
    rows = np.hstack([queries, np.ones_like(queries[:, :1])], dtype=np.float32)
    columns = np.vstack([-2 * points.T, np.square(points).sum(axis=1)], dtype=np.float32)
    return (rows @ columns).argmin(axis=1)


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of (N, 3) distinct `points`, evenly spread."""
    chosen, gaps = [], np.square(points - points.mean(axis=0)).sum(axis=1)
    for _ in range(min(count, len(points))):
        chosen.append(points[gaps.argmax()])
        squares = np.square(points - chosen[-1]).sum(axis=1)
        gaps = np.minimum(gaps, squares) if len(chosen) > 1 else squares
    return np.array(chosen)
