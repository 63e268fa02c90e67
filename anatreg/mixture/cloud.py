"""Points as the engine holds them: float32 on its device, coordinates first so that sums run along memory."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from anatreg.devices import on_device
from anatreg.mixture.pooling import parts_of
from anatreg.points import Orientation, OrientedPoints

# A cube crossed by twice the vessel says more than one crossed by a single vessel, but not twice as much.
WEIGHT_POWER = 0.7


def columns(vectors: np.ndarray, device: torch.device) -> Tensor:
    """(N, 3) to (3, N)."""
    return on_device(vectors.T, device)


@dataclass(frozen=True)
class Cloud:
    positions: Tensor  # (3, N)
    directions: Tensor  # (3, N)
    weights: Tensor  # (N,), about 1: how many observations a point counts as
    orientation: Orientation
    part_sizes: list[int]

    @classmethod
    def of(cls, points: OrientedPoints, device: torch.device) -> "Cloud":
        """`points` are sorted by part."""
        _, parts, sizes = np.unique(parts_of(points), return_inverse=True, return_counts=True)
        weights = (points.weights / (np.bincount(parts, points.weights) / sizes)[parts]) ** WEIGHT_POWER
        tensors = (columns(values, device) for values in (points.positions, points.directions, weights))
        positions, directions, counts = tensors
        return cls(positions, directions, counts, points.orientation, sizes.tolist())


@dataclass(frozen=True)
class Clusters:
    """A hundred or so neighbourhoods, the same at every level."""

    positions: Tensor  # (3, C)
    members: Tensor  # (M,), the cluster of each point

    @classmethod
    def of(cls, middles: np.ndarray, points: np.ndarray, device: torch.device) -> "Clusters":
        return cls(columns(middles, device), torch.as_tensor(cKDTree(middles).query(points)[1], device=device))

    def sums(self, values: Tensor) -> Tensor:
        """(..., M) to (..., C)."""
        return values.new_zeros(*values.shape[:-1], self.positions.shape[1]).index_add_(-1, self.members, values)
