"""Centerlines as a graph of points with radii."""

import heapq
from dataclasses import dataclass
from functools import cached_property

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
    def pieces(self) -> np.ndarray:
        """The number of each point's connected piece."""
        return connected_components(self.adjacency, directed=False)[1]

    @cached_property
    def branches(self) -> list[list[int]]:
        """The runs of points from one end or junction to the next. A bare ring starts and ends at one point."""
        starts, neighbours = self.adjacency.indptr.tolist(), self.adjacency.indices.tolist()
        is_stop, is_walked = (self.degrees != 2).tolist(), [False] * len(self)
        branches = []
        for first in np.argsort(self.degrees == 2, kind="stable").tolist():
            if is_walked[first]:
                continue
            is_stop[first] = is_walked[first] = True
            for point in neighbours[starts[first] : starts[first + 1]]:
                if is_walked[point]:
                    continue
                branch = [first, point]
                while not is_stop[point]:
                    is_walked[point] = True
                    point = neighbours[starts[point]] + neighbours[starts[point] + 1] - branch[-2]
                    branch.append(point)
                branches.append(branch)
        return branches

    @cached_property
    def flanks(self) -> np.ndarray:
        """(N, 2): the points before and after each one. An end flanks itself; a junction follows its main vessel."""
        starts, neighbours = self.adjacency.indptr, self.adjacency.indices
        flanks = np.repeat(np.arange(len(self))[:, None], 2, axis=1)
        for side in range(2):
            has_side = self.degrees > side
            flanks[has_side, side] = neighbours[starts[:-1][has_side] + side]
        arms: dict[int, list[list[int]]] = {}
        for branch in self.branches:
            for arm in (branch, branch[::-1]):
                if self.degrees[arm[0]] > 2:
                    arms.setdefault(arm[0], []).append(arm)
        for junction, around in arms.items():
            flanks[junction] = self._main_arms(junction, around)
        return flanks

    def tangents(self) -> np.ndarray:
        return unit(self.positions[self.flanks[:, 1]] - self.positions[self.flanks[:, 0]])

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

    def _main_arms(self, junction: int, arms: list[list[int]]) -> list[int]:
        """The first points of the two arms that are widest and most in line, judged clear of the junction."""
        spacing = self.point_lengths[junction] * 2 / len(arms)
        reach = 2 + int(1.5 * self.radii[junction] / spacing)
        probes = [arm[min(reach, len(arm) - 1)] for arm in arms]
        headings = unit(self.positions[probes] - self.positions[junction])
        widths = self.radii[probes] + spacing / 4
        fitness = (1 - headings @ headings.T) * np.sqrt(np.outer(widths, widths)) - np.eye(len(arms)) * widths
        return [arms[index][1] for index in divmod(int(fitness.argmax()), len(arms))]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. A zero row has no direction, and gets the first axis."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.tile([1.0, 0, 0], (len(vectors), 1)), where=lengths > 0)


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
