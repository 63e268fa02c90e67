"""The displacement that the engine solves for, and the kernel G that keeps it smooth.

    u(x) = b + A x + sum_k theta_k phi_k(x)

The phi_k are the sine waves of a box well around both inputs, so the field fades to zero at its walls. Giving each
theta_k a Gaussian prior makes u a Gaussian process whose kernel is G = sum_k s_k^2 phi_k phi_k^T, and G needs no
matrix: three small products take the theta_k to B-spline coefficients, and a sparse one takes those to the points.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import on_device
from anatreg.transform.lattice import ZERO_LAYERS, SplineSampler, contract, expand

AFFINE_TERMS = 4
NODES_PER_HALF_WAVE = 1.4
MOST_WAVES = 150_000  # bounds the memory when a stray point makes the box huge
BORDER = ZERO_LAYERS - 1  # nodes outside the box; those on its walls are zero too


@dataclass(frozen=True)
class Box:
    low: np.ndarray
    size: np.ndarray

    @classmethod
    def around(cls, positions: np.ndarray, margin: float) -> "Box":
        return cls(positions.min(axis=0) - margin, np.ptp(positions, axis=0) + 2 * margin)


class Waves:
    """The box's sine waves down to a wavelength, and the lattice that carries them."""

    def __init__(self, box: Box, wavelength: float, device: torch.device) -> None:
        """An infinite `wavelength` stands for no bending."""
        self.box, self.device, self.bends = box, device, math.isfinite(wavelength)
        wavelength = max(wavelength, 2 * (box.size.prod() / MOST_WAVES) ** (1 / 3))
        self.counts = tuple(np.ceil(2 * box.size / wavelength).astype(int).clip(1).tolist())
        intervals = np.ceil(NODES_PER_HALF_WAVE * np.array(self.counts)).astype(int).clip(12)
        self.spacing = box.size / intervals
        self.origin = box.low - BORDER * self.spacing
        self.matrices = [
            self.tensor(_coefficients(*axis)) for axis in zip(self.counts, intervals, box.size, strict=True)
        ]
        x, y, z = (
            self.tensor(np.pi * np.arange(1, n + 1) / size) for n, size in zip(self.counts, box.size, strict=True)
        )
        self.wavenumbers = (x[:, None, None].square() + y[:, None].square() + z.square()).sqrt().flatten()

    def tensor(self, values: np.ndarray) -> Tensor:
        return on_device(values, self.device)

    def at(self, positions: Tensor, counts: list[int]) -> Tensor:
        """(N, prod(counts)): the first `counts` waves of each axis at `positions` (3, N)."""
        x, y, z = (
            torch.sin((along - low)[:, None] * torch.arange(1, n + 1, device=self.device) * (math.pi / size))
            * math.sqrt(2 / size)
            for along, n, low, size in zip(
                positions, counts, self.box.low.tolist(), self.box.size.tolist(), strict=True
            )
        )
        return (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None]).flatten(1)

    def node_positions(self) -> list[Tensor]:
        """Where the lattice's planes lie along each axis."""
        axes = zip(self.origin, self.spacing, self.matrices, strict=True)
        return [self.tensor(origin + spacing * np.arange(len(matrix))) for origin, spacing, matrix in axes]

    def coefficients(
        self, parameters: Tensor, width: "LocalWidth | None", part: tuple[slice, ...] = (slice(None),) * 3
    ) -> Tensor:
        """(A, B, C, 3): the waves as B-spline coefficients, on a part of the lattice."""
        matrices = [matrix[rows] for matrix, rows in zip(self.matrices, part, strict=True)]
        waves = parameters[:, AFFINE_TERMS:]
        nodes = expand(waves, matrices)
        if width is not None:
            nodes.addcmul_(expand(waves * width.short_share, matrices), width.gain[part][..., None] - 1)
        return nodes

    def adopt(self, parameters: Tensor, other: "Waves") -> Tensor:
        """The same field as `parameters` (3, 4 + waves) of another basis, less any waves that this one lacks."""
        padding = [n for new, old in zip(self.counts[::-1], other.counts[::-1], strict=True) for n in (0, new - old)]
        waves = torch.nn.functional.pad(parameters[:, AFFINE_TERMS:].reshape(3, *other.counts), padding)
        return torch.cat([parameters[:, :AFFINE_TERMS], waves.flatten(1)], dim=1)


def _coefficients(count: int, intervals: int, size: float) -> np.ndarray:
    """(nodes, count): the B-spline coefficients of one axis's orthonormal waves."""
    phase = np.pi * np.arange(1, count + 1) / intervals
    values = np.sin(np.arange(intervals + 1)[:, None] * phase) * np.sqrt(2 / size)
    return np.pad(values * 3 / (2 + np.cos(phase)), [(BORDER, BORDER), (0, 0)])


@dataclass(frozen=True)
class LocalWidth:
    """Scales the short waves by a gain that varies in space, so the kernel is narrow where the gain is high.

    The kernel stays a sum of outer products, and hence positive definite.
    """

    gain: Tensor  # on the whole lattice
    short_share: Tensor  # of each wave, 0 to 1


class Field:
    """The linear map from parameters (3, 4 + waves) to displacements (3, M) at the mixture's centres."""

    def __init__(self, waves: Waves, positions: Tensor, width: LocalWidth | None = None) -> None:
        self.waves, self.positions, self.width = waves, positions, width
        self._affine_terms = affine_terms(positions)
        coordinates = (positions.T - waves.tensor(waves.origin)) / waves.tensor(waves.spacing)
        # The centres touch only the middle of the lattice.
        first, last = (coordinates.amin(0).floor() - 2).clamp_min(0), coordinates.amax(0).floor() + 4
        self._used = tuple(slice(int(a), int(b)) for a, b in zip(first.tolist(), last.tolist(), strict=True))
        self._matrices = [matrix[rows] for matrix, rows in zip(waves.matrices, self._used, strict=True)]
        self._sampler = SplineSampler(coordinates - first, [len(matrix) for matrix in self._matrices])

    def displacements(self, parameters: Tensor) -> Tensor:
        bends = self._sampler.sample(self.waves.coefficients(parameters, self.width, self._used))
        return torch.addmm(bends.T, parameters[:, :AFFINE_TERMS], self._affine_terms)

    def transposed(self, forces: Tensor) -> Tensor:
        nodes = self._sampler.splat(forces.T)
        waves = contract(nodes, self._matrices).flatten(1)
        if self.width is not None:
            extra = contract(nodes * (self.width.gain[self._used][..., None] - 1), self._matrices)
            waves.addcmul_(extra.flatten(1), self.width.short_share)
        return torch.cat([forces @ self._affine_terms.T, waves], dim=1)

    def jacobians(self, parameters: Tensor) -> Tensor:
        """(3, 3, M): d(x + u)_i / dx_j, by central differences, which is ample for turning directions."""
        slopes = torch.gradient(
            self.waves.coefficients(parameters, self.width, self._used),
            spacing=self.waves.spacing.tolist(),
            dim=(0, 1, 2),
        )
        linear = parameters[:, 1:AFFINE_TERMS] + torch.eye(3, device=parameters.device)
        return (
            self._sampler.sample(torch.stack(slopes, dim=-1).flatten(3)).T.contiguous().view(3, 3, -1)
            + linear[..., None]
        )


def affine_terms(positions: Tensor) -> Tensor:
    """(4, N): 1, x, y and z."""
    return torch.cat([torch.ones_like(positions[:1]), positions])
