"""Nearest-neighbour search: a tree on the CPU, and on a GPU comparisons in bulk."""

from functools import cached_property
from itertools import accumulate

import torch
from scipy.spatial import cKDTree
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots, every_nth
from anatreg.devices import on_host
from anatreg.threads import usual_threads

DISTANCES_AT_ONCE = 1 << 26  # bounds a GPU's memory
LEAF = 32  # points in a box
BOXES_SEARCHED = 12
SPACING_PROBES = 500


class NeighbourSearch:
    """Finds, for points sorted by part, the nearest data of the same part."""

    def __init__(self, data: Cloud) -> None:
        self._searches = [PointSearch(points) for points in data.positions.split(data.part_sizes, dim=1)]
        self._starts = [0, *accumulate(data.part_sizes)]
        self._most = max(data.part_sizes)

    def nearest(self, queries: Tensor, part_sizes: list[int], count: int) -> Tensor:
        """Indices (count, M) of the data nearest to `queries` (3, M)."""
        count, found = min(count, self._most), []
        for search, start, part in zip(self._searches, self._starts, queries.split(part_sizes, dim=1), strict=False):
            indices = search.nearest(part, count)
            if len(indices) < count:  # a tiny part fills its columns by repeating
                indices = indices.repeat(count, 1)[:count]
            found.append(start + indices)
        return torch.cat(found, dim=1)


class PointSearch:
    def __init__(self, points: Tensor) -> None:
        """`points` are (3, N), and of about unit size."""
        self._points = points

    def nearest(self, queries: Tensor, count: int) -> Tensor:
        """(count, M), in no order."""
        total = self._points.shape[1]
        count = min(count, total)
        if on_host(queries):
            workers = usual_threads() if queries.shape[1] > 600 else 1  # threads take time to start
            found = self._tree.query(queries.T.numpy(), count, workers=workers)[1]
            return torch.from_numpy(found.reshape(-1, count).T.copy())
        if total * queries.shape[1] <= DISTANCES_AT_ONCE:
            return _least(ranking_distances(queries, self._points), count).T.contiguous()
        blocks = queries.split(DISTANCES_AT_ONCE // (total // LEAF + 4 * BOXES_SEARCHED * LEAF), dim=1)
        return torch.cat([self._boxes.nearest(block, count) for block in blocks]).T.contiguous()

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self._points.T.numpy(), balanced_tree=False)

    @cached_property
    def _boxes(self) -> "_Boxes":
        return _Boxes(self._points)


class _Boxes:
    """Points packed in compact, equally full boxes. A query looks into the nearest few, which rarely misses one."""

    def __init__(self, points: Tensor) -> None:
        total = points.shape[1]
        cuts = max(1, round((total / LEAF) ** (1 / 3)))
        slots = cuts**3 * -(-total // cuts**3)
        # Spare slots repeat points from all over, so that no box is left empty.
        order = torch.arange(slots, device=points.device) * total // slots
        is_spare = torch.cat([order.new_zeros(1, dtype=torch.bool), order[1:] == order[:-1]])
        places = torch.arange(slots, device=points.device)
        for axis in range(3):
            rows = places.view(cuts**axis, -1)
            places = rows.gather(1, points[axis][order[rows]].argsort(dim=1, stable=True))
        places = places.view(cuts**3, -1)
        self._indices = order[places]
        self._members = points[:, self._indices]
        self._middles = self._members.mean(2)
        self._members = self._members.masked_fill(is_spare[places], 1e9)

    def nearest(self, queries: Tensor, count: int) -> Tensor:
        """(M, count)."""
        boxes = _least(ranking_distances(queries, self._middles), min(BOXES_SEARCHED, len(self._indices)))
        distances = (self._members[:, boxes] - queries[..., None, None]).square_().sum(0).flatten(1)
        return self._indices[boxes].flatten(1).gather(1, _least(distances, count))


def ranking_distances(queries: Tensor, points: Tensor) -> Tensor:
    """(M, N): the squared distances between (3, M) and (3, N), less the square of each query's length."""
    return torch.addmm(dots(points, points), queries.T, points, alpha=-2)


def nearest_of_few(queries: Tensor, points: Tensor) -> Tensor:
    """(M,): the nearest of (3, N) `points` to each of (3, M) `queries`, where all pairs are quicker than a search."""
    return ranking_distances(queries, points).min(1).indices


def spacing_of(positions: Tensor) -> float:
    """The typical distance from one of (3, N) points to its nearest neighbour."""
    probes = positions[:, every_nth(positions.shape[1], SPACING_PROBES)]
    offsets = positions[:, PointSearch(positions).nearest(probes, 2)] - probes[:, None]
    return float(dots(offsets, offsets).amax(0).median()) ** 0.5


def _least(distances: Tensor, count: int) -> Tensor:
    return distances.topk(count, largest=False, sorted=False).indices
