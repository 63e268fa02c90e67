"""Finds where one cloud may lie in the other, from any position and orientation."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import Spread
from anatreg.clouds.framed import Framed
from anatreg.points import OrientedPoints
from anatreg.pose.icp import Fits, Target
from anatreg.transform.warp import affine_from, apply_affine

LARGEST_GROWTH = 1.4  # between phases of a breath or a heartbeat
PLACES_FOR_A_PART = 12
POSES_REFINED = 24
FURTHER_SEARCHES = 8
CONVINCING = 0.8, 0.7  # the mismatch that ends the search, for vessels and for surfaces
CLEAR = 0.65, 0.55  # a mismatch that cuts the search short, unless a turned pose rivals it
RIVALS_WITHIN = 0.12
CHANCE = 0.9  # the mismatch of a tree in a wrong pose, at most
BASIN = 0.4  # of the radius: how far the affine level reaches
ORIENTATIONS = Rotation.create_group("I").as_matrix()
NEAR_AS_GIVEN = 0.33  # of the radius
SLIGHT_TURN = np.radians(30)
SAME_POSE = 0.25  # of the radius: poses closer than this lead to the same fit


@dataclass(frozen=True)
class Pose:
    matrix: np.ndarray  # (4, 4), rigid but for one scale, from the first cloud to the second
    mismatch: float  # 0 to 1
    doubt: int  # 0: near where the inputs lie; 1: shifted; 2: turned as well


def candidate_poses(first: Framed, second: Framed) -> list[Pose]:
    """Distinct poses of the smaller cloud, `first`, the best fit first, with those that its frame suggests."""
    spread, whole, kind = first.spread, second.spread, first.cloud.is_surface
    pooled = first.pooled(400)
    dense, sparse, sketch = pooled.points(), pooled.pooled(100).points(), second.pooled(2500).points()
    target, rng = Target(sketch, spread), np.random.default_rng(0)

    def refined(plain: Fits, turned: Fits, count: int) -> tuple[Fits, bool]:
        """The best fits from these starts, and whether one of them stands clear of all that are turned from it."""
        fits = target.attract(sparse, Fits.joined(plain, turned), steps=8)
        plain, turned = fits.only(slice(len(plain.scales))).best(5), fits.only(slice(len(plain.scales), None))
        best, rivals = fits.best(1), turned.only(turned.mismatch < fits.mismatch.min() + RIVALS_WITHIN)
        cosines = (np.einsum("ij,bij->b", best.rotations[0], rivals.rotations) - 1) / 2
        if best.mismatch[0] < CLEAR[kind] and (cosines > np.cos(SLIGHT_TURN)).all():
            return target.attract(dense, Fits.joined(plain, rivals), steps=10), True
        return target.attract(dense, Fits.joined(plain, turned.best(count)), steps=20), False

    # The smaller cloud is either the whole of the other, shrunk, or a part of it.
    places = cache(lambda: np.array([whole.centre, *_places_for_a_part(sketch, spread.radius)]))
    scales = np.r_[min(whole.radius / spread.radius, LARGEST_GROWTH), np.ones(PLACES_FOR_A_PART)]
    may_be_part, turns = spread.radius < 0.9 * whole.radius, whole.axes @ ORIENTATIONS @ spread.axes.T
    as_given = Fits.starting_at([np.eye(3)], [spread.centre], [1.0])
    tried = (places(), scales) if may_be_part else (whole.centre[None], scales[:1])
    plain, none = Fits.joined(as_given, Fits.starting_at([np.eye(3)], *tried)), as_given.only(slice(0))
    fits, is_clear = refined(plain, Fits.starting_at(turns, whole.centre[None], scales[:1]), POSES_REFINED)
    # A part of a dense tree fits almost anywhere, so ICP may wander off from inputs that lay about right.
    fits = Fits.joined(target.attract(dense, as_given, steps=1), fits)
    if may_be_part and not (is_clear or (not kind and fits.mismatch.min() < CLEAR[kind])):
        fits = Fits.joined(fits, refined(none, Fits.starting_at(turns, places()[1:], scales[1:]), POSES_REFINED)[0])
    # A tree or a part falls into place only from close by, so look between the starts until something fits.
    for _ in range(FURTHER_SEARCHES):
        if fits.mismatch.min() < CONVINCING[kind]:
            break
        turns = whole.axes @ ORIENTATIONS @ Rotation.from_quat(rng.normal(size=4)).as_matrix() @ spread.axes.T
        nearby = places() + 0.15 * spread.radius * rng.normal(size=places().shape) @ whole.axes.T
        fits = Fits.joined(fits, refined(none, Fits.starting_at(turns, nearby, scales), POSES_REFINED // 2)[0])
    poses = _distinct(fits.best(len(fits.scales)), dense.positions[::4], spread)
    return poses if kind else _with_centred(poses, dense.positions[::4], spread, whole, scales[0])


def _with_centred(poses: list[Pose], probes: np.ndarray, spread: Spread, whole: Spread, scale: float) -> list[Pose]:
    """A tree that a deep breath has bent fits no rigid pose, and ICP drifts at random. Matching centres is better."""
    turned = min((pose.mismatch for pose in poses if pose.doubt == 2), default=1)
    if poses[0].mismatch < max(CLEAR[0], min(turned, CHANCE) - RIVALS_WITHIN):
        return poses
    centred = affine_from(scale * np.eye(3), whole.centre - scale * spread.centre)
    gaps = [np.linalg.norm(apply_affine(pose.matrix - centred, probes), axis=1).mean() for pose in poses]
    near = [pose for pose, gap in zip(poses, gaps, strict=True) if gap < BASIN * whole.radius]
    far = [pose for pose, gap in zip(poses, gaps, strict=True) if gap >= BASIN * whole.radius]
    if not near:
        return poses
    return [Pose(centred, near[0].mismatch, min(pose.doubt for pose in near)), *far]


def _distinct(fits: Fits, probes: np.ndarray, spread: Spread) -> list[Pose]:
    rotations = Rotation.from_matrix(fits.rotations)  # exact again, after single precision
    linears = rotations.as_matrix() * fits.scales[:, None, None]
    placed = (probes - spread.centre) @ linears.swapaxes(-1, -2) + fits.centres[:, None]
    shifted = np.linalg.norm(fits.centres - spread.centre, axis=1) > NEAR_AS_GIVEN * spread.radius
    doubts = np.where(rotations.magnitude() > SLIGHT_TURN, 2, shifted)
    poses, is_covered = [], np.zeros(len(placed), bool)
    for index, (linear, centre) in enumerate(zip(linears, fits.centres, strict=True)):
        if not is_covered[index]:
            same = np.linalg.norm(placed - placed[index], axis=-1).mean(axis=-1) < SAME_POSE * spread.radius
            matrix = affine_from(linear, centre - linear @ spread.centre)
            poses.append(Pose(matrix, float(fits.mismatch[index]), int(doubts[same].min())))
            is_covered |= same
    return poses


def _places_for_a_part(whole: OrientedPoints, radius: float) -> np.ndarray:
    """The centres of patches of that radius, spread over the whole."""
    whole = whole.only(every_nth(len(whole), 600))
    seeds, gaps = [whole.positions.mean(axis=0)], np.full(len(whole), np.inf)
    for _ in range(PLACES_FOR_A_PART):
        gaps = np.minimum(gaps, cdist(seeds[-1][None], whole.positions)[0])
        seeds.append(whole.positions[gaps.argmax()])
    places = np.array(seeds[1:])
    for _ in range(2):
        near = (cdist(places, whole.positions) < 1.5 * radius) * whole.weights
        places = near @ whole.positions / near.sum(axis=1, keepdims=True)
    return places
