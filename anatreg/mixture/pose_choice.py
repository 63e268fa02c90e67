"""Decides among the poses that fit. Where the rigid fits leave it open, a short deformable fit from each settles it."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import cKDTree

from anatreg.mixture.engine import Engine
from anatreg.mixture.frame import Spread, turned
from anatreg.mixture.pooling import parts_of, pool_to_count
from anatreg.mixture.poses import Pose, candidate_poses, fit_of, rigid_fits
from anatreg.mixture.settings import Settings
from anatreg.points import Orientation, OrientedPoints, PointPairs, main_points
from anatreg.progress import Progress, silent
from anatreg.transform.warp import Warp, affine_from, apply_affine

DOUBT_COST = 0.03  # of mismatch: inputs seldom lie turned, and a nearly symmetric shape must not flip for nothing
CLEAR_LEAD = 0.08
MOST_TRIALS = 4
TRIAL_LEVELS = 4
TRIAL_POINTS = 2000
TRIAL_REACH = 0.03  # in radii
STRAIN_COST = 0.5


def choose_pose(
    fixed: OrientedPoints,
    moving: OrientedPoints,
    device: torch.device,
    guides: PointPairs | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """(4, 4), from fixed to moving: rigid, but for one scale where one side is the other grown."""
    if guides and _spans_a_plane(guides.fixed):
        turns, fixed_means, moving_means = rigid_fits(
            guides.fixed, guides.moving[None], np.ones((1, len(guides.fixed)))
        )
        return affine_from(turns[0], moving_means[0] - turns[0] @ fixed_means[0])
    fixed, moving = main_points(fixed), main_points(moving)
    if Spread.of(fixed).radius <= Spread.of(moving).radius:
        return _pose_of_smaller(fixed, moving, device, progress)
    return np.linalg.inv(_pose_of_smaller(moving, fixed, device, progress))


def _pose_of_smaller(
    fixed: OrientedPoints, moving: OrientedPoints, device: torch.device, progress: Progress
) -> np.ndarray:
    poses = sorted(candidate_poses(fixed, moving), key=_cost)
    close = [pose for pose in poses if _cost(pose) < _cost(poses[0]) + CLEAR_LEAD]
    if len(close) == 1:
        return close[0].matrix
    plainest = min(close, key=lambda pose: pose.doubt)
    trials = [plainest, *(pose for pose in close if pose is not plainest)][:MOST_TRIALS]
    fixed, moving = pool_to_count(fixed, TRIAL_POINTS), pool_to_count(moving, TRIAL_POINTS)
    tried: list[Pose] = []
    for pose in trials:
        engine = Engine(fixed, moving, pose.matrix, Settings(adaptive_kernel=False), device)
        steps = [replace(step, learns_kernel=False) for step in engine.plan()[:TRIAL_LEVELS]]
        engine.run(steps, lambda _, done: progress("Finding the pose", (len(tried) + done) / len(trials)))
        tried.append(replace(pose, mismatch=_mismatch_after(engine.warp(), fixed, moving)))
    return min(tried, key=_cost).matrix


def _cost(pose: Pose) -> float:
    return pose.mismatch + DOUBT_COST * pose.doubt


def _spans_a_plane(points: np.ndarray) -> bool:
    extents = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return len(points) > 2 and extents[1] > 0.1 * extents[0]


def _mismatch_after(warp: Warp, fixed: OrientedPoints, moving: OrientedPoints) -> float:
    """How badly the better-covered side fits, plus a price on distortion, with which anything can be made to fit."""
    jacobians = warp.jacobians(fixed.positions)
    mapped = replace(fixed, positions=warp.to_moving(fixed.positions), directions=turned(fixed, jacobians))
    reach = TRIAL_REACH * Spread.of(moving).radius
    fits = []
    for one, other in ((mapped, moving), (moving, mapped)):
        nearest = cKDTree(other.positions).query(one.positions)[1]
        offsets, cosines = other.positions[nearest] - one.positions, (one.directions * other.directions[nearest]).sum(1)
        along = (offsets * one.directions).sum(1) ** 2
        gaps = (offsets**2).sum(1) - along if fixed.orientation is Orientation.TANGENT else along
        gaps = gaps + (offsets**2).sum(1) / 16  # sliding is cheap, but not free
        fit = fit_of(gaps / reach**2, cosines, fixed.orientation) * (parts_of(one) == parts_of(other)[nearest])
        fits.append(np.average(fit, weights=one.weights))
    stretches = np.log(np.linalg.svd(jacobians[:: max(1, len(fixed) // 300)], compute_uv=False))
    return float(1 - max(fits) + STRAIN_COST * np.sqrt(np.mean((stretches - 0.75 * stretches.mean()) ** 2)))
