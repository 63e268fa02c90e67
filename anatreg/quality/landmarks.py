"""What the user's landmarks say of a result, and of each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anatreg.geometry.arrays import lengths_of
from anatreg.points import PointPairs
from anatreg.pose.hypotheses import pose_between
from anatreg.quality.bodies import BodyQuality
from anatreg.quality.body_error import MOST_GUIDES
from anatreg.quality.sentences import say
from anatreg.quality.sentences import translatable as _
from anatreg.quality.uncertainty import BOUND_90, Errors
from anatreg.quality.verdict import Doubt
from anatreg.transform.warp import Warp, apply_affine

CLICK_BOUND = 0.03  # in radii
FAR_OUT = 2.0  # bounds
USUAL_SHARE = 0.05  # of many landmarks, those that lie so far out anyway
ELSEWHERE = 0.3  # in radii
FEWEST_THAT_AGREE = 3


@dataclass(frozen=True)
class LandmarkQuality:
    name: str
    residual: float  # from where the result takes the moving point, to the fixed one
    left_out: float | None  # for a guiding pair: the same, as estimated for a fit without it
    disagrees: bool


def judge_checking(pairs: PointPairs, warp: Warp, errors: Errors) -> tuple[list[LandmarkQuality], Doubt | None, float]:
    """Also gives the error that most of them show beyond the bound."""
    carried = warp.to_fixed(pairs.moving)
    radii = np.array([body.frame.radius for body in errors.bodies])[errors.owners(pairs.fixed)]
    residuals, bounds = lengths_of(carried - pairs.fixed), np.hypot(errors.bound(carried), CLICK_BOUND * radii)
    are_out, worst = residuals > FAR_OUT * bounds, int(np.argmax(residuals / bounds))
    rows = [LandmarkQuality(pairs.name(k), float(residuals[k]), None, bool(are_out[k])) for k in range(len(residuals))]
    if are_out.mean() <= USUAL_SHARE:
        return rows, None, 0.0
    if are_out.mean() <= 0.5 or len(rows) < FEWEST_THAT_AGREE:
        words = _("Landmark {name} is {distance} mm off. If it is placed rightly, let it guide the fit.")
        return (
            rows,
            Doubt("landmark", say(words, name=rows[worst].name, distance=residuals[worst]), pairs.fixed[worst]),
            0.0,
        )
    words = _("The landmarks are about {distance} mm off. If they are paired rightly, let them guide the fit.")
    usual = float(np.median(residuals))
    return (
        rows,
        Doubt("landmarks", say(words, distance=usual), pairs.fixed[worst], usual > ELSEWHERE * radii.max()),
        usual,
    )


def judge_guiding(
    pairs: PointPairs, warp: Warp, bodies: Sequence[BodyQuality]
) -> tuple[list[LandmarkQuality], Doubt | None]:
    """The fit follows any guiding pair, so each is held against what the anatomy and the other pairs say."""
    misses, excesses = np.zeros((2, len(pairs.fixed)))
    for body in bodies:
        own, radius = body.guide_numbers, body.error.frame.radius
        groups = -(-len(own) // MOST_GUIDES)
        for some in (own[start::groups] for start in range(groups)):
            posterior = body.error.posterior if groups == 1 else body.error.posterior_with(pairs.only(some))
            distances, usual = posterior.left_out()
            misses[some], excesses[some] = radius * distances, distances / (FAR_OUT * BOUND_90 * usual)
            posed = replace(pairs, moving=apply_affine(body.error.frame.pose, pairs.moving))  # with any mirror
            if stray := _stray(posed.only(some), radius):
                misses[some[stray[0]]], excesses[some[stray[0]]] = stray[1], np.inf
    # A wrong pair also makes its neighbours look wrong, so only the worst is named.
    worst, residuals = int(np.argmax(excesses)), lengths_of(warp.to_fixed(pairs.moving) - pairs.fixed)
    rows = [
        LandmarkQuality(pairs.name(k), float(residuals[k]), float(misses[k]), bool(k == worst and excesses[k] > 1))
        for k in range(len(misses))
    ]
    if not rows[worst].disagrees:
        return rows, None
    words = _("Landmark {name} contradicts the anatomy and the other landmarks by {distance} mm. Move it or remove it.")
    if len(rows) < FEWEST_THAT_AGREE:  # too few to set the pose, which may be what is wrong
        words = _("Landmark {name} and the anatomy disagree by {distance} mm. If it is placed rightly, add more pairs.")
    return rows, Doubt("landmark", say(words, name=rows[worst].name, distance=misses[worst]), pairs.fixed[worst])


def _stray(pairs: PointPairs, radius: float) -> tuple[int, float] | None:
    """The pair that lies elsewhere than the others' pose puts it, and how far. It may have spoilt the whole fit."""
    if (count := len(pairs.fixed)) <= FEWEST_THAT_AGREE:
        return None
    others = ~np.eye(count, dtype=bool)
    poses = [pose_between(pairs.moving[kept], pairs.fixed[kept]) for kept in others]
    misses = np.array([lengths_of(apply_affine(pose, pairs.moving) - pairs.fixed) for pose in poses])
    rest = np.sqrt(np.square(misses * others).sum(axis=1) / (count - FEWEST_THAT_AGREE))
    stray = int(rest.argmin())
    is_far = misses[stray, stray] > max(ELSEWHERE * radius, 2 * FAR_OUT * rest[stray])
    return (stray, float(misses[stray, stray])) if is_far else None
