"""What a scan, a camera or a tracked pointer records of a surface."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from anatreg.points import Orientation, OrientedPoints

NEIGHBOURS = 12  # span the tangent plane of a point in a bare cloud, as when one is read from a file


def partial_view(shape: OrientedPoints, share: float, rng: np.random.Generator) -> OrientedPoints:
    """This share of the area of a shape in the unit sphere: cut off by a plane, facing a camera, or around a spot."""
    if share >= 1:
        return shape
    positions, normals = shape.positions, shape.directions
    kind, spot, direction = rng.random(), rng.integers(len(shape)), rng.normal(size=3)
    direction /= np.linalg.norm(direction)
    if kind < 0.3:
        exposure = positions @ direction
    elif kind < 0.6:
        exposure = (positions + rng.uniform(0, 0.8) * normals) @ direction
    else:
        exposure = rng.uniform(0.1, 0.6) * normals @ normals[spot] - np.linalg.norm(positions - positions[spot], axis=1)
    if kind >= 0.3:  # only a scan's edge is straight
        exposure = exposure + rng.uniform(0, 0.04) * ripples(positions, rng)
    order = np.argsort(-exposure)
    areas = np.cumsum(shape.weights[order])
    return shape.only(order[: np.searchsorted(areas, share * areas[-1]) + 1])


def bare_cloud(shape: OrientedPoints, noise: float, rng: np.random.Generator) -> OrientedPoints:
    """The points with Gaussian noise, and the unsigned normals that their neighbours suggest."""
    positions = shape.positions + rng.normal(0, noise, shape.positions.shape)
    groups = positions[KDTree(positions).query(positions, range(1, min(NEIGHBOURS, len(shape)) + 1))[1]]
    offsets = groups - groups.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets).eigenvectors[:, :, 0]
    return replace(shape, positions=positions, directions=normals, orientation=Orientation.UNSIGNED_NORMAL)


def ripples(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N,): a sum of eight plane waves, each about half a radius long."""
    return np.sin((positions @ rng.normal(0, 6, (3, 8)) + rng.uniform(0, 7, 8)).astype(np.float32)).sum(axis=1)
