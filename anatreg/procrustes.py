"""The rigid motion between corresponding points."""

import numpy as np

REWEIGHTINGS = 30
LEAST_GAP = 0.01  # of the mean gap; keeps a point that fits exactly from taking all the weight


def rigid_fit(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None, mirrors: bool = False
) -> np.ndarray:
    """The (4, 4) motion M with the least sum of w |M source - target|^2, by Kabsch's method."""
    weights = np.ones(len(source)) if weights is None else weights
    start, end = (np.average(points, axis=0, weights=weights) for points in (source, target))
    left, _, right = np.linalg.svd(((target - end) * weights[:, None]).T @ (source - start))
    left[:, 2] *= np.linalg.det(left @ right) * (-1 if mirrors else 1)
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = left @ right, end - left @ right @ start
    return motion


def robust_rigid_fit(source: np.ndarray, target: np.ndarray, weights: np.ndarray, mirrors: bool = False) -> np.ndarray:
    """The same for the sum of w |M source - target|, so that a local change does not drag the rest along."""
    motion = rigid_fit(source, target, weights, mirrors)
    for _ in range(REWEIGHTINGS):
        gaps = np.linalg.norm(source @ motion[:3, :3].T + motion[:3, 3] - target, axis=1)
        if not gaps.any():
            break
        motion = rigid_fit(source, target, weights / gaps.clip(LEAST_GAP * gaps.mean()), mirrors)
    return motion
