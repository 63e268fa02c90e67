"""The space that the engine works in: the fixed side's principal frame, with the larger side's radius as the unit."""

import numpy as np

from anatreg.mixture.frame import Spread, moved
from anatreg.points import OrientedPoints, PointPairs
from anatreg.transform.warp import affine_from, apply_affine


class Workspace:
    def __init__(self, fixed: OrientedPoints, moving: OrientedPoints, pose: np.ndarray, keep_size: bool) -> None:
        """`pose` (4, 4) is a similarity, from fixed to moving. With `keep_size` its scale is left out."""
        spread, scale = Spread.of(fixed), float(np.linalg.norm(pose[:3, 0]))
        if keep_size:
            pose, scale = pose @ affine_from(np.eye(3) / scale, spread.centre * (1 - 1 / scale)), 1.0
        self.to_fixed = spread.to_world(max(spread.radius, Spread.of(moving).radius / scale))
        self.to_moving = pose @ self.to_fixed
        self.centres = moved(fixed, np.linalg.inv(self.to_fixed))
        self.data = moved(moving, np.linalg.inv(self.to_moving))

    def enter(self, pairs: PointPairs | None) -> PointPairs:
        pairs = pairs or PointPairs(np.empty((0, 3)), np.empty((0, 3)))
        return PointPairs(
            moving=apply_affine(np.linalg.inv(self.to_moving), pairs.moving),
            fixed=apply_affine(np.linalg.inv(self.to_fixed), pairs.fixed),
        )

    def displacements_as_given(self, positions: np.ndarray) -> np.ndarray:
        """Those that undo the pose, so that the result would be the identity."""
        return apply_affine(np.linalg.inv(self.to_moving) @ self.to_fixed, positions) - positions
