"""The inverse of a warp, as a warp of the same form."""

from itertools import product

import numpy as np
from scipy.linalg import polar

from anatreg.progress import Progress, silent
from anatreg.transform.folding import unfold
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp, apply_affine

LAST_STEP = 0.01  # what it leaves is below the error of interpolating between the nodes
SLABS = 3


def inverted(warp: Warp, progress: Progress = silent) -> Warp:
    """Interpolates the exact inverse at the nodes of a lattice that covers where the old one went."""
    affine, old = warp.affine, warp.spline
    if old is None:
        return Warp(np.linalg.inv(affine))
    direction = polar(affine[:3, :3] @ old.direction)[0]
    intervals = np.array(old.coefficients.shape[:3]) - 2 * ZERO_LAYERS + 1
    walls = (ZERO_LAYERS - 1 + np.array(list(product((0, 1), repeat=3))) * intervals) * old.spacing
    corners = apply_affine(affine, old.origin + walls @ old.direction.T) @ direction
    spacing = np.ptp(corners, axis=0) / intervals
    origin = direction @ (corners.min(axis=0) - (ZERO_LAYERS - 1) * spacing)

    inner = np.moveaxis(np.indices(intervals - 1), 0, -1) + ZERO_LAYERS
    slabs = np.array_split(origin + inner * spacing @ direction.T, SLABS)
    shifts: list[np.ndarray] = []
    for slab in slabs:
        progress("Inverting", len(shifts) / len(slabs))
        nodes = slab.reshape(-1, 3)
        sources = old.inverse(apply_affine(np.linalg.inv(affine), nodes), LAST_STEP)
        shifts.append((apply_affine(affine, sources) - nodes) @ direction / spacing)
    coefficients = unfold(interpolating(np.concatenate(shifts).reshape(inner.shape)))
    return Warp(np.linalg.inv(affine), Spline(coefficients.numpy(), origin, spacing, direction))
