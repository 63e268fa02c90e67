"""Smoothing in time. Each point's track y is the cubic spline that minimises

    sum over good frames k of |y(k) - x_k|^2 + lambda integral of |y''|^2,

which is periodic for a cycle. That is linear in the fitted positions x_k, so one matrix serves all points.
"""

import numpy as np

FEWEST_TO_SMOOTH = 5  # frames; with fewer, noise cannot be told from motion
LEAST_WEIGHT = 1e-6
WEIGHTS = np.logspace(-4, 3, 29)  # the choices for lambda
# Cross-validation takes every jerk for noise, and a heart does jerk.
SHARE_OF_THE_BEST = 0.25


def smoother(tracks: np.ndarray, is_good: np.ndarray, cyclic: bool) -> np.ndarray:
    """(K, K), for (K, N, 3) tracks. Its lambda follows from generalised cross-validation."""
    if is_good.sum() < FEWEST_TO_SMOOTH:
        return spline_matrix(is_good, cyclic, LEAST_WEIGHT)
    rows, scores = (tracks - tracks[0]).reshape(len(tracks), -1), []
    for weight in WEIGHTS:
        left = (np.eye(len(rows)) - spline_matrix(is_good, cyclic, weight))[is_good]
        scores.append(np.square(left @ rows).sum() / np.trace(left[:, is_good]) ** 2)
    return spline_matrix(is_good, cyclic, SHARE_OF_THE_BEST * WEIGHTS[np.argmin(scores)])


def spline_matrix(is_good: np.ndarray, cyclic: bool, weight: float) -> np.ndarray:
    """(K, K): from the values at all frames to the spline's. Those of frames that are not good count for nothing."""
    same = np.eye(len(is_good))
    beside = np.roll(same, 1, axis=1) + np.roll(same, -1, axis=1)
    inner = slice(None) if cyclic else slice(1, -1)
    bends, overlaps = (beside - 2 * same)[inner], ((beside + 4 * same) / 6)[inner, inner]
    counts = np.diag(is_good.astype(float))
    return np.linalg.solve(counts + weight * bends.T @ np.linalg.solve(overlaps, bends), counts)
