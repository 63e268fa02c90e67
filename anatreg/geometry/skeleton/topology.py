"""Which voxels can go without changing a mask's topology, judged by the codes of their neighbourhoods."""

import numpy as np

from anatreg.geometry.skeleton.bitmap import OFFSETS, count_bits

_BITS = 1 << np.arange(len(OFFSETS), dtype=np.int32)
_LOW_BITS = 14


class _Spread:
    """Replaces each bit of a code by a set of bits. Two small tables do it, one for each half of the code."""

    def __init__(self, leads_to: np.ndarray) -> None:
        self._low, self._high = (self._table(sets) for sets in np.split(leads_to @ _BITS, [_LOW_BITS]))

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        return self._low.take(codes & ((1 << _LOW_BITS) - 1)) | self._high.take(codes >> _LOW_BITS)

    @staticmethod
    def _table(sets: np.ndarray) -> np.ndarray:
        table = np.zeros(1, dtype=np.intp)
        for bits in sets:
            table = np.r_[table, table | bits]
        return table


_with_adjacent = _Spread((np.abs(OFFSETS[:, None] - OFFSETS) <= 1).all(axis=2))
# An offset also names a face, an edge or a corner of the voxel. A neighbour across a face touches its rim too.
_touched_by = _Spread(((OFFSETS[:, None] == 0) | (OFFSETS[:, None] == OFFSETS)).all(axis=2))
_EDGES = int(_BITS[np.abs(OFFSETS).sum(axis=1) == 2].sum())


def is_removable(codes: np.ndarray) -> np.ndarray:
    """Whether the voxel touches the others in one patch without a hole, and is not the end of a curve."""
    codes = codes.astype(np.intp)  # once, instead of in every look-up
    touched = _touched_by(codes)
    has_euler_number_one = count_bits(touched) == 2 * count_bits(touched & _EDGES) + 1
    reached = codes & -codes
    is_possible = has_euler_number_one & (reached != codes)
    codes *= is_possible
    while np.count_nonzero((grown := _with_adjacent(reached) & codes) != reached):
        reached = grown
    return is_possible & (reached == codes)
