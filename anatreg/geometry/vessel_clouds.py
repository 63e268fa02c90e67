"""Tangents and weights for bare points on vessels."""

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import Orientation, OrientedPoints

NEIGHBOURS = 6
POINTS_AT_ONCE = 100_000


def oriented_cloud(positions: np.ndarray) -> OrientedPoints:
    """Every distinct point, with the main axis of its neighbourhood and the length that it stands for."""
    positions = np.unique(positions, axis=0)  # sorted, so the order given does not matter
    tree, count = cKDTree(positions), min(NEIGHBOURS + 1, len(positions))
    tangents, spacings = np.empty_like(positions), np.empty(len(positions))
    for start in range(0, len(positions), POINTS_AT_ONCE):
        part = slice(start, start + POINTS_AT_ONCE)
        distances, nearest = tree.query(positions[part], count)
        around = positions[nearest]
        around -= around.mean(axis=1, keepdims=True)
        tangents[part] = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., -1]
        # On an evenly sampled curve the neighbours lie 1, 1, 2, 2, ... spacings away.
        spacings[part] = distances.sum(axis=1) / ((np.arange(count) + 1) // 2).sum()
    # A stray point is far from the others without standing for a long vessel.
    return OrientedPoints(positions, tangents, spacings.clip(max=2 * np.median(spacings)), Orientation.TANGENT)
