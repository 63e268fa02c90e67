"""Decides among the poses that fit. Where the rigid fits leave it open, a short deformable fit from each settles it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from anatreg.clouds.frame import Spread, turned
from anatreg.clouds.framed import Framed
from anatreg.points import Orientation, OrientedPoints, PointPairs, parts_of
from anatreg.pose.hypotheses import Pose, candidate_poses
from anatreg.pose.icp import fit_of
from anatreg.progress import Progress, silent
from anatreg.solver.engine import Engine
from anatreg.terms.settings import Settings
from anatreg.transform.warp import Warp, affine_from, apply_affine

DOUBT_COST = 0.03  # of mismatch: inputs seldom lie turned, and a nearly symmetric shape must not flip for nothing
CLEAR_LEAD = 0.08
POOR_FIT, CLEAR_LEAD_IF_POOR = 0.65, 0.2  # for surfaces: under a strong bend a rigid fit says little
GOOD_AS_GIVEN, PLAUSIBLE = 0.5, 0.8  # mismatches
MOST_TRIALS, MOST_TRIALS_BY_GUESS = 4, 7
TRIAL_CELL = 0.08  # in radii
SAME_FIT = 0.1  # in radii
TRIAL_POINTS = 2000
TRIAL_REACH = 0.03  # in radii
STRAIN_COST = 0.5, 1.5  # for vessels, and for surfaces, which fit closely from any pose

Guesser = Callable[[np.ndarray], PointPairs]
"""A quick deformable fit from a pose."""


def choose_pose(
    fixed: Framed,
    moving: Framed,
    guides: PointPairs | None = None,
    guesser: Guesser | None = None,
    progress: Progress = silent,
) -> tuple[np.ndarray, PointPairs | None]:
    """(4, 4), from fixed to moving: rigid, but for one scale where one side is the other grown.

    With it comes the fit of the mixture's trial, if there was one: a run from the same pose need not find it again.
    """
    if guides and _spans_a_plane(guides.fixed) and _spans_a_plane(guides.moving):
        fixed_mean, moving_mean = guides.fixed.mean(axis=0), guides.moving.mean(axis=0)
        turn = Rotation.align_vectors(guides.moving - moving_mean, guides.fixed - fixed_mean)[0].as_matrix()
        return affine_from(turn, moving_mean - turn @ fixed_mean), None

    is_swapped = fixed.spread.radius > moving.spread.radius
    smaller, larger = map(Framed.without_rims, (moving, fixed) if is_swapped else (fixed, moving))

    def oriented(matrix: np.ndarray) -> np.ndarray:
        return np.linalg.inv(matrix) if is_swapped else matrix

    is_surface = fixed.cloud.is_surface
    trials = _worth_a_trial(candidate_poses(smaller, larger), is_surface)
    trials = trials[: MOST_TRIALS_BY_GUESS if guesser else MOST_TRIALS]
    if len(trials) == 1:
        return oriented(trials[0].matrix), None
    smaller, larger = smaller.pooled(TRIAL_POINTS), larger.pooled(TRIAL_POINTS)
    points = smaller.points(), larger.points()

    def started(pose: Pose) -> Engine:
        progress("Finding the pose", 0.0)
        guess = guesser(oriented(pose.matrix)) if guesser else None
        guess = guess.swapped() if guess and is_swapped else guess
        engine = Engine(smaller, larger, pose.matrix, Settings(adaptive_kernel=False), guess=guess)
        if guess:
            engine.follow_guess()
        else:
            engine.search(down_to=np.inf)
        return engine

    engines = [(pose, started(pose)) for pose in trials]
    if not guesser:
        engines = _apart(engines, points[0])
    if len(engines) == 1:
        return oriented(engines[0][0].matrix), None
    tried: list[tuple[Pose, Warp]] = []
    for pose, engine in engines:
        progress("Finding the pose", len(tried) / len(engines))
        if not guesser:
            engine.search(down_to=TRIAL_CELL)
        warp = engine.warp()
        tried.append((replace(pose, mismatch=_mismatch_after(warp, *points)), warp))
    pose, warp = min(tried, key=lambda trial: _cost(trial[0]))
    if guesser:
        return oriented(pose.matrix), None
    fit = PointPairs(moving=warp.to_moving(points[0].positions), fixed=points[0].positions)
    return oriented(pose.matrix), fit.swapped() if is_swapped else fit


def _apart(engines: list[tuple[Pose, Engine]], centres: OrientedPoints) -> list[tuple[Pose, Engine]]:
    """Of each set of trials that the affine level has brought to the same place, the one that started nearest."""
    probes = centres.positions[::8]
    places = np.array([engine.warp().to_moving(probes) for _, engine in engines])
    starts = np.array([apply_affine(pose.matrix, probes) for pose, _ in engines])
    travel = np.linalg.norm(places - starts, axis=-1).mean(axis=-1)
    gaps = np.linalg.norm(places[:, None] - places, axis=-1).mean(axis=-1) / Spread.of(centres).radius
    is_outdone = ((gaps < SAME_FIT) & (travel < travel[:, None])).any(axis=1)
    return [trial for trial, outdone in zip(engines, is_outdone, strict=True) if not outdone]


def _worth_a_trial(poses: list[Pose], is_surface: bool) -> list[Pose]:
    """Those nearest to how the inputs lie come first, and then the rest by their fit."""
    poses = sorted(poses, key=_cost)
    lead = CLEAR_LEAD_IF_POOR if is_surface and poses[0].mismatch > POOR_FIT else CLEAR_LEAD
    close = [pose for pose in poses if _cost(pose) < _cost(poses[0]) + lead]
    if poses[0].mismatch < GOOD_AS_GIVEN and not any(pose.doubt for pose in close):
        return poses[:1]
    if is_surface and poses[0].doubt == 2:  # a bent, round organ may fit better turned than as it lies
        close += [pose for pose in poses[len(close) :] if pose.doubt == 0 and pose.mismatch < PLAUSIBLE][:1]
    least_doubt = min(pose.doubt for pose in close)
    plainest = [pose for pose in close if pose.doubt == least_doubt][:2]
    return [*plainest, *(pose for pose in close if not any(pose is plain for plain in plainest))]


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
    strain = np.sqrt(np.mean((stretches - 0.75 * stretches.mean()) ** 2))  # a change of size costs little
    return float(1 - max(fits) + STRAIN_COST[fixed.orientation is not Orientation.TANGENT] * strain)
