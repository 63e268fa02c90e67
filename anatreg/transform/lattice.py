"""Cubic B-splines on a regular lattice."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

ZERO_LAYERS = 3  # of coefficients on every face, which bring a spline to rest before ITK's valid region ends


def expand(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Applies one matrix along each axis: (C, a, b, c) to (A, B, C', C). Cycling the axes makes it three products."""
    channels = len(values)
    for matrix in reversed(matrices):
        values = matrix @ values.reshape(-1, matrix.shape[1]).T
    return values.reshape(*(len(matrix) for matrix in matrices), channels)


def contract(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """The transpose of `expand`."""
    for matrix in matrices:
        values = values.reshape(len(matrix), -1).T @ matrix
    return values.reshape(-1, *(matrix.shape[1] for matrix in matrices))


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


class SplineSampler:
    """The sparse matrix that takes a lattice's coefficients to the spline's values at fixed points."""

    def __init__(self, coordinates: Tensor, shape: Sequence[int]) -> None:
        """`coordinates` (N, 3) are in node spacings, from 1 to below shape - 2."""
        self._shape = tuple(shape)
        corner = coordinates.floor()
        x, y, z = spline_weights(coordinates - corner).unbind(1)
        self._weights = ((x[:, :, None] * y[:, None]).reshape(-1, 16, 1) * z[:, None]).reshape(-1, 64)
        steps = torch.arange(-1, 3, device=coordinates.device, dtype=torch.int32)
        offsets = self._flat(torch.cartesian_prod(steps, steps, steps))
        self._nodes = self._flat(corner.int())[:, None] + offsets

    def sample(self, coefficients: Tensor) -> Tensor:
        """(A, B, C', C) to (N, C)."""
        table = coefficients.reshape(-1, coefficients.shape[-1])
        return embedding_bag(self._nodes, table, per_sample_weights=self._weights, mode="sum")

    def splat(self, values: Tensor) -> Tensor:
        """The transpose of `sample`. It gathers in a fixed order, so it repeats exactly, which a scatter would not."""
        points, starts, weights = self._by_node
        sums = embedding_bag(points, values.contiguous(), starts, per_sample_weights=weights, mode="sum")
        return sums.reshape(*self._shape, -1)

    @cached_property
    def _by_node(self) -> tuple[Tensor, Tensor, Tensor]:
        nodes, order = self._nodes.flatten().sort(stable=True)
        every_node = torch.arange(torch.Size(self._shape).numel(), device=nodes.device, dtype=torch.int32)
        starts = torch.searchsorted(nodes, every_node, out_int32=True)
        return (order >> 6).int(), starts, self._weights.flatten().index_select(0, order)

    def _flat(self, index: Tensor) -> Tensor:
        return (index[:, 0] * self._shape[1] + index[:, 1]) * self._shape[2] + index[:, 2]
