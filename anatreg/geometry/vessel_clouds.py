"""Tangents and weights for bare points on vessels."""

import numpy as np

from anatreg.geometry.clouds import distinct_points, main_axes, quick_tree
from anatreg.points import Orientation, OrientedPoints
from anatreg.threads import threads_for

NEIGHBOURS = 6
POINTS_AT_ONCE = 100_000
POINTS_IN_CACHE = 4_000


def oriented_cloud(positions: np.ndarray) -> OrientedPoints:
    """Every distinct point, with the main axis of its neighbourhood and the length that it stands for."""
    positions = distinct_points(positions)
    tree = quick_tree(positions)
    count, coordinates = min(NEIGHBOURS + 1, len(positions)), np.ascontiguousarray(positions.T)
    tangents, spacings = np.empty_like(positions), np.empty(len(positions))
    for start in range(0, len(positions), POINTS_AT_ONCE):
        part = slice(start, start + POINTS_AT_ONCE)
        distances, nearest = tree.query(positions[part], range(1, count + 1), workers=threads_for(positions[part]))
        batches = np.array_split(nearest, 1 + len(nearest) // POINTS_IN_CACHE)
        tangents[part] = np.vstack([main_axes(coordinates.take(batch.T, axis=1)) for batch in batches])
        # On an evenly sampled curve the neighbours lie 1, 1, 2, 2, ... spacings away.
        spacings[part] = np.einsum("nk->n", distances) / ((np.arange(count) + 1) // 2).sum()
    # A stray point is far from the others without standing for a long vessel.
    return OrientedPoints(positions, tangents, spacings.clip(max=2 * np.median(spacings)), Orientation.TANGENT)
