"""Centerlines as a graph of points with radii."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree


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
    def edge_lengths(self) -> np.ndarray:
        return np.linalg.norm(self.positions[self.edges[:, 0]] - self.positions[self.edges[:, 1]], axis=1)

    @cached_property
    def point_lengths(self) -> np.ndarray:
        """The length of vessel that each point stands for: half of each of its edges."""
        return np.bincount(self.edges.ravel(), np.repeat(self.edge_lengths / 2, 2), len(self))

    @cached_property
    def adjacency(self) -> sparse.csr_matrix:
        one_way = sparse.csr_matrix((np.ones(len(self.edges)), self.edges.T), shape=(len(self), len(self)))
        return one_way + one_way.T

    @cached_property
    def neighbours(self) -> list[tuple[int, ...]]:
        points = tuple(self.adjacency.indices.tolist())
        return [points[start:stop] for start, stop in pairwise(self.adjacency.indptr.tolist())]

    @cached_property
    def pieces(self) -> np.ndarray:
        """The number of each point's connected piece."""
        return piece_numbers(self.edges, len(self))

    @cached_property
    def branches(self) -> list[list[int]]:
        """The runs of points from one end or junction to the next. A bare ring starts and ends at one point."""
        neighbours = self.neighbours
        is_stop, is_walked = (self.degrees != 2).tolist(), [False] * len(self)
        branches = []
        for first in np.argsort(self.degrees == 2, kind="stable").tolist():
            if is_walked[first]:
                continue
            is_stop[first] = is_walked[first] = True
            for point in neighbours[first]:
                if is_walked[point]:
                    continue
                branch = [first, point]
                while not is_stop[point]:
                    is_walked[point] = True
                    point = sum(neighbours[point]) - branch[-2]
                    branch.append(point)
                branches.append(branch)
        return branches

    @cached_property
    def arms(self) -> list[list[int]]:
        """Each branch, once from either end."""
        return [arm for branch in self.branches for arm in (branch, branch[::-1])]

    @cached_property
    def corners(self) -> np.ndarray:
        """(C, 3): each point with each pair of its neighbours."""
        starts, neighbours = self.adjacency.indptr, self.adjacency.indices
        points, slots = ranges(starts[:-1], self.degrees)
        firsts, seconds = ranges(slots + 1, starts[points + 1] - slots - 1)
        return np.column_stack([points[firsts], neighbours[firsts], neighbours[seconds]])

    def tangents(self) -> np.ndarray:
        """From the point before to the point after. A junction takes the two arms that are most in line."""
        tangents = np.zeros_like(self.positions)
        tangents[self.edges] = np.diff(self.positions[self.edges], axis=1)  # what remains of this is for the ends
        middle, before, after = self.positions[self.corners.T]
        chords = unit(after - middle) - unit(before - middle)
        straightest = least_of_each(self.corners[:, 0], -np.linalg.norm(chords, axis=1))
        tangents[self.corners[straightest, 0]] = chords[straightest]
        return unit(tangents)

    def keep(self, is_kept: np.ndarray) -> "VesselGraph":
        renumbered = np.cumsum(is_kept) - 1
        edges = renumbered[self.edges[is_kept[self.edges].all(axis=1)]]
        return VesselGraph(self.positions[is_kept], self.radii[is_kept], edges)

    def resampled(self, step: float) -> "VesselGraph":
        """Evenly spaced points along each branch. Ends and junctions stay; points without an edge go."""
        if not len(self.edges):
            return self.keep(self.degrees > 0)
        path = np.concatenate(self.branches)
        last = np.cumsum([len(branch) for branch in self.branches]) - 1
        first = np.r_[0, last[:-1] + 1]
        arc = np.r_[0, np.linalg.norm(np.diff(self.positions[path], axis=0), axis=1).cumsum()]
        lengths = arc[last] - arc[first]
        # Two branches between the same junctions, or a ring, need points of their own to stay apart.
        fewest = np.where(path[first] == path[last], 3, 1 + (self.degrees[path[[first, last]]] > 2).all(axis=0))
        intervals = np.maximum(np.rint(lengths / step).astype(int), fewest)
        branch, rank = ranges(np.zeros_like(intervals), intervals + 1)
        along = arc[first][branch] + rank * (lengths / intervals)[branch]
        samples = np.column_stack([np.interp(along, arc, row) for row in (*self.positions[path].T, self.radii[path])])

        identity = len(self) + np.arange(len(along))
        identity[rank == 0], identity[rank == intervals[branch]] = path[first], path[last]
        _, distinct, number = np.unique(identity, return_index=True, return_inverse=True)
        edges = np.column_stack([number[:-1], number[1:]])[rank[1:] > 0]
        return VesselGraph(samples[distinct, :3], samples[distinct, 3], edges)

    def without_short_loops(self, shortest: np.ndarray) -> "VesselGraph":
        """Opens each loop that is shorter than `shortest` (N,) at the place where it closes."""
        size = (len(self), len(self))
        order = np.argsort(self.edge_lengths, kind="stable")
        ranked = sparse.csr_matrix((np.arange(1, len(order) + 1), self.edges[order].T), shape=size)
        is_kept = np.zeros(len(order), dtype=bool)
        is_kept[order[minimum_spanning_tree(ranked).data.astype(int) - 1]] = True
        edges, lengths = self.edges.tolist(), self.edge_lengths.tolist()
        links: list[list[tuple[int, float]]] = [[] for _ in range(len(self))]
        for edge in order[np.argsort(~is_kept[order], kind="stable")].tolist():
            first, second = edges[edge]
            if is_kept[edge] or not _is_within(links, first, second, shortest[first] - lengths[edge]):
                is_kept[edge] = True
                links[first].append((second, lengths[edge]))
                links[second].append((first, lengths[edge]))
        return VesselGraph(self.positions, self.radii, self.edges[is_kept])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. A zero row has no direction, and gets the first axis."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.tile([1.0, 0, 0], (len(vectors), 1)), where=lengths > 0)


def least_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The index of the least value in each group."""
    order = np.argsort(values, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]


def piece_numbers(edges: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` nodes, the number of its connected piece."""
    links = sparse.csr_matrix((np.ones(len(edges)), edges.T), shape=(count, count))
    return connected_components(links, directed=False)[1]


def ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the ranges `start, start + 1, ...` end to end, as (which range, value)."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts + counts - np.cumsum(counts))[which]


def _is_within(links: list[list[tuple[int, float]]], start: int, goal: int, limit: float) -> bool:
    queue, seen = [(0.0, start)], set()
    while queue:
        distance, point = heapq.heappop(queue)
        if distance > limit or point == goal:
            return distance <= limit
        if point not in seen:
            seen.add(point)
            for neighbour, length in links[point]:
                heapq.heappush(queue, (distance + length, neighbour))
    return False
