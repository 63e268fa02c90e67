"""The set voxels of a mask, with their neighbours and their depth below the wall."""

import itertools

import numpy as np

from anatreg.geometry.graph import piece_numbers, ranges

OFFSETS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
CENTRE = 13
STRIDES = (9, 3, 1)  # of each axis within OFFSETS


class Voxels:
    """Axes are in the array's order. The number N, one past the last voxel, stands for all background."""

    def __init__(self, mask: np.ndarray, spacing: np.ndarray) -> None:
        shape = np.array(mask.shape) + 2  # so that no neighbour wraps around
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        keys = strides @ (np.array(np.unravel_index(np.flatnonzero(mask.view(bool)), mask.shape)) + 1)
        keys = _with_cavities_filled(keys, strides)
        self.spacing, self._shape, self._keys = spacing, shape, keys
        self.indices = np.column_stack(np.unravel_index(keys, shape)) - 1
        self.positions = self.indices * spacing
        self.neighbours = _neighbours(keys, strides)  # (27, N), in the order of OFFSETS
        self.depths = self._depths()

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def size(self) -> float:
        """The side of a cube of the voxel's volume."""
        return float(np.prod(self.spacing) ** (1 / 3))

    def contain(self, positions: np.ndarray) -> np.ndarray:
        """Whether each of the positions (M, 3) lies in a set voxel."""
        keys = self._keys_at(positions)
        return self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys

    def connected_to(self, positions: np.ndarray) -> np.ndarray:
        """Marks the voxels of every connected piece that holds one of the `positions`, which are of set voxels."""
        starts_run = self.neighbours[CENTRE - 1] == len(self)
        runs = np.cumsum(starts_run) - 1
        # Where two runs touch, the first voxel of one of them touches the other.
        around = self.neighbours[:, starts_run]
        is_set = around < len(self)
        pieces = piece_numbers(np.column_stack([np.nonzero(is_set)[1], runs[around[is_set]]]), runs[-1] + 1)[runs]
        return np.isin(pieces, pieces[np.searchsorted(self._keys, self._keys_at(positions))], kind="table")

    def _keys_at(self, positions: np.ndarray) -> np.ndarray:
        indices = np.rint(positions / self.spacing).astype(int) + 1
        return np.ravel_multi_index(tuple(indices.T), tuple(self._shape), mode="clip")

    def _depths(self) -> np.ndarray:
        """The exact distance to the nearest background voxel's box, one axis at a time.

        The edge of the scan is no wall: a vessel goes on beyond it.
        """
        size, everyone = self._shape - 2, np.arange(len(self))
        deepest = np.median(size * self.spacing) / 2
        squared = np.append(np.full(len(self), deepest**2), 0)
        for axis, (stride, spacing) in enumerate(zip(STRIDES, self.spacing, strict=True)):
            before = squared.copy()
            for row, edge in ((CENTRE - stride, 0), (CENTRE + stride, size[axis] - 1)):
                step = np.where(self.indices[:, axis] == edge, everyone, self.neighbours[row])
                active = reached = everyone
                distance = spacing / 2
                while len(active):
                    reached = step[reached]
                    squared[active] = best = np.minimum(squared[active], before[reached] + distance**2)
                    distance += spacing
                    may_improve = best > distance**2
                    active, reached = active[may_improve], reached[may_improve]
        return np.sqrt(squared[:-1])


def _neighbours(keys: np.ndarray, strides: np.ndarray) -> np.ndarray:
    neighbours = np.empty((len(OFFSETS), len(keys)), dtype=np.int32)
    ended = np.append(keys, -1)
    for row, offset in enumerate(OFFSETS):
        wanted = keys + offset @ strides
        if offset[2] == -1:  # the two that follow in the same row of the image need no search
            found = np.searchsorted(keys, wanted)
        is_set = ended[found] == wanted
        neighbours[row] = np.where(is_set, found, len(keys))
        found += is_set
    return neighbours


def _with_cavities_filled(keys: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """Thinning would keep a shell around each cavity. One is a group of background runs that never leaves a row."""
    breaks = np.flatnonzero(np.diff(keys) > 1)
    starts = np.r_[0, keys[breaks] + 1, keys[-1] + 1]
    stops = np.r_[keys[0], keys[breaks + 1], keys[-1] + 2 * strides[0]]
    is_gap = starts // strides[1] == stops // strides[1]
    gaps = np.flatnonzero(is_gap)
    links = []
    for shift in (*strides[:2], *-strides[:2]):
        first = np.searchsorted(stops, starts[gaps] + shift, side="right")
        which, touched = ranges(first, np.searchsorted(starts, stops[gaps] + shift) - first)
        links.append([gaps[which], touched])
    groups = piece_numbers(np.concatenate(links, axis=1).T, len(starts))
    is_cavity = ~np.isin(groups, groups[~is_gap])
    return np.sort(np.r_[keys, ranges(starts[is_cavity], (stops - starts)[is_cavity])[1]], kind="stable")
