"""Centerlines as a graph of points with radii."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from anatreg.geometry.arrays import least_of_each, lengths_of, ranges, unit
from anatreg.geometry.paths import Paths, paths_between

_SET_BY_EDGES = {"degrees", "adjacency", "pieces", "arms", "branches", "corners"}


@dataclass(frozen=True)
class VesselGraph:
    positions: np.ndarray  # (N, 3)
    radii: np.ndarray  # (N,)
    edges: np.ndarray  # (E, 2), each pair once

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.edges.ravel(), minlength=len(self))

    @cached_property
    def _edge_vectors(self) -> np.ndarray:
        starts, ends = self.positions.take(self.edges.T, axis=0)
        return ends - starts

    @cached_property
    def edge_lengths(self) -> np.ndarray:
        return lengths_of(self._edge_vectors)

    @cached_property
    def point_lengths(self) -> np.ndarray:
        """The length of vessel that each point stands for: half of each of its edges."""
        return np.bincount(self.edges.ravel(), np.repeat(self.edge_lengths / 2, 2), len(self))

    @cached_property
    def adjacency(self) -> sparse.csr_matrix:
        both_ways = np.hstack([self.edges.T[::-1], self.edges.T])
        return sparse.csr_matrix((np.ones(both_ways.shape[1]), both_ways), shape=(len(self), len(self)))

    @cached_property
    def pieces(self) -> np.ndarray:
        """The number of each point's connected piece."""
        return connected_components(self.adjacency, connection="strong")[1]  # the quickest kind, and here the same

    @cached_property
    def arms(self) -> Paths:
        """Each branch, once from either end. A bare ring starts and ends at one point."""
        is_stop = self.degrees != 2
        if len(on_rings := np.flatnonzero(np.bincount(self.pieces, is_stop)[self.pieces] == 0)):
            is_stop[on_rings[np.unique(self.pieces[on_rings], return_index=True)[1]]] = True
        return paths_between(is_stop, self.adjacency)

    @cached_property
    def branches(self) -> Paths:
        """The runs of points from one end or junction to the next."""
        arms = self.arms
        is_loop_forward = (arms.firsts == arms.lasts) & (arms.at(1) < arms.at(arms.sizes - 2))
        return arms.only((arms.firsts < arms.lasts) | is_loop_forward)

    @cached_property
    def corners(self) -> np.ndarray:
        """(C, 3): each point with each pair of its neighbours."""
        starts, neighbours = self.adjacency.indptr, self.adjacency.indices
        points, slots = ranges(starts[:-1], self.degrees)
        firsts, seconds = ranges(slots + 1, starts[points + 1] - slots - 1)
        return np.column_stack([points[firsts], neighbours[firsts], neighbours[seconds]])

    def tangents(self) -> np.ndarray:
        """From the point before to the point after. A junction takes the two arms that are most in line."""
        middle, before, after = self.positions.take(self.corners.T, axis=0)
        chords = unit(after - middle) - unit(before - middle)
        at_junction = np.flatnonzero(self.degrees[self.corners[:, 0]] > 2)
        straightest = at_junction[least_of_each(self.corners[at_junction, 0], -lengths_of(chords[at_junction]))]
        # Each assignment overrules the one before: an edge serves only the ends.
        sources = np.full(len(self), -1)
        sources[self.edges] = len(chords) + np.arange(len(self.edges))[:, None]
        sources[self.corners[:, 0]] = np.arange(len(chords))
        sources[self.corners[straightest, 0]] = straightest
        return unit(np.vstack([chords, self._edge_vectors, np.zeros(3)]).take(sources, axis=0))

    def keep(self, is_kept: np.ndarray) -> "VesselGraph":
        renumbered = np.cumsum(is_kept) - 1
        edges = self.edges.compress(is_kept[self.edges[:, 0]] & is_kept[self.edges[:, 1]], axis=0)
        return VesselGraph(self.positions.compress(is_kept, axis=0), self.radii[is_kept], renumbered[edges])

    def moved(self, positions: np.ndarray, radii: np.ndarray) -> "VesselGraph":
        """The same links between other points. What is known of the links is not worked out again."""
        graph = VesselGraph(positions, radii, self.edges)
        vars(graph).update({name: known for name, known in vars(self).items() if name in _SET_BY_EDGES})
        return graph

    def resampled(self, step: float) -> "VesselGraph":
        """Evenly spaced points along each branch. Ends and junctions stay; points without an edge go."""
        if not len(self.edges):
            return self.keep(self.degrees > 0)
        path, first = self.branches.points, self.branches.starts
        last, positions = first + self.branches.sizes - 1, self.positions.take(path, axis=0)
        arc = np.r_[0, lengths_of(np.diff(positions, axis=0)).cumsum()]
        lengths = arc[last] - arc[first]
        # Two branches between the same junctions, or a ring, need points of their own to stay apart.
        fewest = np.where(path[first] == path[last], 3, 1 + (self.degrees[path[[first, last]]] > 2).all(axis=0))
        intervals = np.maximum(np.rint(lengths / step).astype(int), fewest)
        branch, rank = ranges(np.zeros_like(intervals), intervals + 1)
        along = arc[first][branch] + rank * (lengths / intervals)[branch]
        samples = np.column_stack([np.interp(along, arc, row) for row in (*positions.T, self.radii[path])])

        identity = len(self) + np.arange(len(along))
        identity[rank == 0], identity[rank == intervals[branch]] = path[first], path[last]
        _, distinct, number = np.unique(identity, return_index=True, return_inverse=True)
        edges = np.column_stack([number[:-1], number[1:]]).compress(rank[1:] > 0, axis=0)
        return VesselGraph(samples[:, :3].take(distinct, axis=0), samples[distinct, 3], edges)
