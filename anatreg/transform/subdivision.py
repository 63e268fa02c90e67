"""A smooth map at every voxel of a block, from its exact values at a few.

The map is found on a coarse lattice, whose spacing is then halved down to the voxels (interpolating subdivision, after
Deslauriers and Dubuc). A cubic through four nodes predicts each new one. The exact map replaces the prediction only
near the nodes where the last prediction missed.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy.ndimage import maximum_filter

from anatreg.threads import one_thread
from anatreg.transform.lattice import expand

ExactMap = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""From voxel indices (N, 3), and the values predicted there if there are any, to the true values (N, 3)."""


@one_thread()
def subdivided(exact: ExactMap, shape: np.ndarray, strides: np.ndarray, largest_miss: np.ndarray) -> np.ndarray:
    """(*shape, 3). The first lattice's `strides` are powers of two. `largest_miss` has an entry for each component."""
    is_rough = np.ones(-((1 - shape) // strides) + 1, bool)
    values = exact(np.argwhere(is_rough) * strides, None).reshape(*is_rough.shape, 3)
    while (is_halved := strides > 1).any():
        strides = np.maximum(strides // 2, 1)
        matrices = list(map(_halving, is_rough.shape, is_halved.tolist()))
        values = expand(torch.from_numpy(values).movedim(-1, 0), matrices).numpy()
        nodes = _new_nodes_near(is_rough, is_halved)
        is_rough, at_nodes = np.zeros(values.shape[:3], bool), tuple(nodes.T)
        if len(nodes):
            found = exact(nodes * strides, predicted := values[at_nodes])
            values[at_nodes], is_rough[at_nodes] = found, np.linalg.norm((found - predicted) / largest_miss, axis=1) > 1
    return values[tuple(map(slice, shape))]


@cache
def _halving(count: int, is_halved: bool) -> torch.Tensor:
    """The matrix that keeps `count` nodes, and puts between each two the cubic through the nearest four."""
    if not is_halved:
        return torch.from_numpy(np.eye(count))
    matrix, taps = np.zeros((2 * count - 1, count)), min(count, 4)
    matrix[::2] = np.eye(count)
    for gap in range(count - 1):
        nodes = np.clip(gap - 1, 0, count - taps) + np.arange(taps)
        matrix[2 * gap + 1, nodes] = np.linalg.inv(np.vander(nodes - gap - 0.5))[-1]
    return torch.from_numpy(matrix)


def _new_nodes_near(is_rough: np.ndarray, is_halved: np.ndarray) -> np.ndarray:
    """(N, 3): the nodes that halving adds in the cells around each rough node."""
    if not is_rough.any():
        return np.empty((0, 3), int)
    is_near = maximum_filter(is_rough, 3)  # a prediction can hit by chance
    for axis in np.flatnonzero(is_halved).tolist():
        twice = np.moveaxis(is_near.repeat(2, axis), axis, 0)
        is_near = np.moveaxis(twice[:-1] | twice[1:], 0, axis)
    is_near[tuple(slice(None, None, 1 + halved) for halved in is_halved)] = False
    return np.argwhere(is_near)
