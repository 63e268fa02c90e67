"""How much of each side the other one shows."""

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import Orientation, OrientedPoints

VIEW = 0.2  # in radii: further than this from the other side, a point is out of its view
USUAL_UNSEEN = 0.05
USUAL_UNSEEN_IF_CLOSED = 0.3  # two closed surfaces seldom differ in coverage, but often in shape
CLOSED_GAP = 0.02  # the length of the mean normal


def unseen_shares(first: OrientedPoints, second: OrientedPoints, radius: float = 1.0) -> tuple[float, float]:
    """The share of each that lies out of the other's view, beyond what two whole shapes leave."""
    usual = USUAL_UNSEEN_IF_CLOSED if _is_closed(first) and _is_closed(second) else USUAL_UNSEEN
    return max(0, _unseen(first, second, VIEW * radius) - usual), max(0, _unseen(second, first, VIEW * radius) - usual)


def _is_closed(points: OrientedPoints) -> bool:
    gap = np.linalg.norm(points.weights @ points.directions) / points.weights.sum()
    return points.orientation is Orientation.NORMAL and bool(gap < CLOSED_GAP)


def _unseen(points: OrientedPoints, others: OrientedPoints, reach: float) -> float:
    some = slice(None, None, max(1, len(points) // 500))
    distances = cKDTree(others.positions, balanced_tree=False, compact_nodes=False).query(
        points.positions[some], distance_upper_bound=reach
    )[0]
    return float(np.average(np.isinf(distances), weights=points.weights[some]))
