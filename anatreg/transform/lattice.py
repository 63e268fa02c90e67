"""B-splines on a regular lattice."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from anatreg.devices import CPU, on_device, on_host

ZERO_LAYERS = 3  # of coefficients on every face, which bring a spline to rest before ITK's valid region ends


def expand(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Applies one matrix along each axis: (C, a, b, c) to (A, B, C', C). Cycling the axes makes it three products."""
    channels = values.shape[0]
    for matrix in reversed(matrices):
        values = matrix.mm(values.reshape(-1, matrix.shape[1]).T)
    return values.view(*(matrix.shape[0] for matrix in matrices), channels)


def contract(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """The transpose of `expand`, to (C, a b c)."""
    channels = values.shape[-1]
    for matrix in matrices:
        values = values.view(matrix.shape[0], -1).T.mm(matrix)
    return values.view(channels, -1)


def interpolating(values: np.ndarray) -> Tensor:
    """The coefficients of the cubic spline that has (A, B, C, 3) `values` at the nodes inside its zero layers."""
    at_nodes = [(4 * np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)) / 6 for count in values.shape[:3]]
    matrices = [np.pad(np.linalg.inv(matrix), [(ZERO_LAYERS, ZERO_LAYERS), (0, 0)]) for matrix in at_nodes]
    return expand(on_device(np.moveaxis(values, -1, 0), CPU), [on_device(matrix, CPU) for matrix in matrices])


def spline_weights(fraction: Tensor) -> Tensor:
    """(..., 4): the weights of the nodes at -1, 0, 1 and 2 for a point `fraction` past node 0."""
    rest = 1 - fraction
    inner = [4 + part.square() * (3 * part - 6) for part in (fraction, rest)]
    return torch.stack([rest**3, *inner, fraction**3], dim=-1) / 6


def spline_slopes(fraction: Tensor) -> Tensor:
    """The derivative of `spline_weights`."""
    rest = 1 - fraction
    return (
        torch.stack([-rest.square(), fraction * (3 * fraction - 4), rest * (4 - 3 * rest), fraction.square()], -1) / 2
    )


def quadratic_weights(fraction: Tensor) -> Tensor:
    """(..., 3): the weights of the nodes at -1, 0 and 1 for a point `fraction` past -1/2."""
    before, after = (fraction - 1).square() / 2, fraction.square() / 2
    return torch.stack([before, 1 - before - after, after], dim=-1)


def bag_sums(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor | None = None) -> Tensor:
    """The sum of `table`'s `rows`, times their `weights`, from each of `starts` to the next."""
    return torch.embedding_bag(table.contiguous(), rows, starts, per_sample_weights=weights)[0]


def sorted_runs(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The order that sorts int32 `keys`, and where in it each key below `count` starts."""
    keys, order = keys.sort(stable=True)
    every_key = torch.arange(count, device=keys.device, dtype=torch.int32)
    return order.int(), torch.searchsorted(keys, every_key, out_int32=True)


class SplineSampler:
    """The sparse matrix that takes a lattice's coefficients to the spline's values at fixed points."""

    def __init__(self, coordinates: Tensor, shape: Sequence[int], degree: int = 3) -> None:
        """`coordinates` (N, 3) are in node spacings, from 1 to below shape - 2. The degree is 2 or 3."""
        self._shape, self._taps = tuple(shape), (degree + 1) ** 3
        coordinates = coordinates if degree == 3 else coordinates + 0.5
        corner = coordinates.floor()
        x, y, z = (spline_weights if degree == 3 else quadratic_weights)(coordinates - corner).permute(1, 2, 0)
        self._weights = (x[:, None, None] * (y[:, None] * z)).view(self._taps, -1).T.flatten()
        steps = torch.arange(-1, degree, device=coordinates.device, dtype=torch.int32)
        offsets = self._flat(steps[:, None, None], steps[:, None], steps).flatten()
        self._nodes = (self._flat(*corner.int().T)[:, None] + offsets).flatten()
        self._starts = torch.arange(0, len(self._nodes), self._taps, device=coordinates.device, dtype=torch.int32)

    def sample(self, coefficients: Tensor) -> Tensor:
        """(A, B, C', C) to (N, C)."""
        return bag_sums(coefficients.reshape(-1, coefficients.shape[-1]), self._nodes, self._starts, self._weights)

    def splat(self, values: Tensor) -> Tensor:
        """The transpose of `sample`. It gathers in a fixed order, so it repeats exactly, which a scatter would not."""
        return bag_sums(values, *self._by_node).view(*self._shape, -1)

    @cached_property
    def _by_node(self) -> tuple[Tensor, Tensor, Tensor]:
        count = torch.Size(self._shape).numel()
        if on_host(self._nodes):  # SciPy transposes by counting, in a third of the time of a sort
            ends = np.arange(0, len(self._nodes) + 1, self._taps, dtype=np.int32)
            matrix = csr_array((self._weights.numpy(), self._nodes.numpy(), ends), (len(self._starts), count)).tocsc()
            return torch.from_numpy(matrix.indices), torch.from_numpy(matrix.indptr[:-1]), torch.from_numpy(matrix.data)
        order, starts = sorted_runs(self._nodes, count)
        points = torch.arange(len(self._starts), device=order.device, dtype=torch.int32)
        points = points[:, None].expand(-1, self._taps).flatten()
        return points.index_select(0, order), starts, self._weights.index_select(0, order)

    def _flat(self, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        return (x * self._shape[1] + y) * self._shape[2] + z
