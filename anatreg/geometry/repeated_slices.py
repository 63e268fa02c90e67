"""Masks that were upsampled from thick slices, by repeating each slice.

Their steps are many voxels high, so no smoothing removes them, and a fit would lock step onto step.
"""

import numpy as np

FEWEST_SLICES = 5
MOSTLY = 0.8  # of the runs of equal slices are as long as each other, to within one


def without_repeats(voxels: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The slices that were drawn, and for each axis where they lie, as indices. `voxels` have an empty border."""
    places = []
    for axis in range(3):
        places.append(own := _drawn_slices(np.moveaxis(voxels, axis, 0)))
        if len(own) < voxels.shape[axis]:
            voxels = voxels.take(own.clip(0, voxels.shape[axis] - 1).astype(int), axis)
    return voxels, places


def _drawn_slices(slices: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero((slices[1:] != slices[:-1]).any(axis=(1, 2))) + 1
    lengths = np.diff(starts)
    usual = np.median(lengths) if len(lengths) >= FEWEST_SLICES else 1
    if usual < 2 or np.mean((lengths > 1) & (np.abs(lengths - usual) <= 1)) < MOSTLY:
        return np.arange(len(slices), dtype=float)
    counts = np.round(lengths / usual).clip(1).astype(int)  # neighbours may have been drawn alike
    edges = np.interp(np.arange(counts.sum() + 1), np.r_[0, counts.cumsum()], starts - 0.5)
    edges = np.r_[edges[0] - usual, edges, edges[-1] + usual]
    return (edges[1:] + edges[:-1]) / 2
