"""Coarser versions of a cloud, for the coarse-to-fine levels."""

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import Orientation, OrientedPoints


def pool(points: OrientedPoints, cell: float) -> OrientedPoints:
    """One point for each part in each cube of side `cell`, sorted by part."""
    return merge(points, cells_of(points, cell))


def pool_to_count(points: OrientedPoints, count: int) -> OrientedPoints:
    """At most `count` points, and not many fewer."""
    if len(points) <= count:
        return points
    cell = 3 * np.linalg.norm(points.positions.std(axis=0)) / np.sqrt(count)
    # Cubes as wide as the cloud cannot merge it further, as parts stay apart.
    while (found := (cells := cells_of(points, cell)).max() + 1) > count and cell < np.ptp(points.positions):
        cell *= max(1.1, (found / count) ** (1 / 3))
    return merge(points, cells)


def cells_of(points: OrientedPoints, cell: float) -> np.ndarray:
    """The number of each point's cube, counting occupied cubes only."""
    index = np.floor(points.positions / cell).astype(np.int64)
    index = np.column_stack([parts_of(points), index])
    index -= index.min(axis=0)
    cells = np.unique(np.ravel_multi_index(index.T, index.max(axis=0) + 1), return_inverse=True)[1]
    if points.orientation is not Orientation.NORMAL:
        return cells
    # The two walls of a thin lobe can share a cube; their normals would cancel.
    facing = np.einsum("ni,ni->n", points.directions, _main_axes(points, cells)[cells]) > 0
    return np.unique(2 * cells + facing, return_inverse=True)[1]


def merge(points: OrientedPoints, groups: np.ndarray) -> OrientedPoints:
    """Each group's centre of mass, main direction and total weight."""
    weights = np.bincount(groups, points.weights)
    positions = _sums(groups, points.positions * points.weights[:, None]) / weights[:, None]
    if points.orientation is Orientation.NORMAL:
        directions = _unit(_sums(groups, points.directions * points.weights[:, None]))
    else:
        directions = _main_axes(points, groups)
    parts = np.empty(len(weights), int)
    parts[groups] = parts_of(points)
    return OrientedPoints(positions, directions, weights, points.orientation, parts=parts)


def parts_of(points: OrientedPoints) -> np.ndarray:
    return np.zeros(len(points), int) if points.parts is None else points.parts


def spacing_of(points: OrientedPoints) -> float:
    """The typical distance from a point to its nearest neighbour."""
    probes = points.positions[:: max(1, len(points) // 2000)]
    tree = cKDTree(points.positions, balanced_tree=False, compact_nodes=False)
    return float(np.median(tree.query(probes, 2)[0][:, 1]))


def _main_axes(points: OrientedPoints, groups: np.ndarray) -> np.ndarray:
    """The leading eigenvector of each group's sum of m m^T. Power steps are far quicker here than `eigh`."""
    rows, columns = np.triu_indices(3)
    products = points.directions[:, rows] * points.directions[:, columns] * points.weights[:, None]
    scatter = _sums(groups, products)[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
    axes = scatter[np.arange(len(scatter)), np.einsum("nii->ni", scatter).argmax(axis=1)]
    for _ in range(4):
        axes = np.einsum("nij,nj->ni", scatter, axes)
    return _unit(axes)


def _sums(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(groups, column) for column in values.T], axis=1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ni,ni->n", vectors, vectors)).clip(1e-300)[:, None]
