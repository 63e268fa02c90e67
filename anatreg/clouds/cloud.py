"""Points as the engine holds them: float32 on its device, coordinates first so that sums run along memory."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.groups import Groups
from anatreg.devices import on_device
from anatreg.points import Orientation, OrientedPoints
from anatreg.transform.warp import affine_from

# A cube crossed by twice the vessel says more than one crossed by a single vessel, but not twice as much.
WEIGHT_POWER = 0.7


def columns(vectors: np.ndarray, device: torch.device) -> Tensor:
    """(N, 3) to (3, N)."""
    return on_device(vectors.T, device)


def dots(first: Tensor, second: Tensor) -> Tensor:
    """Along the first axis."""
    return (first * second).sum(0)


def unit(vectors: Tensor) -> Tensor:
    return vectors * dots(vectors, vectors).clamp_min_(1e-30).rsqrt_()


def every_nth(count: int, most: int) -> slice:
    """An even choice of at most `most` items."""
    return slice(None, None, -(-count // most))


@dataclass(frozen=True)
class Cloud:
    positions: Tensor  # (3, N)
    directions: Tensor  # (3, N)
    amounts: Tensor  # (N,), the length or area that a point stands for, in any unit
    radii: Tensor  # (N,), of the vessel; zero where there is none
    orientation: Orientation
    parts: Tensor | None = None  # (N,); None if there is only one

    @classmethod
    def of(
        cls,
        points: OrientedPoints,
        device: torch.device,
        origin: np.ndarray | float = 0.0,
        length: float = 1.0,
        axes: np.ndarray | None = None,
    ) -> "Cloud":
        """The points relative to `origin`, in units of `length`, along the columns of `axes`."""
        values = np.empty((8, len(points)), np.float32)
        np.subtract(points.positions.T, np.reshape(origin, (-1, 1)), out=values[:3])
        values[3:6], values[6] = points.directions.T, points.weights / points.weights.mean()
        values[7] = 0 if points.radii is None else points.radii
        tensor = on_device(values, device)
        parts = None if points.parts is None or not np.ptp(points.parts) else torch.tensor(points.parts, device=device)
        cloud = cls(tensor[:3], tensor[3:6], tensor[6], tensor[7], points.orientation, parts)
        return cloud.moved(affine_from((np.eye(3) if axes is None else axes.T) / length, np.zeros(3)))

    def moved(self, matrix: np.ndarray) -> "Cloud":
        """After a rigid motion and a change of unit."""
        scale = float(np.linalg.norm(matrix[0, :3]))
        rotation = matrix[:3, :3] / scale
        linear, shift, turn = on_device(np.hstack([matrix[:3], rotation]), self.positions.device).split([3, 1, 3], 1)
        positions, directions = shift.addmm(linear, self.positions), turn.mm(self.directions)
        return replace(self, positions=positions, directions=directions, radii=self.radii * scale)

    def only(self, kept: Tensor | slice) -> "Cloud":
        values = self.positions[:, kept], self.directions[:, kept], self.amounts[kept], self.radii[kept]
        return Cloud(*values, self.orientation, None if self.parts is None else self.parts[kept])

    def __len__(self) -> int:
        return self.positions.shape[1]

    @property
    def is_surface(self) -> bool:
        return self.orientation is not Orientation.TANGENT

    @cached_property
    def part_sizes(self) -> list[int]:
        """This and `weights` need the points sorted by part, as pooling leaves them."""
        return [len(self)] if self.parts is None else self.parts.unique_consecutive(return_counts=True)[1].tolist()

    @cached_property
    def by_part(self) -> Groups:
        """The parts in rising order."""
        return (
            Groups(torch.zeros_like(self.amounts, dtype=torch.long), 1) if self.parts is None else Groups.by(self.parts)
        )

    @cached_property
    def weights(self) -> Tensor:
        """(N,), about 1: how many observations a point counts as."""
        return torch.cat([part / part.mean() for part in self.amounts.split(self.part_sizes)]).pow_(WEIGHT_POWER)

    @cached_property
    def moments(self) -> Tensor:
        """(11, N): 1, radius, position, and the direction's xx, yy, zz, xy, yz and zx, each times the amount."""
        products = self.directions.square(), self.directions * self.directions.roll(-1, 0)
        rows = torch.cat([torch.ones_like(self.amounts[None]), self.radii[None], self.positions, *products])
        return rows.mul_(self.amounts)
