"""Which point of a centerline owns each voxel.

The owner has the least power, distance^2 - radius^2, so that a twig takes nothing from the trunk that it leaves. A
search for every voxel is slow. Instead each starts from a guess, and walks along the centerline while its power falls.
"""

import numpy as np

from anatreg.geometry.arrays import sums_of_each
from anatreg.geometry.clouds import quick_tree
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.skeleton.voxels import Voxels

VOXELS_AT_ONCE = 32_000  # keeps the work in the cache
LEAF_SIZE = 48  # many points are almost equally near to a voxel of a wide vessel


def guessed_owners(graph: VesselGraph, voxels: Voxels, chosen: np.ndarray) -> np.ndarray:
    """One search for each block of 2 x 2 x 2. Its voxels all touch, so it never holds two separate vessels."""
    indices = voxels.indices.take(chosen, axis=1)
    blocks = np.unique(voxels.keys_of(indices >> 1), return_inverse=True)[1]
    middles = sums_of_each(blocks, indices.T) / np.bincount(blocks)[:, None] * voxels.spacing
    # With a fourth coordinate, the least power is a plain nearest neighbour.
    squares = graph.radii**2
    tree = quick_tree(np.column_stack([graph.positions, np.sqrt(squares.max() - squares)]), LEAF_SIZE)
    return tree.query(np.column_stack([middles, np.zeros(len(middles))]))[1][blocks]


def owners_of(samples: np.ndarray, graph: VesselGraph, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The owner of each of the samples (3, N), and the power there. Every point of the graph must have an edge."""
    walk = _Walk(graph)
    owners, powers = guesses.copy(), np.empty(len(guesses), dtype=samples.dtype)
    walking = np.arange(len(owners))
    while len(walking):
        has_moved = []
        for batch in np.array_split(walking, 1 + len(walking) // VOXELS_AT_ONCE):
            here = owners[batch]
            there, powers[batch] = walk.step(samples.take(batch, axis=1), here)
            owners[batch] = there
            has_moved.append(there != here)
        walking = walking.compress(np.concatenate(has_moved))
    return owners, powers


class _Walk:
    def __init__(self, graph: VesselGraph) -> None:
        self._centres, self._squares = graph.positions.T.astype(np.float32, order="C"), np.float32(graph.radii**2)
        self._rows, self._neighbours = graph.adjacency.indptr, graph.adjacency.indices.astype(np.intp)
        self._degrees = graph.degrees
        self._sides = self._neighbours[self._rows[:-1]], self._neighbours[self._rows[1:] - 1]

    def step(self, samples: np.ndarray, here: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best of each sample's point and that point's neighbours, and its power."""
        best, least = here, self._powers(samples, here)
        for side in self._sides:
            there = side.take(here)
            powers = self._powers(samples, there)
            best, least = best + (powers < least) * (there - best), np.minimum(least, powers)
        # Only a junction has neighbours between its first and its last.
        forks, rank = np.flatnonzero(self._degrees.take(here) > 2), 1
        while len(forks):
            there = self._neighbours[self._rows[here[forks]] + rank]
            powers = self._powers(samples.take(forks, axis=1), there)
            wins = powers < least[forks]
            best[forks[wins]], least[forks[wins]] = there[wins], powers[wins]
            rank += 1
            forks = forks[self._degrees[here[forks]] > rank + 1]
        return best, least

    def _powers(self, samples: np.ndarray, points: np.ndarray) -> np.ndarray:
        powers = -self._squares.take(points)
        for centres, coordinates in zip(self._centres, samples, strict=True):
            powers += np.square(centres.take(points) - coordinates)
        return powers
