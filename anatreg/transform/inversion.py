"""The inverse of a warp, as a warp of the same form."""

from itertools import product

import numpy as np
from scipy.linalg import polar

from anatreg.progress import Progress, silent
from anatreg.transform.node_lattice import NodeLattice
from anatreg.transform.warp import Warp, apply_affine

LAST_STEP = 0.01  # what it leaves is below the error of interpolating between the nodes
SLABS = 3


def inverted(warp: Warp, progress: Progress = silent) -> Warp:
    """Interpolates the exact inverse at the nodes of a lattice that covers where the old one went."""
    affine, old = warp.affine, warp.spline
    if old is None:
        return Warp(np.linalg.inv(affine))
    before, direction = NodeLattice.of(old), polar(affine[:3, :3] @ old.direction)[0]
    corners = (
        apply_affine(affine, before.points(np.array(list(product((0, 1), repeat=3))) * before.intervals)) @ direction
    )
    spacing = np.ptp(corners, axis=0) / before.intervals
    lattice = NodeLattice(direction @ corners.min(axis=0), spacing, direction, before.intervals)
    sources = []
    for number, nodes in enumerate(np.array_split(lattice.nodes, SLABS)):
        progress("Inverting", number / SLABS)
        sources.append(warp.to_fixed(nodes, LAST_STEP))
    return lattice.warp(np.linalg.inv(affine), np.concatenate(sources))
