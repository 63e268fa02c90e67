"""Thins a mask to curves one voxel wide, from the wall inward, without changing its topology.

A voxel's 3 x 3 x 3 neighbourhood is held as 27 bits, in the order of OFFSETS.
"""

import numpy as np

from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.skeleton.voxels import CENTRE, OFFSETS, STRIDES, Voxels

_BITS = 1 << np.arange(len(OFFSETS), dtype=np.int32)
_FACES, _EDGES, _CORNERS = (int(_BITS[np.abs(OFFSETS).sum(axis=1) == steps].sum()) for steps in (1, 2, 3))
_PLANES = [[int(_BITS[OFFSETS[:, axis] == side].sum()) for side in (-1, 0, 1)] for axis in range(3)]


def thin(voxels: Voxels) -> VesselGraph:
    """The voxels that remain, joined to their neighbours, with their depths as radii."""
    is_set = np.append(np.ones(len(voxels), dtype=bool), False)
    is_stale = is_set.copy()  # its neighbourhood has changed since it was last looked at
    around = np.ascontiguousarray(voxels.neighbours.T)
    # Voxels of one parity never touch, so they can go at the same time.
    parities = (voxels.indices & 1) @ [4, 2, 1]
    levels = np.floor(voxels.depths * (2 / voxels.spacing.min()) + 1e-6).astype(np.int32)
    order = np.argsort(levels, kind="stable")
    waiting = order[:0]
    for arrivals in np.split(order, np.flatnonzero(np.diff(levels[order])) + 1):
        waiting = np.concatenate([waiting[is_set[waiting]], arrivals])
        while len(stale := waiting[is_stale[waiting] & is_set[waiting]]):
            stale_parities = parities[stale]
            for parity in (0, 7, 1, 6, 2, 5, 4, 3):
                batch = stale[stale_parities == parity]
                if not len(batch):
                    continue
                is_stale[batch] = False
                neighbours = around[batch]
                codes = np.packbits(is_set[neighbours], axis=1, bitorder="little").view("<i4").ravel()
                goes = _is_removable(codes & ~_BITS[CENTRE])
                is_set[batch[goes]] = False
                is_stale[neighbours[goes]] = True

    kept = np.flatnonzero(is_set)
    later = around[kept, CENTRE + 1 :]
    rows, columns = np.nonzero(is_set[later])
    edges = np.column_stack([rows, np.searchsorted(kept, later[rows, columns])])
    return VesselGraph(voxels.positions[kept], voxels.depths[kept], edges)


def _is_removable(codes: np.ndarray) -> np.ndarray:
    """Whether the voxel touches the others in one patch without a hole, and is not the end of a curve."""
    touched = codes
    for stride, (_, middle, _) in zip(STRIDES, _PLANES, strict=True):
        spread = touched & middle
        touched = touched | spread << stride | spread >> stride
    faces, edges, corners = (np.bitwise_count(touched & kind) for kind in (_FACES, _EDGES, _CORNERS))
    has_euler_number_one = corners + faces == edges + 1

    reached = codes & -codes
    is_end = reached == codes
    while True:
        grown = reached
        for stride, (low, _, high) in zip(STRIDES, _PLANES, strict=True):
            grown = grown | (grown & ~high) << stride | (grown & ~low) >> stride
        grown &= codes
        if np.array_equal(grown, reached):
            return has_euler_number_one & (reached == codes) & ~is_end
        reached = grown
