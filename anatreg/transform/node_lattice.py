"""Makes a warp from where it is to take the nodes of a lattice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anatreg.threads import one_thread
from anatreg.transform.folding import unfold
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp, apply_affine

WALL = ZERO_LAYERS - 1  # the layer of nodes at which a spline has faded


@dataclass(frozen=True)
class NodeLattice:
    """The nodes between a spline's walls."""

    corner: np.ndarray
    spacing: np.ndarray
    direction: np.ndarray
    intervals: np.ndarray

    @classmethod
    def of(cls, spline: Spline, least_spacing: float = 0.0) -> "NodeLattice":
        intervals = np.array(spline.coefficients.shape[:3]) - 1 - 2 * WALL
        fewer = np.ceil(intervals * np.minimum(spline.spacing / max(least_spacing, 1e-30), 1)).astype(int)
        corner = spline.origin + spline.direction @ (WALL * spline.spacing)
        return cls(corner, spline.spacing * intervals / fewer, spline.direction, fewer)

    def points(self, indices: np.ndarray) -> np.ndarray:
        """(N, 3) indices count from the corner."""
        return self.corner + indices * self.spacing @ self.direction.T

    @cached_property
    def nodes(self) -> np.ndarray:
        return self.points(np.indices(self.intervals - 1).reshape(3, -1).T + 1)

    @one_thread()
    def warp(self, affine: np.ndarray, images: np.ndarray) -> Warp:
        """The one that takes the nodes to (N, 3) `images`, unless that would fold."""
        shifts = (apply_affine(np.linalg.inv(affine), images) - self.nodes) @ self.direction / self.spacing
        coefficients = unfold(interpolating(shifts.reshape(*self.intervals - 1, 3))).numpy()
        origin = self.corner - self.direction @ (WALL * self.spacing)
        return Warp(affine, Spline(coefficients, origin, self.spacing, self.direction))
