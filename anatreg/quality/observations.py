"""What the data show of one body's displacement: single components of it, at a few hundred places.

A wall shows the component along its normal, a vessel those across it, and a bare point or a landmark all three.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial.transform import Rotation

from anatreg.geometry.arrays import lengths_of, unit
from anatreg.points import Orientation, PointPairs
from anatreg.pose.hypotheses import pose_between
from anatreg.procrustes import rigid_fit
from anatreg.quality.matching import Matching
from anatreg.transform.warp import Warp, apply_affine

COUNT = 400
REACH_OF_A_WALL = 4  # tolerances; a vessel that far from another is a different one
FEWEST = 10
SMOOTHING = 0.15  # in radii


@dataclass(frozen=True)
class BodyFrame:
    """Centred on what is seen of a body, on the fixed side, with the body's radius as the unit."""

    centre: np.ndarray
    radius: float
    pose: np.ndarray  # (4, 4): the part of the transform that is no deformation, from moving to fixed

    @property
    def rigid_motion(self) -> np.ndarray:
        """(6,): the pose's shift in radii, and its turn in radians."""
        linear = self.pose[:3, :3] * [np.sign(np.linalg.det(self.pose)), 1, 1]
        turn = Rotation.from_matrix(linear / np.linalg.norm(linear[0])).as_rotvec()
        return np.r_[-self.entered(apply_affine(np.linalg.inv(self.pose), self.centre)), turn]

    def entered(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.radius

    def deformation(self, fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
        return (fixed - apply_affine(self.pose, moving)) / self.radius


@dataclass(frozen=True)
class Observations:
    """In a `BodyFrame`."""

    positions: np.ndarray  # (M, 3)
    directions: np.ndarray  # (M, 3), of the component
    fixed_directions: np.ndarray  # (M, 3), the same from a neighbourhood of each side
    moving_directions: np.ndarray
    values: np.ndarray  # (M,): the fitted deformation, and the gap that it left
    outward: np.ndarray  # (M,): 1 where the direction points out of an organ, and else 0

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def joined(cls, several: Sequence["Observations"]) -> "Observations":
        return cls(*(np.concatenate([getattr(one, field.name) for one in several]) for field in fields(cls)))

    @classmethod
    def of_landmarks(cls, pairs: PointPairs, frame: BodyFrame) -> "Observations":
        axes, values = np.tile(np.eye(3), (len(pairs.fixed), 1)), frame.deformation(pairs.fixed, pairs.moving).ravel()
        return cls(frame.entered(pairs.fixed).repeat(3, axis=0), axes, axes, axes, values, np.zeros(len(values)))


def observe(
    matchings: Sequence[Matching], warp: Warp, radius: float, is_scale_given: bool
) -> tuple[BodyFrame, Observations]:
    rng = np.random.default_rng(0)
    chosen = [_seen_by_both(one, COUNT // len(matchings), rng) for one in matchings]
    sides = [(one.sides[1], own) for one, own in zip(matchings, chosen, strict=True)]
    fixed = np.vstack([side.samples.positions[own] for side, own in sides])
    moving = np.vstack([side.carried[own] for side, own in sides])
    mirror = np.diag([np.sign(np.linalg.det(warp.affine)), 1, 1, 1])
    pose = (pose_between if is_scale_given else rigid_fit)(apply_affine(mirror, moving), fixed) @ mirror
    frame = BodyFrame(fixed.mean(axis=0), radius, pose)
    return frame, Observations.joined([_observed(*pair, frame, rng) for pair in zip(matchings, chosen, strict=True)])


def _seen_by_both(matching: Matching, count: int, rng: np.random.Generator) -> np.ndarray:
    """Some of the fixed samples that lie abreast of the moving anatomy, rather than past its edge."""
    side, tolerance = matching.sides[1], matching.tolerance
    samples, other, nearest = side.samples, side.target.points, side.after
    offsets, axes = side.carried - other.positions[nearest.partners], other.directions[nearest.partners]
    along, is_wall = np.einsum("ni,ni->n", offsets, axes), samples.orientation is not Orientation.TANGENT
    across = np.abs(along) if is_wall else lengths_of(offsets - along[:, None] * axes)
    reach = np.minimum(1.15 * across + tolerance / 4, tolerance * (REACH_OF_A_WALL if is_wall else 1))
    seen = np.flatnonzero(nearest.to_anatomy < reach)
    seen = seen if len(seen) >= FEWEST else np.arange(len(samples))
    weights = samples.weights[seen] + 1e-9 * samples.weights.mean()
    return rng.choice(seen, min(count, len(seen)), replace=False, p=weights / weights.sum())


def _observed(matching: Matching, chosen: np.ndarray, frame: BodyFrame, rng: np.random.Generator) -> Observations:
    side = matching.sides[1]
    samples, carried, linear = side.samples.only(chosen), side.carried[chosen], frame.pose[:3, :3]
    partners = side.target.points.only(side.after.partners[chosen])
    smooth = [
        one.target.mean_directions(own, SMOOTHING * frame.radius * scale)
        for one, own, scale in zip(matching.sides, (samples, partners), (1, 1 / np.linalg.norm(linear[0])), strict=True)
    ]
    axes = np.array([samples.directions, smooth[0], unit(partners.directions @ linear.T), unit(smooth[1] @ linear.T)])
    axes *= np.copysign(1, (axes * axes[0]).sum(axis=-1, keepdims=True))
    if samples.orientation is Orientation.TANGENT:
        ways, are_curves = rng.normal(size=axes[0].shape), side.target.points.edges is not None
        axes = np.array([unit(ways - are_curves * (ways * own).sum(axis=1, keepdims=True) * own) for own in axes])
    ours, theirs = axes[::2]
    gaps = (carried - partners.positions) @ linear.T / frame.radius
    values = (frame.deformation(samples.positions, carried) * ours + gaps * theirs).sum(axis=1)
    outward = np.full(len(values), float(side.samples.has_outside))
    return Observations(frame.entered(samples.positions), ours, axes[1], axes[3], values, outward)
