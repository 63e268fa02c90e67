"""What the user says of the pose: a transform to start from, and whether one side is the other's mirror image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anatreg.clouds.frame import turned
from anatreg.points import Orientation, OrientedPoints
from anatreg.transform.warp import affine_from, apply_affine

LEFT_TO_RIGHT, RAS_TO_LPS = (-1, 1, 1), (-1, -1, 1)  # the signs of the axes


def starting_transform(moving: OrientedPoints, initial: np.ndarray | None, mirror: bool) -> np.ndarray | None:
    """(4, 4), from fixed to moving. The mirror passes through the moving side's centre, unless `initial` has one."""
    if not mirror or (initial is not None and np.linalg.det(initial) < 0):
        return initial
    initial = np.eye(4) if initial is None else initial
    return initial @ flipped_through(apply_affine(np.linalg.inv(initial), moving.centre), LEFT_TO_RIGHT)


def flipped_through(centre: np.ndarray, signs: Sequence[int]) -> np.ndarray:
    return affine_from(np.diag(signs), centre - np.multiply(signs, centre))


def placed(points: OrientedPoints, matrix: np.ndarray) -> OrientedPoints:
    """The points after any linear transform. Outward normals stay outward in a mirror."""
    scale = abs(np.linalg.det(matrix)) ** (1 / 3)
    return replace(
        points,
        positions=apply_affine(matrix, points.positions),
        directions=turned(points, matrix[None, :3, :3]),
        weights=points.weights * scale ** (1 if points.orientation is Orientation.TANGENT else 2),
        radii=None if points.radii is None else points.radii * scale,
    )
