"""The space that the engine works in: the fixed side's principal frame, with the larger side's radius as the unit."""

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import columns
from anatreg.clouds.framed import Framed
from anatreg.devices import on_device
from anatreg.points import PointPairs
from anatreg.transform.warp import affine_from, apply_affine


class Workspace:
    def __init__(self, fixed: Framed, moving: Framed, pose: np.ndarray, keep_size: bool) -> None:
        """`pose` (4, 4) is a similarity, from fixed to moving. With `keep_size` its scale is left out."""
        spread, scale, self.device = fixed.spread, float(np.linalg.norm(pose[:3, 0])), fixed.cloud.positions.device
        if keep_size:
            pose, scale = pose @ affine_from(np.eye(3) / scale, spread.centre * (1 - 1 / scale)), 1.0
        radii = spread.radius, moving.spread.radius / scale
        self.to_fixed = spread.to_world(max(radii))
        self._sides, self._radii = (fixed, moving), radii
        self.are_curves = fixed.is_curves or moving.is_curves
        self.to_moving = pose @ self.to_fixed
        self.centres = fixed.cloud.moved(np.linalg.inv(self.to_fixed) @ fixed.to_world)
        self.data = moving.cloud.moved(np.linalg.inv(self.to_moving) @ moving.to_world)

    def spacing(self) -> float:
        """That of the sparser side. It may take a search, which a trial that only follows a guess is spared."""
        spacings = (side.spacing * radius for side, radius in zip(self._sides, self._radii, strict=True))
        return max(spacings) / max(self._radii)

    def enter(self, pairs: PointPairs | None) -> tuple[Tensor, Tensor]:
        """(3, N) each: the pairs' fixed points, and the displacements that take them to the moving ones."""
        pairs = pairs or PointPairs(np.empty((0, 3)), np.empty((0, 3)))
        fixed = apply_affine(np.linalg.inv(self.to_fixed), pairs.fixed)
        moving = apply_affine(np.linalg.inv(self.to_moving), pairs.moving)
        return columns(fixed, self.device), columns(moving - fixed, self.device)

    def displacements_as_given(self, positions: Tensor) -> Tensor:
        """Those that undo the pose, so that the result would be the identity."""
        change = on_device((np.linalg.inv(self.to_moving) @ self.to_fixed - np.eye(4))[:3], self.device)
        return torch.addmm(change[:, 3:], change[:, :3], positions)
