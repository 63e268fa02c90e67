"""The smooth field that best agrees with weighted votes, as a differentiable least-squares solve."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from anatreg.network.clouds import squared_distances

KERNELS = ((16, 1.6), (36, 0.7))  # anchors and Gaussian width, in root-mean-square radii
GROUP_SIZES = (1, 3, *(anchors for anchors, _ in KERNELS))  # shift, linear, wide, narrow


class SmoothBasis:
    """K functions of position over a moving shape. A field is u(x) = basis(x) @ C, with C of shape (B, K, 3).

    The Gaussians are whitened, so that |C|^2 over a group is the field's norm under that group's kernel.
    """

    def __init__(self, positions: Tensor) -> None:
        self.positions = positions
        self.anchors = torch.cat([positions[:, :anchors] for anchors, _ in KERNELS], dim=1)
        self.falloff = torch.cat([positions.new_full((anchors,), 0.5 / width**2) for anchors, width in KERNELS])
        gram = self._gaussians(self.anchors) * (self.falloff[:, None] == self.falloff)
        identity = torch.eye(len(self.falloff), device=positions.device)
        factor = torch.linalg.cholesky_ex(gram + 1e-3 * identity).L
        self.whitening = torch.linalg.solve_triangular(factor, identity, upper=False).mT
        self.values = self.at(positions)
        offsets = self.anchors[:, None] - positions[:, :, None]
        self.slopes = (2 * (self.falloff * self._gaussians(positions))[..., None] * offsets).mT.flatten(1, 2)

    def at(self, points: Tensor) -> Tensor:
        """(B, N, K) for (B, N, 3) points."""
        return torch.cat([torch.ones_like(points[..., :1]), points, self._gaussians(points) @ self.whitening], dim=-1)

    def carry(self, normals: Tensor, coefficients: Tensor) -> Tensor:
        """The moving shape's normals under x + u(x): the Jacobian's cofactor matrix times each."""
        bending = (self.slopes @ (self.whitening @ coefficients[:, 4:])).unflatten(1, (-1, 3))
        columns = bending + (coefficients[:, 1:4] + torch.eye(3, device=normals.device))[:, None]
        cofactors = torch.linalg.cross(columns.roll(-1, dims=2), columns.roll(-2, dims=2))
        return normalize((normals[..., None] * cofactors).sum(2), dim=-1)

    def _gaussians(self, points: Tensor) -> Tensor:
        return torch.exp(-(self.falloff * squared_distances(points, self.anchors)).clamp_max(30))


def fit_field(
    basis: Tensor, votes: Tensor, normals: Tensor, weights: Tensor, stiffness: Tensor, previous: Tensor
) -> Tensor:
    """The (B, K, 3) coefficients C that minimise, with r_i = basis_i C - vote_i,

        mean_i (a_i |r_i|^2 + b_i (n_i . r_i)^2) + sum_k (s_k |C_k|^2 + d_k |C_k - previous_k|^2).

    basis is (B, N, K); votes and normals n are (B, N, 3); weights (a, b) are (B, N, 2);
    stiffness (s, d) is (B, 2, 4), one value for each group of the basis.
    """
    anywhere, across = (weights / basis.shape[1]).split(1, dim=-1)
    groups = zip(stiffness.split(1, dim=-1), GROUP_SIZES, strict=True)
    to_rest, to_previous = torch.cat([values.expand(-1, -1, size) for values, size in groups], dim=-1).unbind(1)

    with torch.no_grad():
        along_normals = ((across.sqrt() * normals)[..., None] * basis[:, :, None]).flatten(2)
        shared = basis.mT @ (anywhere * basis) + torch.diag_embed(to_rest + to_previous)
        per_axis = torch.eye(3, device=basis.device)[:, None, :, None] * shared[:, None, :, None]
        system = along_normals.mT @ along_normals + per_axis.flatten(3).flatten(1, 2)
        system.diagonal(dim1=1, dim2=2).mul_(1 + 1e-5)  # keeps float32 from failing the factorisation
        factor = torch.linalg.cholesky_ex(system).L

    def newton_step(start: Tensor) -> Tensor:
        misses = votes - basis @ start
        pulls = anywhere * misses + across * normals * (normals * misses).sum(-1, keepdim=True)
        downhill = basis.mT @ pulls - to_rest[..., None] * start + to_previous[..., None] * (previous - start)
        half = torch.linalg.solve_triangular(factor, downhill.mT.flatten(1)[..., None], upper=False)
        return start + torch.linalg.solve_triangular(factor.mT, half, upper=True).view(len(start), 3, -1).mT

    # One step reaches the minimum. A second, from there, has the exact gradient without that of the large matrix.
    with torch.no_grad():
        minimum = newton_step(previous)
    return newton_step(minimum) if torch.is_grad_enabled() else minimum
