"""What the networks read: batches of equally many points, in the frame of the moving shape."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.frame import principal_axes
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
        centre, _, axes, along = principal_axes(shape)
        # The weights were trained with the least lopsided axis keeping the frame right-handed.
        axes[:, ((along * along * along) @ shape.weights).argmin()] *= np.sign(np.linalg.det(axes))
        return cls(centre, axes, float(np.einsum("in,in->n", along, along).max() ** 0.5))

    def enter(self, shape: OrientedPoints) -> OrientedPoints:
        positions = (shape.positions - self.centre) @ self.axes / self.radius
        return OrientedPoints(
            positions, shape.directions @ self.axes, shape.weights / self.radius**2, shape.orientation
        )

    def leave(self, positions: np.ndarray) -> np.ndarray:
        return self.radius * positions @ self.axes.T + self.centre


def farthest_points(positions: Tensor, count: int) -> Tensor:
    """(B, count) indices into (B, N, 3): the first point, then each time the one farthest from those before it."""
    return torch.from_numpy(np.stack([_farthest_points(cloud, count) for cloud in positions.numpy()]))


def _farthest_points(positions: np.ndarray, count: int) -> np.ndarray:
    # |x - y|^2 = (x, |x|^2, 1) . (-2 y, 1, |y|^2), which makes each step one product.
    squares, ones = np.square(positions).sum(axis=1, keepdims=True), np.ones_like(positions[:, :1])
    rows, columns = np.hstack([positions, squares, ones]), np.hstack([-2 * positions, ones, squares]).T.copy()
    chosen, gaps = [0], rows[0].dot(columns)
    for _ in range(1, count):
        chosen.append(int(gaps.argmax()))
        np.minimum(gaps, rows[chosen[-1]].dot(columns), out=gaps)
    return np.array(chosen)


def take(values: Tensor, indices: Tensor) -> Tensor:
    """(B, K, C): rows (B, K) of (B, N, C)."""
    return values.take_along_dim(indices[..., None], dim=1)


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """(B, N, M) between (B, N, 3) and (B, M, 3)."""
    lengths = first.square().sum(-1)[:, :, None] + second.square().sum(-1)[:, None]
    return torch.baddbmm(lengths, first, second.mT, alpha=-2).clamp_min(0)
