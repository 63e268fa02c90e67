"""The exact distance from each set voxel to the nearest background voxel's box, found one axis at a time.

The edge of the scan is no wall: a vessel goes on beyond it.
"""

from itertools import pairwise

import numpy as np

VOXELS_AT_ONCE = 16_000  # keeps the work in the cache, and lets thin vessels finish early


def depths_of(indices: np.ndarray, shape: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
    """`indices` (3, N) are those of the set voxels, in the array's order."""
    steps = spacing / spacing.min()  # so that rounding does not depend on the unit of length
    squares = np.full(indices.shape[1], (np.median(shape * steps) / 2) ** 2, dtype=np.float32)
    order = np.arange(len(squares))
    for axis in (2, 1, 0):
        along = indices[axis]
        starts_run = np.ones(len(squares), dtype=bool)
        starts_run[1:] = (np.diff(indices) != (np.arange(3) == axis).astype(indices.dtype)[:, None]).any(axis=0)
        starts = np.flatnonzero(starts_run)
        sizes = np.diff(starts, append=len(squares))
        is_open = np.array([along[starts] == 0, along[starts] + sizes == shape[axis]])
        before, squares = squares, np.minimum(squares, _to_run_ends(starts, sizes, is_open, steps[axis]))
        if axis < 2:
            _spread_within_runs(before, squares, starts, starts[is_open[0] | np.roll(is_open[1], 1)], steps[axis])
        if axis > 0:  # a stable sort by this axis brings the runs along the next one together
            turned = np.argsort(along, kind="stable")
            indices, squares, order = indices.take(turned, axis=1), squares[turned], order[turned]
    depths = np.empty_like(squares)
    depths[order] = np.sqrt(squares) * np.float32(spacing.min())
    return depths


def _to_run_ends(starts: np.ndarray, sizes: np.ndarray, is_open: np.ndarray, step: float) -> np.ndarray:
    """The squared distance to the nearer end of each voxel's run. `is_open` (2, R) marks ends that are no wall."""
    places = np.arange(sizes.sum(), dtype=np.float32) + 0.5
    low, high = np.where(is_open, [[-np.inf], [np.inf]], [starts, starts + sizes]).astype(np.float32)
    return np.square(np.minimum(places - low.repeat(sizes), high.repeat(sizes) - places) * np.float32(step))


def _spread_within_runs(
    before: np.ndarray, squares: np.ndarray, starts: np.ndarray, barriers: np.ndarray, step: float
) -> None:
    """Lowers each of the `squares` to the `before` of any voxel in its run, plus the squared distance to its box.

    What comes from beyond a wall is farther than the wall, so only the `barriers` at the scan's edge must stop it.
    """
    cuts = np.r_[starts[np.flatnonzero(np.diff(starts // VOXELS_AT_ONCE, prepend=-1))], len(squares)]
    for start, stop in pairwise(cuts.tolist()):
        best, walls = squares[start:stop], barriers[(barriers > start) & (barriers < stop)] - start
        forward, backward, shift = before[start:stop].copy(), before[start:stop].copy(), 1
        while shift < len(best) and (cost := np.float32(((shift - 0.5) * step) ** 2)) < best.max():
            if len(walls):
                forward[walls[walls >= shift] - shift] = backward[walls[walls + shift <= len(best)] + shift - 1] = (
                    np.inf
                )
            np.minimum(best[shift:], forward[:-shift] + cost, out=best[shift:])
            np.minimum(best[:-shift], backward[shift:] + cost, out=best[:-shift])
            shift += 1
