"""Nearest-neighbour search: the one piece of the engine that differs by device."""

from itertools import accumulate

import torch
from scipy.spatial import cKDTree
from torch import Tensor

from anatreg.mixture.cloud import Cloud

DISTANCES_AT_ONCE = 1 << 25  # bounds the memory of the exhaustive search


class NeighbourSearch:
    """Finds, for points sorted by part, the nearest data of the same part."""

    def __init__(self, data: Cloud) -> None:
        self._searches = [_PartSearch(points) for points in data.positions.split(data.part_sizes, dim=1)]
        self._starts = [0, *accumulate(data.part_sizes)]
        self._most = max(data.part_sizes)

    def nearest(self, queries: Tensor, part_sizes: list[int], count: int) -> Tensor:
        """Indices (count, M) of the data nearest to `queries` (3, M)."""
        ranks = torch.arange(min(count, self._most), device=queries.device)
        found = []
        for search, start, part in zip(self._searches, self._starts, queries.split(part_sizes, dim=1), strict=False):
            indices = search.nearest(part, count)
            found.append(start + indices[ranks % len(indices)])  # a tiny part fills its columns by repeating
        return torch.cat(found, dim=1)


class _PartSearch:
    def __init__(self, points: Tensor) -> None:
        self._points = points.T.contiguous()
        on_cpu = points.device.type == "cpu"
        self._tree = cKDTree(self._points.numpy(), balanced_tree=False, compact_nodes=False) if on_cpu else None

    def nearest(self, queries: Tensor, count: int) -> Tensor:
        count = min(count, len(self._points))
        if self._tree is None:
            return exhaustive_search(self._points, queries.T, count)
        workers = torch.get_num_threads() if queries.shape[1] > 8000 else 1  # threads take time to start
        found = self._tree.query(queries.T.numpy(), count, workers=workers)[1]
        return torch.from_numpy(found.reshape(-1, count)).T.contiguous()


def exhaustive_search(points: Tensor, queries: Tensor, count: int) -> Tensor:
    """The same search by comparing all pairs, a block at a time, which suits a GPU."""
    squared_lengths = points.square().sum(1)
    blocks = queries.split(max(1, DISTANCES_AT_ONCE // len(points)))
    found = [torch.addmm(squared_lengths, block, points.T, alpha=-2).topk(count, largest=False)[1] for block in blocks]
    return torch.cat(found).T.contiguous()
