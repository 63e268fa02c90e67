"""What the networks read: batches of equally many points, in the frame of the moving shape."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatreg.points import OrientedPoints

CANDIDATES = 4  # random points to choose from, for each evenly spread one


@dataclass(frozen=True)
class Clouds:
    """B surfaces of N samples each. Any leading part of the N is itself evenly spread."""

    positions: Tensor  # (B, N, 3)
    normals: Tensor  # (B, N, 3)
    signed: Tensor  # (B,), whether the normals point outward

    def to(self, device: torch.device) -> "Clouds":
        return Clouds(self.positions.to(device), self.normals.to(device), self.signed.to(device))


@dataclass(frozen=True)
class UnitFrame:
    """Puts a shape in the unit sphere, centred and along its principal axes, whatever its pose and unit."""

    centre: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3), a rotation whose columns are the axes
    radius: float

    @classmethod
    def of(cls, shape: OrientedPoints) -> "UnitFrame":
        centre = np.average(shape.positions, axis=0, weights=shape.weights)
        offsets = shape.positions - centre
        axes = np.linalg.eigh((offsets.T * shape.weights) @ offsets).eigenvectors
        # An axis points toward the shape's longer tail. The least lopsided one is left to keep the frame right-handed.
        skews = shape.weights @ (offsets @ axes) ** 3
        axes *= np.where(skews < 0, -1, 1)
        axes[:, np.abs(skews).argmin()] *= np.sign(np.linalg.det(axes))
        return cls(centre, axes, float(np.linalg.norm(offsets, axis=1).max()))

    def enter(self, shape: OrientedPoints) -> OrientedPoints:
        positions = (shape.positions - self.centre) @ self.axes / self.radius
        return OrientedPoints(
            positions, shape.directions @ self.axes, shape.weights / self.radius**2, shape.orientation
        )

    def leave(self, positions: np.ndarray) -> np.ndarray:
        return self.radius * positions @ self.axes.T + self.centre


def farthest_points(positions: Tensor, count: int) -> Tensor:
    """(B, count) indices into (B, N, 3): the first point, then each time the one farthest from those before it."""
    coordinates = np.ascontiguousarray(positions.numpy().transpose(2, 0, 1))
    rows = np.arange(len(positions))
    chosen = np.zeros((len(positions), count), np.int64)
    gaps = np.full(positions.shape[:2], np.inf, np.float32)
    for index in range(1, count):
        offsets = coordinates - coordinates[:, rows, chosen[:, index - 1], None]
        np.minimum(gaps, np.einsum("abn,abn->bn", offsets, offsets), out=gaps)
        chosen[:, index] = gaps.argmax(axis=1)
    return torch.from_numpy(chosen)


def take(values: Tensor, indices: Tensor) -> Tensor:
    """(B, K, C): rows (B, K) of (B, N, C)."""
    return values.take_along_dim(indices[..., None], dim=1)


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """(B, N, M) between (B, N, 3) and (B, M, 3)."""
    lengths = first.square().sum(-1)[:, :, None] + second.square().sum(-1)[:, None]
    return torch.baddbmm(lengths, first, second.mT, alpha=-2).clamp_min(0)
