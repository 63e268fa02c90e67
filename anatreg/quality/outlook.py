"""The error in a sentence: what is usual in the anatomy or at the targets, and where it may be highest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import Spread, moved
from anatreg.geometry.arrays import lengths_of
from anatreg.options import ORGAN
from anatreg.points import OrientedPoints
from anatreg.priors.interior import interior_of
from anatreg.quality.bodies import BodyQuality
from anatreg.quality.sentences import Sentence, about_targets, say, structure_called
from anatreg.quality.sentences import translatable as _
from anatreg.quality.uncertainty import Errors
from anatreg.transform.warp import Warp, apply_affine

PROBES = 400
HIGHEST = 0.97  # the quantile that stands for the highest bound
SIDES = (  # by axis of LPS
    (say(_("on the right")), say(_("on the left"))),
    (say(_("at the front")), say(_("at the back"))),
    (say(_("at the bottom")), say(_("at the top"))),
)
OUT_OF_VIEW = 0.15  # radii from the other side


@dataclass(frozen=True)
class Outlook:
    typical: float  # the mean expected error
    highest: float  # a 90% bound that few places exceed
    place: np.ndarray  # (3,), where that is, on the fixed side in LPS
    sentence: Sentence


def tissue_of(bodies: Sequence[BodyQuality], warp: Warp) -> np.ndarray:
    """(N, 3) points of the fixed side throughout the organs and along the vessels, seen there or not."""
    probes = []
    for body in bodies:
        kind, matching = next(iter(body.matchings.items()))
        side = int(matching.matched[1] < matching.matched[0])  # the one that shows more
        samples = matching.sides[side].samples
        points = _inside(samples.only(every_nth(len(samples), 3 * PROBES))) if kind == ORGAN else samples.positions
        points = points[every_nth(len(points), max(PROBES // len(bodies), 20))]
        probes.append(points if side else warp.to_fixed(points))
    return np.vstack(probes)


def outlook_in(bodies: Sequence[BodyQuality], tissue: np.ndarray, errors: Errors) -> Outlook:
    typical, bounds = float(errors.expected(tissue).mean()), errors.bound(tissue)
    worst = np.argsort(bounds)[int(HIGHEST * len(bounds))]
    place, body = tissue[worst], bodies[errors.owners(tissue[[worst]])[0]]
    offset = place - tissue.mean(axis=0)
    axis = int(np.abs(offset).argmax())
    where = (
        SIDES[axis][int(offset[axis] > 0)]
        if len(bodies) == 1
        else say(_("in {name}"), name=structure_called(body.names[0]))
    )
    figures = {"typical": typical, "region": _region(bodies), "highest": bounds[worst], "where": where}
    if blind := _side_that_lacks(body, place):
        words = _("Expect about {typical} mm {region}, and up to {highest} mm {where}, which {side} does not show.")
        return Outlook(typical, float(bounds[worst]), place, say(words, **figures, side=blind))
    words = _("Expect about {typical} mm {region}, and up to {highest} mm {where}.")
    return Outlook(typical, float(bounds[worst]), place, say(words, **figures))


def outlook_at(targets: Mapping[str, np.ndarray], errors: Errors) -> Outlook:
    """`targets` are (N, 3) points of the fixed side, by name."""
    bounds = {name: errors.bound(points) for name, points in targets.items()}
    name = max(bounds, key=lambda name: bounds[name].max())
    typical = float(np.mean([errors.expected(points).mean() for points in targets.values()]))
    highest, place = float(bounds[name].max()), targets[name][bounds[name].argmax()]
    return Outlook(typical, highest, place, about_targets(typical, highest, name, len(targets)))


def _inside(surface: OrientedPoints) -> np.ndarray:
    spread = Spread.of(surface)
    to_world = spread.to_world(spread.radius)
    interior = interior_of(moved(surface, np.linalg.inv(to_world)))
    inside = interior.centres[interior.fill >= 0.5 * interior.fill.max(initial=0)]
    return apply_affine(to_world, inside) if len(inside) else surface.positions


def _region(bodies: Sequence[BodyQuality]) -> Sentence:
    if len(bodies) > 1:
        return say(_("in these structures"))
    if ORGAN not in bodies[0].matchings:
        return say(_("along the vessels"))
    return (
        say(_("inside {name}"), name=structure_called(name))
        if (name := bodies[0].names[0])
        else say(_("inside the organ"))
    )


def _side_that_lacks(body: BodyQuality, place: np.ndarray) -> Sentence | None:
    """The side that shows nothing of the other's anatomy around this place."""
    moving, fixed = next(iter(body.matchings.values())).residuals
    sides = (
        (moving.carried, moving.after, say(_("the fixed side"))),
        (fixed.positions, fixed.after, say(_("the moving side"))),
    )
    gaps = [lengths_of(points - place) for points, _, _ in sides]
    nearer = int(gaps[1].min() < gaps[0].min())
    distances, other = sides[nearer][1:]
    return other if distances[gaps[nearer].argmin()] > OUT_OF_VIEW * body.error.frame.radius else None
