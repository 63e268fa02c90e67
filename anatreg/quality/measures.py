"""The figures of a registration, before and after. Lengths are in the inputs' unit."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from anatreg.geometry.anatomy import Anatomy
from anatreg.options import MEASURE, ORGAN, VESSELS
from anatreg.points import OrientedPoints, PointPairs, main_points
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress, silent
from anatreg.quality.evidence import Evidence
from anatreg.quality.joint_verdict import worst_verdict
from anatreg.quality.matching import Matching, Residuals
from anatreg.quality.overlap import dice
from anatreg.quality.structures import StructureQuality, measure_structure
from anatreg.quality.uncertainty import ErrorModel, LeastError
from anatreg.transform.folding import determinant_range
from anatreg.transform.warp import Warp

STAGE = "Measuring"


@dataclass(frozen=True)
class Closeness:
    mean_surface_distance: float  # the mean of both directions' means
    modified_hausdorff_distance: float  # the larger of them
    percentile_95: float  # of both directions' distances together
    chamfer_distance: float | None  # for shapes: the sum of both directions' mean squared distances between samples
    dice: float | None  # for closed shapes
    landmark_error: float | None  # the mean distance between landmark pairs


@dataclass(frozen=True)
class Quality:
    """With both organs and vessels in the fit, the two kinds count alike, and the worse verdict stands."""

    before: Closeness
    after: Closeness
    jacobian_range: tuple[float, float]  # of the saved transform, over all of space
    matched_moving: float  # the share of that side that has a counterpart
    matched_fixed: float
    verdict: str  # "good", "check" or "failed"
    reason: str
    evidence: Evidence  # what the verdict rests on
    structures: dict[str, StructureQuality]  # by name, with those that were only measured
    moving: Residuals = field(repr=False)
    fixed: Residuals = field(repr=False)
    _fit_errors: Callable[[], LeastError] = field(repr=False)

    @cached_property
    def errors(self) -> LeastError:
        """Fitted on first use, as no figure rests on it."""
        return self._fit_errors()

    def figures(self) -> dict[str, Any]:
        """All but the values of each sample, ready for JSON."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.repr}
        structures = [{"name": name, **one.figures()} for name, one in self.structures.items()]
        return (
            values
            | {name: asdict(values[name]) for name in ("before", "after", "evidence")}
            | {"structures": structures}
        )


def measure(
    moving: Anatomy,
    fixed: Anatomy,
    warp: Warp,
    landmarks: PointPairs | None,
    pose: PoseSupport,
    progress: Progress = silent,
) -> Quality:
    progress(STAGE, 0.0)
    kinds = [kind for kind in (ORGAN, VESSELS) if moving.fitted_members(kind)]
    matchings = {
        kind: Matching(main_points(ours), main_points(theirs), warp)
        for kind, ours, theirs in zip(kinds, moving.fitted, fixed.fitted, strict=True)
    }
    alone = {kind for kind in kinds if len(moving.fitted_members(kind)) == 1}
    structures = {}
    for number, (name, member) in enumerate(moving.members.items()):
        progress(STAGE, number / len(moving.members))
        own = matchings[member.kind] if member.is_fitted and member.kind in alone else None
        structures[name] = measure_structure(member, fixed.members[name], warp, own)
    verdict, reason, evidence = worst_verdict(matchings, warp, pose)
    before, after = (_closeness(stage, matchings, structures, warp, landmarks) for stage in (0, 1))
    matched = np.mean([one.matched for one in matchings.values()], axis=0).tolist()
    residuals = [Residuals.joined([one.residuals[side] for one in matchings.values()]) for side in (0, 1)]
    supports = [(one.sides[1].samples, one.residuals[1].after, one.residuals[1].matched) for one in matchings.values()]
    return Quality(
        before,
        after,
        determinant_range(warp),
        matched_moving=matched[0],
        matched_fixed=matched[1],
        verdict=verdict,
        reason=reason,
        evidence=evidence,
        structures=structures,
        moving=residuals[0],
        fixed=residuals[1],
        _fit_errors=partial(_errors, supports, warp),
    )


def _errors(supports: list[tuple[OrientedPoints, np.ndarray, np.ndarray]], warp: Warp) -> LeastError:
    # A kind with nothing matched says nothing of the error, unless there is no other.
    return LeastError([ErrorModel(*one, warp) for one in [one for one in supports if one[2].any()] or supports])


def _closeness(
    stage: int,
    matchings: dict[str, Matching],
    structures: dict[str, StructureQuality],
    warp: Warp,
    landmarks: PointPairs | None,
) -> Closeness:
    """`stage` is 0 for before, and 1 for after."""
    means = np.mean([one.mean_distances(stage) for one in matchings.values()], axis=0)
    organs, landmark_error = matchings.get(ORGAN), None
    if landmarks:
        carried = warp.to_fixed(landmarks.moving) if stage else landmarks.moving
        landmark_error = float(np.linalg.norm(carried - landmarks.fixed, axis=1).mean())
    return Closeness(
        float(means.mean()),
        float(means.max()),
        float(np.percentile(np.concatenate([one.distances(stage) for one in matchings.values()]), 95)),
        float(sum(np.mean(one.to_sample**2) for one in organs.nearest(stage))) if organs else None,
        dice([one.overlaps[stage] for one in structures.values() if one.kind == ORGAN and one.role != MEASURE]),
        landmark_error,
    )
