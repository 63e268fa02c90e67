"""Sums and compositions of warps, as warps of the same form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import polar

from anatreg.threads import one_thread
from anatreg.transform.folding import unfold
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp, apply_affine

WALL = ZERO_LAYERS - 1  # the layer of nodes at which a spline has faded


@dataclass(frozen=True)
class Lattice:
    """The nodes between a spline's walls."""

    corner: np.ndarray
    spacing: np.ndarray
    direction: np.ndarray
    intervals: np.ndarray

    @classmethod
    def of(cls, spline: Spline, least_spacing: float = 0.0) -> "Lattice":
        intervals = np.array(spline.coefficients.shape[:3]) - 1 - 2 * WALL
        fewer = np.ceil(intervals * np.minimum(spline.spacing / max(least_spacing, 1e-30), 1)).astype(int)
        corner = spline.origin + spline.direction @ (WALL * spline.spacing)
        return cls(corner, spline.spacing * intervals / fewer, spline.direction, fewer)

    @cached_property
    def nodes(self) -> np.ndarray:
        return self.corner + (np.indices(self.intervals - 1).reshape(3, -1).T + 1) * self.spacing @ self.direction.T

    @one_thread()
    def warp(self, affine: np.ndarray, images: np.ndarray) -> Warp:
        """The one that takes the nodes to (N, 3) `images`, unless that would fold."""
        shifts = (apply_affine(np.linalg.inv(affine), images) - self.nodes) @ self.direction / self.spacing
        coefficients = unfold(interpolating(shifts.reshape(*self.intervals - 1, 3))).numpy()
        origin = self.corner - self.direction @ (WALL * self.spacing)
        return Warp(affine, Spline(coefficients, origin, self.spacing, self.direction))


def mixed(warps: Sequence[Warp], weights: np.ndarray, lattice: Lattice | None) -> list[Warp]:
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
    lattice = Lattice.of(inner.spline or outer.spline)
    return lattice.warp(affine, outer.to_moving(inner.to_moving(lattice.nodes)))
