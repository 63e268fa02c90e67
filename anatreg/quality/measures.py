"""The figures of a registration, before and after. Lengths are in the inputs' unit."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from anatreg.geometry.anatomy import Anatomy
from anatreg.points import OrientedPoints, PointPairs, main_points
from anatreg.pose.support import PoseSupport
from anatreg.quality.comparison import Comparison
from anatreg.quality.distances import Nearest
from anatreg.quality.evidence import Evidence, gather_evidence, match_tolerance
from anatreg.quality.overlap import dice, is_closed
from anatreg.quality.uncertainty import ErrorModel
from anatreg.quality.verdict import judge
from anatreg.transform.folding import determinant_range
from anatreg.transform.warp import Warp


@dataclass(frozen=True)
class Closeness:
    mean_surface_distance: float  # the mean of both directions' means
    modified_hausdorff_distance: float  # the larger of them
    percentile_95: float  # of both directions' distances together
    chamfer_distance: float | None  # for shapes: the sum of both directions' mean squared distances between samples
    dice: float | None  # for closed shapes
    landmark_error: float | None  # the mean distance between landmark pairs


@dataclass(frozen=True)
class Residuals:
    """One side's samples, and how far each lies from the other side."""

    positions: np.ndarray  # (N, 3), LPS, where that side was given
    carried: np.ndarray  # (N, 3), LPS, where the transform takes them
    before: np.ndarray
    after: np.ndarray
    matched: np.ndarray  # false where the sample has no counterpart: resected, out of view, or missed


@dataclass(frozen=True)
class Quality:
    before: Closeness
    after: Closeness
    jacobian_range: tuple[float, float]  # of the saved transform, over all of space
    matched_moving: float  # the share of that side that has a counterpart
    matched_fixed: float
    verdict: str  # "good", "check" or "failed"
    reason: str
    evidence: Evidence  # what the verdict rests on
    moving: Residuals = field(repr=False)
    fixed: Residuals = field(repr=False)
    _fit_errors: Callable[[], ErrorModel] = field(repr=False)

    @cached_property
    def errors(self) -> ErrorModel:
        """Fitted on first use, as no figure rests on it."""
        return self._fit_errors()

    def figures(self) -> dict[str, Any]:
        """All but the values of each sample, ready for JSON."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.repr}
        return values | {name: asdict(values[name]) for name in ("before", "after", "evidence")}


def measure(moving: Anatomy, fixed: Anatomy, warp: Warp, landmarks: PointPairs | None, pose: PoseSupport) -> Quality:
    whole = main_points(moving.points), main_points(fixed.points)
    pair = Comparison(*whole, warp.to_fixed), Comparison(*whole[::-1], warp.to_moving)
    sides, tolerance = [one.samples for one in pair], match_tolerance(*whole)
    residuals = [_residuals(one, tolerance) for one in pair]
    matched = [float(np.average(one.matched, weights=side.weights)) for one, side in zip(residuals, sides, strict=True)]
    evidence = gather_evidence(*pair, warp, tolerance)
    verdict, reason = judge(evidence, pose, is_shape=bool(fixed.surfaces))
    closed = bool(moving.surfaces) and all(map(is_closed, moving.surfaces + fixed.surfaces))
    return Quality(
        _closeness(moving, fixed, closed, sides, [one.before for one in pair], Warp(np.eye(4)), landmarks),
        _closeness(moving, fixed, closed, sides, [one.after for one in pair], warp, landmarks),
        determinant_range(warp),
        matched_moving=matched[0],
        matched_fixed=matched[1],
        verdict=verdict,
        reason=reason,
        evidence=evidence,
        moving=residuals[0],
        fixed=residuals[1],
        _fit_errors=partial(ErrorModel, sides[1], residuals[1].after, residuals[1].matched, warp),
    )


def _residuals(side: Comparison, tolerance: float) -> Residuals:
    samples, after = side.samples, side.after.to_anatomy
    # A wide vessel has its counterpart anywhere inside it.
    reach = tolerance if samples.radii is None else np.maximum(samples.radii, tolerance)
    return Residuals(samples.positions, side.carried, side.before.to_anatomy, after, after < reach)


def _closeness(
    moving: Anatomy,
    fixed: Anatomy,
    closed: bool,
    sides: list[OrientedPoints],
    nearest: list[Nearest],
    warp: Warp,
    landmarks: PointPairs | None,
) -> Closeness:
    means = [float(np.average(one.to_anatomy, weights=side.weights)) for one, side in zip(nearest, sides, strict=True)]
    return Closeness(
        sum(means) / 2,
        max(means),
        float(np.percentile(np.concatenate([one.to_anatomy for one in nearest]), 95)),
        float(sum(np.mean(one.to_sample**2) for one in nearest)) if moving.surfaces else None,
        dice(moving.surfaces, fixed.surfaces, warp.to_moving) if closed else None,
        float(np.linalg.norm(warp.to_fixed(landmarks.moving) - landmarks.fixed, axis=1).mean()) if landmarks else None,
    )
