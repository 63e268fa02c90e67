"""A frame and a unit of length taken from the data, so that results do not depend on the scanner's."""

from dataclasses import dataclass, replace

import numpy as np

from anatreg.points import Orientation, OrientedPoints
from anatreg.transform.warp import affine_from, apply_affine


def principal_axes(points: OrientedPoints) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The centre, the variances from the least up, the axes as columns, and the points' (3, N) coordinates along them.

    Each axis points toward the longer tail, so its sign comes from the shape alone. They may be left-handed.
    """
    shares = points.weights / points.weights.sum()
    centre = shares @ points.positions
    offsets = np.subtract(points.positions.T, centre[:, None], order="C")
    variances, axes = np.linalg.eigh((offsets * shares) @ offsets.T)
    along = axes.T.copy() @ offsets
    is_backward = (along * along * along) @ shares < 0
    axes[:, is_backward] *= -1
    along[is_backward] *= -1
    return centre, variances, axes, along


@dataclass(frozen=True)
class Spread:
    centre: np.ndarray
    radius: float  # root mean square distance from the centre
    axes: np.ndarray  # a rotation whose columns are the principal axes, the longest first
    reach: float  # the farthest that a point lies along any of them

    @classmethod
    def of(cls, points: OrientedPoints) -> "Spread":
        centre, variances, axes, along = principal_axes(points)
        axes = axes[:, ::-1].copy()
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        return cls(centre, float(np.sqrt(variances.sum())), axes, float(np.abs(along).max()))

    def to_world(self, unit: float) -> np.ndarray:
        """(4, 4), from the principal frame, in which `unit` has length 1."""
        return affine_from(self.axes * unit, self.centre)


def moved(points: OrientedPoints, matrix: np.ndarray) -> OrientedPoints:
    """The points after a rigid motion and a change of unit."""
    rotation = matrix[:3, :3] / np.linalg.norm(matrix[:3, 0])
    return replace(points, positions=apply_affine(matrix, points.positions), directions=points.directions @ rotation.T)


def turned(points: OrientedPoints, jacobians: np.ndarray) -> np.ndarray:
    """The points' directions after a map with these (N, 3, 3) derivatives at them."""
    turns = jacobians if points.orientation is Orientation.TANGENT else np.linalg.inv(jacobians).swapaxes(1, 2)
    directions = np.einsum("nij,nj->ni", turns, points.directions)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
