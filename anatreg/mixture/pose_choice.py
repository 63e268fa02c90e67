"""Decides among the poses that fit."""

import numpy as np
import torch

from anatreg.mixture.poses import candidate_poses
from anatreg.points import OrientedPoints, PointPairs, main_points
from anatreg.progress import Progress, silent


def choose_pose(
    fixed: OrientedPoints,
    moving: OrientedPoints,
    device: torch.device,
    guides: PointPairs | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """(4, 4), rigid, from fixed to moving."""
    return min(candidate_poses(main_points(fixed), main_points(moving)), key=lambda p: p.mismatch + 0.03 * p.doubt).matrix
