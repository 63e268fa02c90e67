"""The engine's view of how points are laid out, in their own unit."""

import numpy as np

from anatreg.clouds.cloud import Cloud
from anatreg.clouds.neighbours import spacing_of
from anatreg.clouds.pooling import cells_of
from anatreg.devices import CPU
from anatreg.points import OrientedPoints


def patches_of(points: OrientedPoints, size: float) -> np.ndarray:
    """The number of each point's cube, counting occupied cubes only."""
    return cells_of(_centred(points, size), 1.0).members.numpy()


def typical_spacing(points: OrientedPoints) -> float:
    size = float(np.ptp(points.positions)) or 1.0
    return size * spacing_of(_centred(points, size).positions)


def _centred(points: OrientedPoints, unit: float) -> Cloud:
    return Cloud.of(points, CPU, points.positions.mean(axis=0), unit)
