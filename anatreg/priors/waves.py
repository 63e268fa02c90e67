"""The basis of the displacement that the engine solves for.

    u(x) = b + A x + sum_k theta_k phi_k(x)

The phi_k are the sine waves of a box well around both inputs, so the field fades to zero at its walls. Giving each
theta_k a Gaussian prior makes u a Gaussian process whose kernel is G = sum_k s_k^2 phi_k phi_k^T, and G needs no
matrix: three small products take the theta_k to B-spline coefficients, and a sparse one takes those to the points.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import on_device
from anatreg.transform.lattice import ZERO_LAYERS, contract, expand

AFFINE_TERMS = 4
NODES_PER_HALF_WAVE = 1.2
FEWEST_INTERVALS = 12
MOST_WAVES = 150_000  # bounds the memory when a stray point makes the box huge
BORDER = ZERO_LAYERS - 1  # nodes outside the box; those on its walls are zero too


@dataclass(frozen=True)
class Box:
    """Reaches `margin` past the anatomy on every side."""

    low: np.ndarray
    size: np.ndarray
    margin: float

    @classmethod
    def around(cls, positions: Tensor, margin: float) -> "Box":
        low, high = np.array(torch.stack(positions.aminmax(dim=1)).tolist())
        return cls(low - margin, high - low + 2 * margin, margin)


class Waves:
    """The box's sine waves down to a wavelength, and the lattice that carries them."""

    def __init__(self, box: Box, wavelength: float) -> None:
        """An infinite `wavelength` leaves no waves."""
        self.box, self.wavelength, self.bends = box, wavelength, math.isfinite(wavelength)
        wavelength = max(wavelength, 2 * (box.size.prod() / MOST_WAVES) ** (1 / 3))
        self.counts = tuple(np.ceil(2 * box.size / wavelength).astype(int).tolist())
        self.intervals = np.ceil(NODES_PER_HALF_WAVE * np.array(self.counts)).astype(int).clip(FEWEST_INTERVALS)
        self.spacing = box.size / self.intervals
        self.origin = box.low - BORDER * self.spacing
        self._by_axis = [np.pi / size * np.arange(1, n + 1) for n, size in zip(self.counts, box.size, strict=True)]
        x, y, z = (np.square(numbers, dtype=np.float32) for numbers in self._by_axis)
        self.wavenumbers = np.sqrt(x[:, None, None] + y[:, None] + z).ravel()

    def at(self, positions: np.ndarray, counts: Sequence[int]) -> np.ndarray:
        """(prod(counts), N): the first `counts` waves of each axis at `positions` (3, N)."""
        x, y, z = (self._along(axis, positions[axis])[: counts[axis]] for axis in range(3))
        return (x[:, None, None] * (y[:, None] * z)).reshape(-1, positions.shape[1])

    def node_positions(self) -> list[np.ndarray]:
        """Where the lattice's planes lie along each axis."""
        axes = zip(self.origin, self.spacing, self.intervals, strict=True)
        return [origin + spacing * np.arange(count + 1 + 2 * BORDER) for origin, spacing, count in axes]

    def spline_matrices(self, degree: int) -> list[np.ndarray]:
        """For each axis, (nodes, waves): the coefficients of the B-splines that follow its waves."""
        matrices = []
        for axis, nodes in enumerate(self.node_positions()):
            smoothing = np.sinc(self._by_axis[axis] * self.spacing[axis] / (2 * np.pi)) ** (degree + 1)
            matrices.append(self._along(axis, nodes).T / smoothing)
            matrices[-1][:ZERO_LAYERS] = matrices[-1][-ZERO_LAYERS:] = 0
        return matrices

    def of_splines(self, spacing: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        """For each axis, (nodes, waves): how much of each wave the cubic B-splines of another lattice hold."""
        matrices = []
        for axis, (step, count) in enumerate(zip(spacing, nodes, strict=True)):
            places = self.box.low[axis] + step * (np.arange(count) - BORDER)
            matrices.append(step * self._along(axis, places).T * np.sinc(self._by_axis[axis] * step / (2 * np.pi)) ** 4)
        return matrices

    def adopt(self, parameters: Tensor, other: "Waves") -> Tensor:
        """The same field as `parameters` (3, 4 + waves) of another basis, less any waves that this one lacks."""
        adopted = parameters.new_zeros(3, AFFINE_TERMS + len(self.wavenumbers))
        adopted[:, :AFFINE_TERMS] = parameters[:, :AFFINE_TERMS]
        shared = slice(None), *(slice(min(pair)) for pair in zip(self.counts, other.counts, strict=True))
        old = parameters[:, AFFINE_TERMS:].unflatten(1, other.counts)
        adopted[:, AFFINE_TERMS:].unflatten(1, self.counts)[shared] = old[shared]
        return adopted

    def of_gaussians(self, axis: int, middles: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """(waves, B): the weights that add up to exp(-(x - middle)^2 / (2 width^2)) along one axis."""
        fading = np.exp(-((self._by_axis[axis][:, None] * widths) ** 2) / 2)
        return math.sqrt(2 * math.pi) * widths * fading * self._along(axis, middles)

    def _along(self, axis: int, places: np.ndarray) -> np.ndarray:
        """(waves, N): one axis's orthonormal waves."""
        phases = self._by_axis[axis][:, None] * (places - self.box.low[axis])
        return np.sin(phases) * math.sqrt(2 / self.box.size[axis])


class SplineMap:
    """The linear map from the waves' weights (3, waves) to B-spline coefficients (A, B, C, 3)."""

    def __init__(
        self, waves: Waves, degree: int, device: torch.device, part: tuple[slice, ...] = (slice(None),) * 3
    ) -> None:
        """`part` picks from the lattice."""
        matrices = zip(waves.spline_matrices(degree), part, strict=True)
        self._matrices = [on_device(matrix[rows], device) for matrix, rows in matrices]
        self.shape = [len(matrix) for matrix in self._matrices]

    def coefficients(self, weights: Tensor) -> Tensor:
        return expand(weights, self._matrices)

    def transposed(self, nodes: Tensor) -> Tensor:
        return contract(nodes, self._matrices)
