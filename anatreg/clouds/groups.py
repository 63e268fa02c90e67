"""Sums over groups of items, which repeat exactly on every device."""

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import on_host
from anatreg.transform.lattice import bag_sums, sorted_runs

FEW_GROUPS = 128


class Groups:
    def __init__(self, members: Tensor, count: int) -> None:
        """`members` (N,) holds each item's group, below `count`."""
        self.members, self.count, self._runs, self._matrix = members, count, None, None
        # A GPU scatters in a different order each time. It gathers instead, or for a few long runs multiplies.
        if on_host(members) or count == 1:
            return
        if count <= FEW_GROUPS:
            self._matrix = (members[:, None] == torch.arange(count, device=members.device)).float()
        else:
            self._runs = sorted_runs(members.int(), count)

    @classmethod
    def by(cls, keys: Tensor) -> "Groups":
        """One group for each distinct key, in rising order."""
        if on_host(keys):  # NumPy sorts several times faster
            distinct, members = map(torch.from_numpy, np.unique(keys.numpy(), return_inverse=True))
        else:
            distinct, members = keys.unique(return_inverse=True)
        return cls(members, len(distinct))

    def split(self, is_second: Tensor) -> "Groups":
        """Each group as two, but for a half that would be empty. It needs no sorting."""
        halves = 2 * self.members + is_second
        numbers = halves.new_zeros(2 * self.count).scatter_(0, halves, 1).cumsum(0).sub_(1)
        return Groups(numbers.index_select(0, halves), int(numbers[-1]) + 1)

    def sums(self, values: Tensor) -> Tensor:
        """(..., N) to (..., count)."""
        shape = *values.shape[:-1], self.count
        if self.count == 1:
            return values.sum(-1, keepdim=True)
        if self._matrix is not None:
            return values @ self._matrix
        if self._runs:
            return bag_sums(values.reshape(-1, values.shape[-1]).T, *self._runs).T.reshape(shape)
        return values.new_zeros(shape).scatter_add_(-1, self.members.expand_as(values), values)

    def spread(self, values: Tensor) -> Tensor:
        """(..., count) to (..., N): each item takes its group's value. A single group's is left to broadcast."""
        return values if self.count == 1 else values.index_select(-1, self.members)
