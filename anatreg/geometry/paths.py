"""The unbranched paths of a graph, held in flat arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from anatreg.geometry.arrays import ranges


@dataclass(frozen=True)
class Paths:
    points: np.ndarray  # those of all paths, end to end
    sizes: np.ndarray  # (P,), at least 2

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each path begins in `points`."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def firsts(self) -> np.ndarray:
        return self.at(0)

    @cached_property
    def lasts(self) -> np.ndarray:
        return self.at(self.sizes - 1)

    def at(self, steps: np.ndarray | int) -> np.ndarray:
        """The point so many steps along each path."""
        return self.points[self.starts + steps]

    def only(self, chosen: np.ndarray) -> "Paths":
        return Paths(self.points[ranges(self.starts[chosen], self.sizes[chosen])[1]], self.sizes[chosen])


def paths_between(is_stop: np.ndarray, adjacency: sparse.csr_matrix) -> Paths:
    """Every way from a stop to the next, sorted by first point. Other points have two neighbours; loops have a stop."""
    heads, rows = adjacency.indices.astype(np.intp), adjacency.indptr.astype(np.intp)
    tails = np.repeat(np.arange(len(is_stop)), np.diff(rows))
    # Each step from a tail to a head points at a later step of its path. Doubling takes them all to the last one.
    is_last, exits = is_stop[heads], rows[heads]
    later = np.where(is_last, np.arange(len(heads)), exits + (heads[exits] == tails))
    steps_left = (~is_last).astype(np.intp)
    while (further := steps_left[later]).any():
        steps_left += further
        later = later[later]

    openings = np.flatnonzero(is_stop[tails])
    sizes = steps_left[openings] + 2
    ends, points = np.empty_like(later), np.empty(sizes.sum(), dtype=np.intp)
    ends[later[openings]] = np.cumsum(sizes) - 1
    points[ends[later] - steps_left] = heads
    points[np.cumsum(sizes) - sizes] = tails[openings]
    return Paths(points, sizes)
