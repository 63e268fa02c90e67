"""Opens the short loops of a graph."""

import heapq

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from anatreg.geometry.arrays import ranges
from anatreg.geometry.graph import VesselGraph


def without_short_loops(graph: VesselGraph, shortest: np.ndarray) -> VesselGraph:
    """Opens each loop that is shorter than `shortest` (N,) at the place where it closes."""
    order = np.argsort(graph.edge_lengths, kind="stable")
    edges, lengths = graph.edges.take(order, axis=0), graph.edge_lengths[order]
    ranks = sparse.csr_matrix((np.arange(1, len(edges) + 1), edges.T), shape=(len(graph), len(graph)))
    is_kept = np.zeros(len(edges), dtype=bool)
    is_kept[minimum_spanning_tree(ranks).data.astype(int) - 1] = True
    links = _Links(ranks + ranks.T, np.where(is_kept, lengths, np.inf))

    closing = np.flatnonzero(~is_kept)
    limits = shortest[edges[closing, 0]] - lengths[closing]
    is_doubtful = ~links.are_two_steps_apart(edges[closing], limits)  # most loops are triangles
    for edge, limit in zip(closing[is_doubtful].tolist(), limits[is_doubtful].tolist(), strict=True):
        start, goal = edges[edge].tolist()
        if not links.are_within(start, goal, limit):
            links.lengths[edge] = lengths[edge]
    return VesselGraph(graph.positions, graph.radii, graph.edges.take(np.sort(order[links.lengths < np.inf]), axis=0))


class _Links:
    """Searches along edges. `ranks` holds each edge's index plus 1. An edge that is not kept is infinitely long."""

    def __init__(self, ranks: sparse.csr_matrix, lengths: np.ndarray) -> None:
        self.lengths = lengths
        self._rows, self._heads, self._edges = ranks.indptr, ranks.indices, ranks.data - 1

    def are_two_steps_apart(self, pairs: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Whether two edges that are together no longer than the limit join each pair of points."""
        degrees = np.diff(self._rows)
        pair, first = ranges(self._rows[pairs[:, 0]], degrees[pairs[:, 0]])
        way, second = ranges(self._rows[self._heads[first]], degrees[self._heads[first]])
        pair, lengths = pair[way], self.lengths[self._edges[first[way]]] + self.lengths[self._edges[second]]
        return np.bincount(pair, (self._heads[second] == pairs[pair, 1]) & (lengths <= limits[pair]), len(pairs)) > 0

    def are_within(self, start: int, goal: int, limit: float) -> bool:
        # A memory view hands out plain numbers, which Python handles faster than NumPy's.
        rows, heads, edges, lengths = self._rows.data, self._heads.data, self._edges.data, self.lengths.data
        queue, seen = [(0.0, start)], set()
        while queue:
            distance, point = heapq.heappop(queue)
            if distance > limit or point == goal:
                return distance <= limit
            if point not in seen:
                seen.add(point)
                for slot in range(rows[point], rows[point + 1]):
                    if heads[slot] not in seen:
                        heapq.heappush(queue, (distance + lengths[edges[slot]], heads[slot]))
        return False
