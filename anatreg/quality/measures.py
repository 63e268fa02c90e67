"""The figures of a registration, before and after. Lengths are in the inputs' unit."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from anatreg.geometry.anatomy import Anatomy
from anatreg.points import OrientedPoints, PointPairs, main_points, parts_of
from anatreg.quality.distances import Nearest, nearest_on
from anatreg.quality.evidence import Evidence, gather_evidence, match_tolerance
from anatreg.quality.overlap import dice, is_closed
from anatreg.quality.uncertainty import ErrorModel
from anatreg.quality.verdict import judge
from anatreg.transform.folding import determinant_range
from anatreg.transform.warp import Warp

MOST_SAMPLES = 20_000  # of a side; more would not change the figures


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
    errors: ErrorModel = field(repr=False)
    moving: Residuals = field(repr=False)
    fixed: Residuals = field(repr=False)

    def figures(self) -> dict[str, Any]:
        """All but the values of each sample, ready for JSON."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.repr}
        return values | {name: asdict(values[name]) for name in ("before", "after", "evidence")}


def measure(moving: Anatomy, fixed: Anatomy, warp: Warp, landmarks: PointPairs | None) -> Quality:
    whole = main_points(moving.points), main_points(fixed.points)
    sides = [_thinned(points) for points in whole]
    mapped = warp.to_fixed(sides[0].positions), warp.to_moving(sides[1].positions)
    before = [nearest_on(whole[1 - i], sides[i].positions, parts_of(sides[i])) for i in range(2)]
    after = [nearest_on(whole[1 - i], mapped[i], parts_of(sides[i])) for i in range(2)]

    tolerance = match_tolerance(*whole)
    residuals = [
        Residuals(side.positions, old.to_anatomy, new.to_anatomy, new.to_anatomy < _reach(side, tolerance))
        for side, old, new in zip(sides, before, after, strict=True)
    ]
    matched = [float(np.average(one.matched, weights=side.weights)) for one, side in zip(residuals, sides, strict=True)]
    evidence = gather_evidence(*whole, warp, tolerance)
    verdict, reason = judge(evidence, is_shape=bool(fixed.surfaces))
    return Quality(
        _closeness(moving, fixed, sides, before, Warp(np.eye(4)), landmarks),
        _closeness(moving, fixed, sides, after, warp, landmarks),
        determinant_range(warp),
        matched_moving=matched[0],
        matched_fixed=matched[1],
        verdict=verdict,
        reason=reason,
        evidence=evidence,
        moving=residuals[0],
        fixed=residuals[1],
        errors=ErrorModel(sides[1], residuals[1].after, residuals[1].matched, warp),
    )


def _reach(points: OrientedPoints, tolerance: float) -> np.ndarray | float:
    """A wide vessel has its counterpart anywhere inside it."""
    return tolerance if points.radii is None else np.maximum(points.radii, tolerance)


def _thinned(points: OrientedPoints) -> OrientedPoints:
    if len(points) <= MOST_SAMPLES:
        return points
    return points.only(np.random.default_rng(0).permutation(len(points)) < MOST_SAMPLES)


def _closeness(
    moving: Anatomy,
    fixed: Anatomy,
    sides: list[OrientedPoints],
    nearest: list[Nearest],
    warp: Warp,
    landmarks: PointPairs | None,
) -> Closeness:
    means = [float(np.average(one.to_anatomy, weights=side.weights)) for one, side in zip(nearest, sides, strict=True)]
    closed = moving.surfaces and all(map(is_closed, moving.surfaces + fixed.surfaces))
    return Closeness(
        sum(means) / 2,
        max(means),
        float(np.percentile(np.concatenate([one.to_anatomy for one in nearest]), 95)),
        float(sum(np.mean(one.to_sample**2) for one in nearest)) if moving.surfaces else None,
        dice(moving.surfaces, fixed.surfaces, warp.to_moving) if closed else None,
        float(np.linalg.norm(warp.to_fixed(landmarks.moving) - landmarks.fixed, axis=1).mean()) if landmarks else None,
    )
