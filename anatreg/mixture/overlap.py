"""How much of each side the other one shows."""

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import OrientedPoints

VIEW = 0.2  # in radii: further than this from the other side, a point is out of its view
USUAL_UNSEEN = 0.05


def unseen_shares(first: OrientedPoints, second: OrientedPoints, radius: float = 1.0) -> tuple[float, float]:
    """The share of each that lies out of the other's view, beyond what two whole shapes leave."""
    return _unseen(first, second, VIEW * radius), _unseen(second, first, VIEW * radius)


def _unseen(points: OrientedPoints, others: OrientedPoints, reach: float) -> float:
    some = slice(None, None, max(1, len(points) // 1000))
    distances = cKDTree(others.positions, balanced_tree=False).query(points.positions[some], distance_upper_bound=reach)[0]
    return max(0.0, float(np.average(np.isinf(distances), weights=points.weights[some])) - USUAL_UNSEEN)
