"""Thins a mask to curves one voxel wide, from the wall inward, without changing its topology."""

from itertools import accumulate

import numpy as np

from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.skeleton.bitmap import CENTRE, OFFSETS, Bitmap, count_bits
from anatreg.geometry.skeleton.topology import is_removable
from anatreg.geometry.skeleton.voxels import Voxels

# Voxels of one parity never touch, so they can go at the same time. Opposite parities follow each other.
_TURN_OF_PARITY = np.array([0, 2, 4, 7, 6, 5, 3, 1], dtype=np.uint8)


def thin(voxels: Voxels) -> VesselGraph:
    """The voxels that remain, joined to their neighbours, with their depths as radii."""
    bitmap, keys = Bitmap(voxels.keys, voxels.strides), voxels.keys
    odd = voxels.indices & 1
    turns = _TURN_OF_PARITY.take(4 * odd[0] + 2 * odd[1] + odd[2])
    is_set = np.ones(len(voxels), dtype=bool)
    last_codes = np.zeros(len(voxels), dtype=np.int32)
    levels = (voxels.depths * np.float32(2 / voxels.spacing.min()) + 1e-4).astype(np.uint16)
    waiting = np.zeros(0, dtype=np.intp)
    for candidates in _grouped(np.arange(len(voxels)), levels):
        waiting = np.concatenate([waiting, candidates])
        while len(candidates):
            for batch in _grouped(candidates, turns[candidates]):
                last_codes[batch] = codes = bitmap.codes(keys[batch])
                gone = batch[is_removable(codes)]
                bitmap.clear(keys[gone])
                is_set[gone] = False
            # A voxel that had to stay with two neighbours or fewer is part of a curve for good.
            waiting = waiting[is_set[waiting] & (count_bits(last_codes[waiting]) > 2)]
            codes = bitmap.codes(keys[waiting])
            has_changed = codes != last_codes[waiting]
            candidates = waiting[has_changed] if is_removable(codes[has_changed]).any() else waiting[:0]

    kept = np.flatnonzero(is_set)
    later = np.arange(CENTRE + 1, len(OFFSETS))
    points, ways = np.nonzero(bitmap.codes(keys[kept])[:, None] >> later & 1)
    neighbours = np.searchsorted(keys[kept], keys[kept[points]] + (OFFSETS[later] @ voxels.strides)[ways])
    return VesselGraph(voxels.positions(kept), voxels.depths[kept].astype(float), np.column_stack([points, neighbours]))


def _grouped(members: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The members that have each label, lowest label first."""
    members, counts = members[np.argsort(labels, kind="stable")], np.bincount(labels).tolist()
    return [members[stop - count : stop] for count, stop in zip(counts, accumulate(counts), strict=True) if count]
