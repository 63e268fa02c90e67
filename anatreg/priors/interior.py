"""The tissue that a surface encloses, as cubic cells. Lengths are in radii of the organ."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from anatreg.clouds.nearest import nearest_points
from anatreg.points import OrientedPoints

CELLS = 450  # in the hull
BETWEEN_ORGANS = 0.02  # the stiffness of the space in a hull's hollows, relative to tissue
HULL_NORMALS = np.array([way for way in product((-1, 0, 1), repeat=3) if any(way)], np.float32)
HULL_NORMALS /= np.linalg.norm(HULL_NORMALS, axis=1, keepdims=True)


@dataclass(frozen=True)
class Interior:
    centres: np.ndarray  # (Q, 3)
    fill: np.ndarray  # (Q,), the share of each cell that is tissue


def interior_of(surface: OrientedPoints) -> Interior:
    """What lies behind outward normals, or the whole hull where the outside is unknown. A sheet is one cell thick."""
    points = surface.positions
    low, high = points.min(axis=0), points.max(axis=0)
    cell = float(np.prod(high - low + 0.2) / (2 * CELLS)) ** (1 / 3)  # a hull fills about half of its box
    counts = np.ceil((high - low) / cell).astype(int) + 1
    centres = ((np.indices(counts).reshape(3, -1).T - (counts - 1) / 2) * cell + (low + high) / 2).astype(np.float32)
    outside_hull = (centres @ HULL_NORMALS.T - (points @ HULL_NORMALS.T).max(axis=0)).max(axis=1)
    centres, outside_hull = centres[outside_hull < cell / 2], outside_hull[outside_hull < cell / 2]
    fill = (0.5 - outside_hull / cell).clip(max=1)
    if surface.has_outside:
        nearest = nearest_points(centres, points)
        offsets = centres - points[nearest]
        heights = np.linalg.norm(offsets, axis=1) * np.sign((offsets * surface.directions[nearest]).sum(axis=1))
        fill = np.minimum(fill, (0.5 - heights / cell).clip(BETWEEN_ORGANS))
    return Interior(centres, fill.astype(np.float32))
