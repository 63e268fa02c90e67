"""The figures of a registration, before and after. Lengths are in the inputs' unit."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from anatreg.options import MEASURE, ORGAN, VESSELS
from anatreg.points import PointPairs, main_points
from anatreg.progress import Progress, part_of, silent
from anatreg.quality.bodies import STAGE
from anatreg.quality.matching import Matching, Residuals
from anatreg.quality.overlap import dice
from anatreg.quality.structures import StructureQuality, matching_of, measure_structure
from anatreg.quality.trust import Registered, Trust, assess
from anatreg.transform.folding import determinant_range
from anatreg.transform.warp import Warp

OVERLAPPING = 0.5  # a Dice that shows that an organ was found


@dataclass(frozen=True)
class Closeness:
    mean_surface_distance: float  # the mean of both directions' means
    modified_hausdorff_distance: float  # the larger of them
    percentile_95: float  # of both directions' distances together
    chamfer_distance: float | None  # for shapes: the sum of both directions' mean squared distances between samples
    dice: float | None  # for closed shapes
    landmark_error: float | None  # the mean distance between landmark pairs


@dataclass(frozen=True)
class Quality(Trust):
    """With both organs and vessels in the fit, the two kinds count alike."""

    before: Closeness
    after: Closeness
    jacobian_range: tuple[float, float]  # of the saved transform, over all of space
    matched_moving: float  # the share of that side that has a counterpart
    matched_fixed: float
    structures: dict[str, StructureQuality]  # by name, with those that were only measured
    moving: Residuals = field(repr=False)
    fixed: Residuals = field(repr=False)

    def figures(self) -> dict[str, Any]:
        """All but the values of each sample, ready for JSON."""
        return {
            "before": asdict(self.before),
            "after": asdict(self.after),
            "jacobian_range": self.jacobian_range,
            "matched_moving": self.matched_moving,
            "matched_fixed": self.matched_fixed,
            **super().figures(),
            "structures": [{"name": name, **one.figures()} for name, one in self.structures.items()],
        }


def measure(result: Registered, progress: Progress = silent) -> Quality:
    progress(STAGE, 0.0)
    moving, fixed, warp, names = result.moving, result.fixed, result.warp, list(result.moving.members)
    kinds = [kind for kind in (ORGAN, VESSELS) if moving.fitted_members(kind)]
    matchings = {
        kind: Matching(main_points(ours), main_points(theirs), warp)
        for kind, ours, theirs in zip(kinds, moving.fitted, fixed.fitted, strict=True)
    }
    known = {tuple(names[part] for part in moving.fitted_members(kind)): one for kind, one in matchings.items()}
    structures = {}
    for number, name in enumerate(names):
        progress(STAGE, 0.5 * number / len(names))
        pair = moving.members[name], fixed.members[name]
        known[name,] = known.get((name,)) or matching_of(*pair, warp)
        structures[name] = measure_structure(*pair, warp, known[name,])
    overlapping = [name for name, one in structures.items() if (one.after.dice or 0) > OVERLAPPING]
    trust = assess(result, known, overlapping, part_of(progress, 0.5, 1.0))
    before, after = (_closeness(stage, matchings, structures, warp, result.landmarks) for stage in (0, 1))
    matched = np.mean([one.matched for one in matchings.values()], axis=0).tolist()
    residuals = [Residuals.joined([one.residuals[side] for one in matchings.values()]) for side in (0, 1)]
    return Quality(
        **vars(trust),
        before=before,
        after=after,
        jacobian_range=determinant_range(warp),
        matched_moving=matched[0],
        matched_fixed=matched[1],
        structures=structures,
        moving=residuals[0],
        fixed=residuals[1],
    )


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
