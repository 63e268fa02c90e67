"""Finds where one cloud may lie in the other, from any position and orientation.

Hundreds of poses are tried at once on a few points each. This runs on the host, so every device starts alike.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from anatreg.mixture.frame import Spread
from anatreg.mixture.pooling import parts_of, pool_to_count
from anatreg.points import Orientation, OrientedPoints
from anatreg.transform.warp import affine_from, apply_affine

LARGEST_GROWTH = 1.4  # between phases of a breath or a heartbeat
PLACES_FOR_A_PART = 12
POSES_REFINED = 24
REACH = 0.08  # of the radius: how near counts as touching
NEAR_AS_GIVEN = 0.33  # of the radius
SLIGHT_TURN = np.radians(30)
SAME_POSE = 0.25  # of the radius: poses closer than this lead to the same fit


@dataclass(frozen=True)
class Pose:
    matrix: np.ndarray  # (4, 4), rigid but for one scale, from the first cloud to the second
    mismatch: float  # 0 to 1
    doubt: int  # 0: near where the inputs lie; 1: shifted; 2: turned as well


def candidate_poses(first: OrientedPoints, second: OrientedPoints) -> list[Pose]:
    """Distinct poses of the smaller cloud, `first`, the best fit first. Those that the inputs' own frames suggest are always among them."""
    spread, target_spread = Spread.of(first), Spread.of(second)
    target, dense = _Target(pool_to_count(second, 2500), spread), pool_to_count(first, 400)

    # The smaller cloud is either the whole of the other, shrunk, or a part of it.
    places, growths = [target_spread.centre], [min(target_spread.radius / spread.radius, LARGEST_GROWTH)]
    if spread.radius < 0.9 * target_spread.radius:
        places += _places_for_a_part(pool_to_count(target.points, 300), spread.radius)
        growths += [1.0] * PLACES_FOR_A_PART
    turns = [np.eye(3), *target_spread.axes @ Rotation.create_group("I").as_matrix() @ spread.axes.T]
    rotations = np.array([np.eye(3), *turns * len(places)])
    centres = np.vstack([spread.centre, np.repeat(places, len(turns), axis=0)])
    scales = np.r_[1.0, np.repeat(growths, len(turns))]
    rotations, centres, mismatch = target.attract(pool_to_count(dense, 100), rotations, centres, scales, steps=8)

    unturned = np.arange(1, len(centres), len(turns))
    kept = np.r_[0, 1, unturned[np.argsort(mismatch[unturned])[:2]], np.argsort(mismatch)[:POSES_REFINED]]
    rotations, centres, mismatch = target.attract(dense, rotations[kept], centres[kept], scales[kept], steps=20)

    # A part of a dense tree fits almost anywhere, so ICP may have wandered off from inputs that lay about right.
    unmoved = target.attract(dense, np.eye(3)[None], spread.centre[None], np.ones(1), steps=1)
    rotations, centres, mismatch = map(np.concatenate, zip((rotations, centres, mismatch), unmoved, strict=True))
    linears = rotations * np.append(scales[kept], 1)[:, None, None]

    matrices = [
        affine_from(linear, centre - linear @ spread.centre) for linear, centre in zip(linears, centres, strict=True)
    ]
    placed = np.array([apply_affine(matrix, dense.positions) for matrix in matrices])
    same = np.linalg.norm(placed[:, None] - placed, axis=-1).mean(axis=-1) < SAME_POSE * spread.radius
    shifted = np.linalg.norm(centres - spread.centre, axis=1) > NEAR_AS_GIVEN * spread.radius
    doubts = np.where(Rotation.from_matrix(rotations).magnitude() > SLIGHT_TURN, 2, shifted)
    chosen: list[int] = []
    for index in np.argsort(mismatch):
        if not same[index, chosen].any():
            chosen.append(index)
    return [Pose(matrices[i], float(mismatch[i]), int(doubts[same[i]].min())) for i in chosen]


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

    def attract(
        self, source: OrientedPoints, rotations: np.ndarray, centres: np.ndarray, scales: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Robust ICP from each start: where the source's centre goes, its rotation, and how badly it then fits."""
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
        return rotations, centres, 1 - fit @ source.weights / source.weights.sum()


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("bni,bni->bn", first, second)
