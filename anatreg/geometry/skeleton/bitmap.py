"""A mask at one bit for each voxel, from which a voxel's 3 x 3 x 3 neighbourhood is read as a code of 27 bits."""

import itertools

import numpy as np

OFFSETS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))  # of the neighbour that each bit of a code stands for
CENTRE = 13
_ROW_SHIFTS = np.arange(0, len(OFFSETS), 3, dtype=np.int32)[:, None]
_HALF = 14  # bits
_COUNTS = np.array([half.bit_count() for half in range(1 << _HALF)], dtype=np.uint8)


class Bitmap:
    """A voxel's key is its flat index. The array has an empty border, and its rows are whole bytes."""

    def __init__(self, keys: np.ndarray, strides: np.ndarray) -> None:
        self._rows = (OFFSETS[1::3] @ strides // 8)[:, None]
        self._bytes = np.zeros(keys[-1] // 8 + self._rows.max() + 2, dtype=np.uint8)
        # Three voxels in a row can lie across two bytes, so a word starts at every byte.
        self._words = np.ndarray(len(self._bytes) - 1, "<u2", self._bytes, strides=(1,))
        np.add.at(self._bytes, *_places(keys))

    def clear(self, keys: np.ndarray) -> None:
        """The keys must be distinct, and of set voxels."""
        np.subtract.at(self._bytes, *_places(keys))

    def codes(self, keys: np.ndarray) -> np.ndarray:
        """Which neighbours of each voxel are set. The voxel's own bit is left out."""
        before = keys - 1
        rows = (self._words[self._rows + (before >> 3)] >> (before & 7).astype(np.uint16)) & 7
        return np.bitwise_or.reduce(rows << _ROW_SHIFTS) & ~(1 << CENTRE)


def count_bits(codes: np.ndarray) -> np.ndarray:
    """`np.bitwise_count`, which NumPy 1 lacks."""
    return _COUNTS.take(codes & ((1 << _HALF) - 1)) + _COUNTS.take(codes >> _HALF)


def _places(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> 3, np.uint8(1) << (keys & 7).astype(np.uint8)
