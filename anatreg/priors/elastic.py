"""The elastic prior: an organ as a solid with a free surface. Lengths are in radii of the organ.

The displacement is interpolated between a few dozen nodes by the polyharmonic spline |x|^3, so the body needs no mesh.
With F = I + grad u, and R the rotation nearest to F, the corotational energy is the mean over the interior of

    |F - R|^2 + lambda / 2 (trace(R^T F) - 3 - growth)^2.

`growth` is 0 if the organ keeps its volume, and otherwise the mean of the trace, so that only uneven swelling costs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from torch import Tensor

from anatreg.clouds.nearest import farthest_points
from anatreg.priors.interior import Interior

NODES = 48
POISSON_RATIO = 0.25
LAME = 2 * POISSON_RATIO / (1 - 2 * POISSON_RATIO)  # lambda, for a shear modulus of 1
IDENTITY = np.eye(3, dtype=np.float32)[..., None]


@dataclass(frozen=True)
class ElasticPrior:
    """The energy near one state, as (u - rest)^T stiffness (u - rest) / 2 for the displacements u at the nodes."""

    nodes: Tensor  # (3, B)
    rest: Tensor  # (3, B)
    stiffness: Tensor  # (3 B, 3 B)

    def forces(self, stretch: Tensor) -> Tensor:
        return self.stiffness.mv(stretch.flatten()).view(3, -1)


class ElasticBody:
    """Displacements of the nodes are (3, B). Matrices act on them flattened."""

    def __init__(self, interior: Interior) -> None:
        self.cells, self.shares = interior.centres, interior.fill / interior.fill.sum()
        self.nodes = farthest_points(self.cells[interior.fill > 0.2 * interior.fill.max()], NODES)
        count, affine = len(self.nodes), np.c_[np.ones(len(self.nodes)), self.nodes]
        system = np.block([[cdist(self.nodes, self.nodes) ** 3, affine], [affine.T, -1e-9 * np.eye(4)]])
        self._cardinal = np.linalg.inv(system)[:, :count]
        self.values, self._slopes = self.shape_functions(self.cells)

    def shape_functions(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(B, N), each node's weight at (N, 3) points, and (3, B, N), its gradient."""
        radial, affine = np.split(self._cardinal.T.astype(np.float32), [len(self.nodes)], axis=1)
        distances = cdist(self.nodes, points).astype(np.float32)
        offsets = points.T[:, None].astype(np.float32) - self.nodes.T[..., None]
        values = radial @ (distances * distances * distances) + affine[:, 1:] @ points.T.astype(np.float32)
        return values + affine[:, :1], radial @ (3 * distances * offsets) + affine[:, 1:].T[..., None]

    def stiffness(self, keeps_volume: bool) -> np.ndarray:
        """Half the energy's Hessian at rest."""
        if keeps_volume:
            return self._stiffness
        dilation = (self._slopes @ self.shares).ravel()
        return self._stiffness - (LAME / 2 + 1 / 3) * np.outer(dilation, dilation)

    def energy(self, displacements: np.ndarray, keeps_volume: bool) -> tuple[float, np.ndarray, float]:
        """The energy, half its gradient, and the mean of |R - I|^2."""
        gradients = deformation_gradients(displacements, self._slopes)
        rotations = nearest_rotations(gradients)
        swelling = (gradients * rotations).sum(axis=(0, 1)) - 3
        growth = 0 if keeps_volume else swelling @ self.shares
        strain, swelling = gradients - (1 + growth / 3) * rotations, swelling - growth
        stress = (strain + LAME / 2 * swelling * rotations) * self.shares
        energy = (np.square(strain).sum(axis=(0, 1)) + LAME / 2 * swelling**2) @ self.shares
        forces = (stress.swapaxes(0, 1) @ self._slopes.swapaxes(1, 2)).sum(axis=0)
        return float(energy), forces, float(np.square(rotations - IDENTITY).sum(axis=(0, 1)) @ self.shares)

    @cached_property
    def laplacian(self) -> np.ndarray:
        """(B, B): the mean of |grad u|^2, for one component of u."""
        return np.einsum("iaib->ab", self._products)

    @cached_property
    def _products(self) -> np.ndarray:
        """(3, B, 3, B): the means of the products of two shape functions' slopes."""
        weighted = (self._slopes * np.sqrt(self.shares)).reshape(-1, len(self.shares))
        return (weighted @ weighted.T).reshape(2 * self._slopes.shape[:2])

    @cached_property
    def _stiffness(self) -> np.ndarray:
        mixed = (LAME * self._products + self._products.swapaxes(0, 2)).reshape(3 * len(self.nodes), -1)
        return (mixed + np.kron(IDENTITY[..., 0], self.laplacian)) / 2


def deformation_gradients(displacements: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(3, 3, N): F, where the shape functions have these (3, B, N) slopes."""
    return (displacements @ slopes).swapaxes(0, 1) + IDENTITY


def cofactors(matrices: np.ndarray) -> np.ndarray:
    """det(F) F^-T for each of (3, 3, N), which is how F turns a normal."""
    ahead, behind = matrices[[1, 2, 0]], matrices[[2, 0, 1]]
    return ahead[:, [1, 2, 0]] * behind[:, [2, 0, 1]] - ahead[:, [2, 0, 1]] * behind[:, [1, 2, 0]]


def nearest_rotations(matrices: np.ndarray) -> np.ndarray:
    """The polar factor of each of (3, 3, N). Adding cofactors evens the singular values out, even in a fold."""
    for _ in range(4):
        matrices = matrices + cofactors(matrices)
        matrices = matrices * np.sqrt(3 / np.square(matrices).sum(axis=(0, 1)).clip(1e-12))
    return matrices
