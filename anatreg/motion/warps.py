"""Sums and compositions of warps, as warps of the same form."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import polar

from anatreg.transform.node_lattice import NodeLattice
from anatreg.transform.warp import Warp


def mixed(warps: Sequence[Warp], weights: np.ndarray, lattice: NodeLattice | None) -> list[Warp]:
    """x + sum_j w_j T_j(x), for each row w of `weights`, which sums to zero. Rigid warps give rigid ones."""
    matrices = np.array([warp.affine for warp in warps])
    affines = np.eye(4) + np.tensordot(weights, matrices, 1)
    if lattice is None:
        if np.allclose(matrices[:, :3, :3] @ matrices[:, :3, :3].swapaxes(1, 2), np.eye(3), atol=1e-4):
            affines[:, :3, :3] = [polar(affine[:3, :3])[0] for affine in affines]
        return [Warp(affine) for affine in affines]
    nodes = lattice.nodes
    ways = np.array([(warp.to_moving(nodes) - nodes).astype(np.float32) for warp in warps])
    return [
        lattice.warp(affine, nodes + np.tensordot(row.astype(np.float32), ways, 1)) if row.any() else Warp(affine)
        for affine, row in zip(affines, weights, strict=True)
    ]


def composed(outer: Warp, inner: Warp) -> Warp:
    """x -> outer(inner(x)), on the lattice of `inner`, or if that is linear, of `outer`."""
    affine = outer.affine @ inner.affine
    if outer.spline is None:
        return Warp(affine, inner.spline)
    lattice = NodeLattice.of(inner.spline or outer.spline)
    return lattice.warp(affine, outer.to_moving(inner.to_moving(lattice.nodes)))
