"""Finds where one cloud may lie in the other, from any position and orientation.

Hundreds of poses are tried at once on a few points each. This runs on the host, so every device starts alike.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from anatreg.mixture.frame import Spread
from anatreg.mixture.pooling import fewer_points
from anatreg.points import Orientation, OrientedPoints, parts_of
from anatreg.transform.warp import affine_from

LARGEST_GROWTH = 1.4  # between phases of a breath or a heartbeat
PLACES_FOR_A_PART = 12
POSES_REFINED = 24
FURTHER_SEARCHES = 8
CONVINCING = 0.8, 0.7  # the mismatch that ends the search, for vessels and for surfaces
REACH = 0.08  # of the radius: how near counts as touching
NEAR_AS_GIVEN = 0.33  # of the radius
SLIGHT_TURN = np.radians(30)
SAME_POSE = 0.25  # of the radius: poses closer than this lead to the same fit


@dataclass(frozen=True)
class Pose:
    matrix: np.ndarray  # (4, 4), rigid but for one scale, from the first cloud to the second
    mismatch: float  # 0 to 1
    doubt: int  # 0: near where the inputs lie; 1: shifted; 2: turned as well


class _Fits(NamedTuple):
    """A batch of poses."""

    rotations: np.ndarray  # (B, 3, 3)
    centres: np.ndarray  # (B, 3), where the source's centre goes
    scales: np.ndarray  # (B,)
    mismatch: np.ndarray  # (B,)

    @classmethod
    def starting_at(cls, rotations: ArrayLike, centres: ArrayLike, scales: ArrayLike) -> "_Fits":
        """Every rotation at every place."""
        rotations, count = np.array(rotations), len(np.array(rotations))
        centres, scales = np.repeat(centres, count, axis=0), np.repeat(scales, count)
        return cls(np.tile(rotations, (len(scales) // count, 1, 1)), centres, scales, np.ones(len(scales)))

    @classmethod
    def joined(cls, *batches: "_Fits") -> "_Fits":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def best(self, count: int) -> "_Fits":
        return _Fits(*(values[np.argsort(self.mismatch)[:count]] for values in self))


def candidate_poses(first: OrientedPoints, second: OrientedPoints) -> list[Pose]:
    """Distinct poses of the smaller cloud, `first`, the best fit first, with those that its frame suggests."""
    spread, whole = Spread.of(first), Spread.of(second)
    target, dense = _Target(fewer_points(second, whole, 2500), spread), fewer_points(first, spread, 400)
    sparse, rng = fewer_points(dense, spread, 100), np.random.default_rng(0)

    def refined(starts: _Fits, count: int) -> _Fits:
        return target.attract(dense, target.attract(sparse, starts, steps=8).best(count), steps=20)

    # The smaller cloud is either the whole of the other, shrunk, or a part of it.
    places = np.array([whole.centre, *_places_for_a_part(fewer_points(target.points, whole, 300), spread.radius)])
    scales = np.r_[min(whole.radius / spread.radius, LARGEST_GROWTH), np.ones(PLACES_FOR_A_PART)]
    tried = slice(None if spread.radius < 0.9 * whole.radius else 1)
    group, as_given = Rotation.create_group("I").as_matrix(), _Fits.starting_at([np.eye(3)], [spread.centre], [1.0])
    fits = _Fits.joined(
        # A part of a dense tree fits almost anywhere, so ICP may wander off from inputs that lay about right.
        target.attract(dense, as_given, steps=1),
        refined(_Fits.joined(as_given, _Fits.starting_at([np.eye(3)], places[tried], scales[tried])), 5),
        refined(_Fits.starting_at(whole.axes @ group @ spread.axes.T, places[tried], scales[tried]), POSES_REFINED),
    )
    # A tree or a part falls into place only from close by, so look between the starts until something fits.
    for _ in range(FURTHER_SEARCHES):
        if fits.mismatch.min() < CONVINCING[first.orientation is not Orientation.TANGENT]:
            break
        turns = whole.axes @ group @ Rotation.from_quat(rng.normal(size=4)).as_matrix() @ spread.axes.T
        nearby = places + 0.15 * spread.radius * rng.normal(size=places.shape) @ whole.axes.T
        fits = _Fits.joined(fits, refined(_Fits.starting_at(turns, nearby, scales), POSES_REFINED // 2))
    return _distinct(fits.best(len(fits.scales)), dense.positions[::4], spread)


def _distinct(fits: _Fits, probes: np.ndarray, spread: Spread) -> list[Pose]:
    linears = fits.rotations * fits.scales[:, None, None]
    placed = (probes - spread.centre) @ linears.mT + fits.centres[:, None]
    shifted = np.linalg.norm(fits.centres - spread.centre, axis=1) > NEAR_AS_GIVEN * spread.radius
    doubts = np.where(Rotation.from_matrix(fits.rotations).magnitude() > SLIGHT_TURN, 2, shifted)
    poses, is_covered = [], np.zeros(len(placed), bool)
    for index, (linear, centre) in enumerate(zip(linears, fits.centres, strict=True)):
        if not is_covered[index]:
            same = np.linalg.norm(placed - placed[index], axis=-1).mean(axis=-1) < SAME_POSE * spread.radius
            matrix = affine_from(linear, centre - linear @ spread.centre)
            poses.append(Pose(matrix, float(fits.mismatch[index]), int(doubts[same].min())))
            is_covered |= same
    return poses


def rigid_fits(
    source: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Kabsch's fits of `source` (N, 3) to each of `targets` (B, N, 3): rotations, and both sides' weighted means."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    source_means, target_means = shares @ source, (shares[:, None] @ targets)[:, 0]
    covariance = (targets * shares[..., None]).mT @ source - target_means[:, :, None] * source_means[:, None]
    left, _, right = np.linalg.svd(covariance)
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right, source_means, target_means


def fit_of(squared_gaps: np.ndarray, cosines: np.ndarray, orientation: Orientation) -> np.ndarray:
    """1 for a point that touches its partner and points the same way, falling to 0."""
    return (cosines.clip(0) if orientation is Orientation.NORMAL else cosines) ** 2 / (1 + squared_gaps)


def _places_for_a_part(whole: OrientedPoints, radius: float) -> list[np.ndarray]:
    """The centres of patches of that radius, spread over the whole."""
    places, seed, gaps = [], whole.positions.mean(axis=0), np.full(len(whole), np.inf)
    for _ in range(PLACES_FOR_A_PART):
        gaps = np.minimum(gaps, np.linalg.norm(whole.positions - seed, axis=1))
        seed = place = whole.positions[gaps.argmax()]
        for _ in range(2):
            near = np.linalg.norm(whole.positions - place, axis=1) < 1.5 * radius
            place = np.average(whole.positions[near], axis=0, weights=whole.weights[near])
        places.append(place)
    return places


class _Target:
    """The larger cloud, with a table of the nearest point to everywhere around it."""

    def __init__(self, points: OrientedPoints, source: Spread) -> None:
        self.points, self._source = points, source
        extent = np.ptp(points.positions, axis=0)
        self._cell = float(np.linalg.norm(extent)) / 64
        self._origin = points.positions.min(axis=0) - 4 * self._cell
        owners = np.full((extent / self._cell).astype(int) + 9, -1)
        owners[tuple(((points.positions - self._origin) / self._cell).astype(int).T)] = np.arange(len(points))
        self._nearest = owners[
            tuple(ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True))
        ]

    def attract(self, source: OrientedPoints, starts: _Fits, steps: int) -> _Fits:
        """Robust ICP from each start."""
        rotations, centres, scales, _ = starts
        offsets = source.positions - self._source.centre
        scales, reach = scales[:, None], REACH * self._source.radius * scales[:, None]
        for widening in np.geomspace(5, 2, steps):
            placed = offsets @ (rotations * scales[..., None]).mT + centres[:, None]
            cells = ((placed - self._origin) / self._cell).astype(np.intp).reshape(-1, 3)
            nearest = self._nearest.take(np.ravel_multi_index(cells.T, self._nearest.shape, mode="clip")).reshape(
                len(placed), -1
            )
            partners = self.points.positions.take(nearest, axis=0)
            weights = source.weights / (1 + _dots(partners - placed, partners - placed) / (widening * reach) ** 2) ** 2
            rotations, source_means, target_means = rigid_fits(offsets, partners, weights)
            centres = target_means - scales * (rotations @ source_means[..., None])[..., 0]
        cosines = _dots(source.directions @ rotations.mT, self.points.directions.take(nearest, axis=0))
        fit = fit_of(_dots(partners - placed, partners - placed) / reach**2, cosines, source.orientation)
        fit *= parts_of(source) == parts_of(self.points).take(nearest)
        return _Fits(rotations, centres, starts.scales, 1 - fit @ source.weights / source.weights.sum())


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("bni,bni->bn", first, second)
