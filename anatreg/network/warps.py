"""Random deformations of the unit sphere.

A warp at level L moves each point of a 3 x 3 x 3 lattice over [-1, 1]^3 by up to L along each axis, uniformly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

FLOW_STEPS = 8


@dataclass(frozen=True)
class Splines:
    """B thin-plate splines, u(x) = sum_k w_k |x - c_k| + A x + t."""

    coefficients: Tensor  # (B, 27 + 4, 3)

    @classmethod
    def random(cls, levels: np.ndarray, rng: np.random.Generator) -> "Splines":
        """One spline for each of the (B,) levels."""
        moves = rng.uniform(-1, 1, (len(levels), len(_controls()), 3)) * levels[:, None, None]
        return cls(_interpolator() @ torch.tensor(moves, dtype=torch.float32))

    def displace(self, points: Tensor) -> Tensor:
        """x + u(x) for (B, N, 3) points: the paper's warp. From about level 0.8 on, it folds."""
        return points + self._field(points)

    def flow(self, points: Tensor) -> Tensor:
        """Follow u as a velocity for unit time. Each step is too short to fold, so the whole does not."""
        for _ in range(FLOW_STEPS):
            points = points + self._field(points) / FLOW_STEPS
        return points

    def _field(self, points: Tensor) -> Tensor:
        weights, linear, shift = self.coefficients.split([len(_controls()), 3, 1], dim=1)
        return torch.cdist(points, _controls()[None]) @ weights + points @ linear + shift


@cache
def _controls() -> Tensor:
    return torch.cartesian_prod(*[torch.linspace(-1, 1, 3)] * 3)


@cache
def _interpolator() -> Tensor:
    """(31, 27): from the control points' moves to the coefficients of the spline through them."""
    controls = _controls().double()
    affine = torch.nn.functional.pad(controls, (0, 1), value=1)
    rows = torch.cat([torch.cdist(controls, controls), affine], dim=1)
    system = torch.cat([rows, torch.nn.functional.pad(affine.T, (0, 4))])
    return torch.linalg.inv(system)[:, : len(controls)].float()
