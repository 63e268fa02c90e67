"""The set voxels of a mask, with their depth below the wall."""

import numpy as np

from anatreg.geometry.arrays import piece_numbers, ranges
from anatreg.geometry.skeleton.depths import depths_of


class Voxels:
    """Axes are in the array's order. A key is a flat index into the box around the set voxels, with an empty border."""

    def __init__(self, mask: np.ndarray, spacing: np.ndarray) -> None:
        indices = _unravelled(np.flatnonzero(mask.view(bool)), mask.shape)
        self._corner = indices.min(axis=1) - 1
        self._shape = indices.max(axis=1) + 2 - self._corner
        self._shape[2] += -self._shape[2] % 8  # whole bytes, for the bitmap
        self.strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        self.spacing, self.size = spacing, float(np.prod(spacing) ** (1 / 3))  # the side of a cube of the same volume
        self.keys = _with_cavities_filled(self.keys_of(indices), self.strides)
        if len(self.keys) > indices.shape[1]:
            indices = _unravelled(self.keys, self._shape) + self._corner[:, None]
        self.indices = indices.astype(np.min_scalar_type(max(mask.shape)))  # (3, N); small types sort in linear time
        self.depths = depths_of(self.indices, mask.shape, spacing)

    def __len__(self) -> int:
        return len(self.keys)

    def positions(self, chosen: np.ndarray) -> np.ndarray:
        """(M, 3), of the voxels with these numbers."""
        return np.ascontiguousarray((self.indices.take(chosen, axis=1) * self.spacing[:, None]).T)

    def contain(self, positions: np.ndarray) -> np.ndarray:
        """Whether each of the positions (M, 3), all within the box, lies in a set voxel."""
        keys = self._keys_at(positions)
        return self.keys.take(np.searchsorted(self.keys, keys), mode="clip") == keys

    def connected_to(self, positions: np.ndarray) -> np.ndarray:
        """The voxels of every connected piece that holds one of the `positions`, which are of set voxels."""
        starts, stops = _runs(self.keys)
        plane, row, _ = self.strides
        links = []
        for shift in (row, plane - row, plane, plane + row):
            links.append(_overlaps(starts + shift - 1, stops + shift + 1, starts, stops))
        pieces = piece_numbers(np.hstack(links).T, len(starts))
        held = pieces[np.searchsorted(stops, self._keys_at(positions), side="right")]
        return np.flatnonzero(np.isin(pieces, held, kind="table").repeat(stops - starts))

    def keys_of(self, indices: np.ndarray) -> np.ndarray:
        """Of the `indices` (3, M)."""
        planes, rows, columns = indices.astype(np.int64, copy=False)  # NumPy 1 would multiply in their small type
        return planes * self.strides[0] + rows * self.strides[1] + columns - self._corner @ self.strides

    def _keys_at(self, positions: np.ndarray) -> np.ndarray:
        return self.keys_of(np.rint(positions.T / self.spacing[:, None]).astype(int))


def _unravelled(keys: np.ndarray, shape: tuple[int, ...] | np.ndarray) -> np.ndarray:
    """`np.unravel_index`, several times as fast."""
    rows = keys // shape[2]
    planes = rows // shape[1]
    return np.array([planes, rows - planes * shape[1], keys - rows * shape[2]])


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of the ranges that the sorted keys fill."""
    breaks = np.flatnonzero(np.diff(keys) > 1)
    return np.r_[keys[0], keys[breaks + 1]], np.r_[keys[breaks], keys[-1]] + 1


def _overlaps(lows: np.ndarray, highs: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """(2, M): each range from a low to a high, with each of the runs that it overlaps."""
    first = np.searchsorted(stops, lows, side="right")
    return np.array(ranges(first, np.searchsorted(starts, highs) - first))


def _with_cavities_filled(keys: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """Thinning would keep a shell around each cavity. One is a group of background runs that never leaves a row."""
    set_starts, set_stops = _runs(keys)
    starts, stops = np.r_[0, set_stops], np.r_[set_starts, keys[-1] + 2 * strides[0]]
    is_gap = starts // strides[1] == stops // strides[1]
    gaps = np.flatnonzero(is_gap)
    links = []
    for shift in (*strides[:2], *-strides[:2]):
        which, touched = _overlaps(starts[gaps] + shift, stops[gaps] + shift, starts, stops)
        links.append([gaps[which], touched])
    groups = piece_numbers(np.concatenate(links, axis=1).T, len(starts))
    is_cavity = ~np.isin(groups, groups[~is_gap], kind="table")
    return np.sort(np.r_[keys, ranges(starts[is_cavity], (stops - starts)[is_cavity])[1]], kind="stable")
