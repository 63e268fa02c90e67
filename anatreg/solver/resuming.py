"""A refit: a smooth correction of an earlier field, and then EM's last level if gaps or landmarks still ask for it.

Lengths are in radii of the anatomy.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.pooling import pool
from anatreg.devices import on_device
from anatreg.points import OrientedPoints, PointPairs, Structures, in_order, parts_of
from anatreg.pose.bodies import Body
from anatreg.priors.local import NARROWEST
from anatreg.priors.waves import Box
from anatreg.progress import Progress, part_of
from anatreg.solver.correction import A_MOVEMENT, LEAST_SIGMA, Expected, NearestGaps, added, correction
from anatreg.solver.fit import fit
from anatreg.solver.schedule import LAST_SURE, NOISE, LastLevel, Step, resolution
from anatreg.solver.settled import FittedBody, Origin, Settled
from anatreg.solver.state import FADE_MARGIN, State
from anatreg.terms.landmarks import ACCURACY, Landmarks

SMALL_MOVEMENT = 0.15  # from the origin, as a root mean square
LEAST_CLEARANCE = FADE_MARGIN / 2  # from the walls at which the field ends
STRAYS = 0.02  # of the centres
OTHER_VIEW, OTHER_SAMPLING = 1.3, 2.0  # factors on a side's length or area, and on its number of points
WIDEST_GAP = 5.0  # in usual gaps: a wider one counts as no more
AS_CLOSE, LOST = 1.15, 1.2  # factors on the origin's gaps
ITERATIONS, TO_TIGHTEN = 6, 9  # of the last level, and while the spring of a missed landmark tightens

Marks = tuple[Tensor, Tensor]
"""(3, N) landmarks in the field's frame, and their shifts."""


def refitted(earlier: FittedBody, body: Body, progress: Progress) -> FittedBody | None:
    """None if too much has changed."""
    progress("Correcting", 0.0)
    origin = earlier.origin
    if origin is None or not _can_go_on(origin.body, body) or (now := with_inputs(origin, body)) is None:
        return None
    if is_unchanged(origin.body, body):
        return FittedBody(body, origin.settled.to_warp(origin.is_backward, progress), origin)
    marks = marks_of(now, body.guides, origin.is_backward)
    if (found := corrected(now, marks, earlier.change if _keeps_landmarks(earlier.body, body) else None)) is None:
        return None
    now, change, gaps = found
    usual = squared_gaps_of(origin.settled)
    is_sure = all(one.components.trust == 1 for one in now.matched)  # or else the nearest data are a poor guess
    misses = _misses(now.state, marks)
    if not is_sure or gap_growth(gaps, usual) > AS_CLOSE or (misses > ACCURACY).any():
        must_tighten = bool((are_far := misses > 2 * ACCURACY).any())
        now = _narrowed_at(now, marks[0][:, are_far]) if marks and must_tighten else now
        now = after_the_last_level(now, must_tighten, part_of(progress, 0.3, 0.95))
        if gap_growth(squared_gaps_of(now), usual) > LOST:
            return None
    return FittedBody(body, now.to_warp(origin.is_backward, part_of(progress, 0.95, 1.0)), origin, change)


def marks_of(fitted: Settled, guides: PointPairs | None, is_backward: bool) -> Marks | None:
    space = fitted.problem.space
    fixed_is_smaller = space.small_gives_centres != is_backward
    return space.enter(in_order(guides.fixed, guides.moving, fixed_is_smaller)) if guides else None


def corrected(
    fitted: Settled, marks: Marks | None, start: State | None, expected: Expected = A_MOVEMENT
) -> tuple[Settled, State, list[Tensor]] | None:
    """The fit with its smooth change, that change, and the squared gaps that are left. None unless it is small."""
    problem, box = fitted.problem, fitted.state.waves.box
    points = [one.centres.positions for one in fitted.matched] + ([marks[0]] if marks else [])
    if (clearance := float(_clearances(box, torch.cat(points, dim=1)).min())) < LEAST_CLEARANCE:
        return None
    fitted = replace(fitted, state=fitted.state.in_box(replace(box, margin=min(box.margin, clearance))))
    found = correction(fitted, marks, start, expected)
    if found.size > SMALL_MOVEMENT:
        return None
    if elastic := problem.elastic:
        problem = replace(
            problem, elastic=replace(elastic, rest=elastic.rest + found.change.displacements(elastic.nodes))
        )
    problem = replace(problem, landmarks=(Landmarks(*marks),) if marks else ())
    return Settled(problem, added(fitted.state, found.change), fitted.matched), found.change, found.squared_gaps


def after_the_last_level(fitted: Settled, must_tighten: bool, progress: Progress) -> Settled:
    problem = fitted.problem
    levels = tuple(
        resolution(pair, (own.centres, own.data), own.cells, LAST_SURE[1:4], (NOISE * pair.spacings).clip(1e-4))
        for pair, own in zip(problem.space.pairs, fitted.matched, strict=True)
    )
    cell = min(own.cells.min() for own in fitted.matched)
    step = Step(levels, cell, learns_kernel=True, adapts=cell < 0.1, is_last=True, at_most=ITERATIONS, keeps_waves=True)
    if must_tighten:
        step = replace(step, fewest_iterations=TO_TIGHTEN, at_most=TO_TIGHTEN)
    inherited = [one.components for one in fitted.matched]
    return Settled.of(problem, fit(problem, fitted.state, LastLevel(step), progress, inherited))


def with_inputs(origin: Origin, body: Body) -> Settled | None:
    """The origin with today's points at its last level. None if they lie outside its field."""
    first, matched = origin.settled, []
    space, box = first.problem.space, first.state.waves.box
    before, now = (in_order(one.fixed, one.moving, not origin.is_backward) for one in (origin.body, body))
    for kind, own in enumerate(first.matched):
        centres, data = own.centres, own.data
        if not are_same(before[0], now[0]):
            centres = pool(space.cloud_of(now[0][kind], space.to_centres), own.cells)
            inside = centres.only(_clearances(box, centres.positions) > LEAST_CLEARANCE)
            if len(inside) < (1 - STRAYS) * len(centres) or len(inside.part_sizes) < len(centres.part_sizes):
                return None
            centres = inside
        if not are_same(before[1], now[1]):
            data = pool(space.cloud_of(now[1][kind], space.to_data), own.cells)
        matched.append(replace(own, centres=centres, data=data))
    return replace(first, matched=tuple(matched))


def _clearances(box: Box, positions: Tensor) -> Tensor:
    """(N,): how far (3, N) positions keep from the box's walls."""
    low, size = (on_device(values[:, None], positions.device) for values in (box.low, box.size))
    return torch.minimum(positions - low, low + size - positions).amin(0)


def are_same(first: Structures, second: Structures) -> bool:
    return len(first) == len(second) and all(
        np.array_equal(one.positions, other.positions) and np.array_equal(parts_of(one), parts_of(other))
        for one, other in zip(first, second, strict=True)
    )


def _can_go_on(before: Body, now: Body) -> bool:
    """The priors suit only a like view, and a landmark that was taken back has left its mark on them."""
    kinds = (*before.moving, *before.fixed), (*now.moving, *now.fixed)
    return _keeps_landmarks(before, now) and len(kinds[0]) == len(kinds[1]) and all(map(_are_alike, *kinds))


def _keeps_landmarks(before: Body, now: Body) -> bool:
    return bool(np.isclose(_pairs_of(before)[:, None], _pairs_of(now)).all(axis=2).any(axis=1).all())


def _pairs_of(body: Body) -> np.ndarray:
    return np.c_[body.guides.moving, body.guides.fixed] if body.guides else np.empty((0, 6))


def is_unchanged(before: Body, now: Body) -> bool:
    has_same_pairs = np.array_equal(_pairs_of(before), _pairs_of(now))
    return has_same_pairs and are_same(before.moving, now.moving) and are_same(before.fixed, now.fixed)


def have_same_parts(one: OrientedPoints, other: OrientedPoints) -> bool:
    return one.orientation is other.orientation and np.array_equal(np.unique(parts_of(one)), np.unique(parts_of(other)))


def _are_alike(one: OrientedPoints, other: OrientedPoints) -> bool:
    return bool(
        have_same_parts(one, other)
        and abs(np.log(one.weights.sum() / other.weights.sum())) < np.log(OTHER_VIEW)
        and abs(np.log(len(one) / len(other))) < np.log(OTHER_SAMPLING)
    )


def squared_gaps_of(fitted: Settled) -> list[Tensor]:
    return [NearestGaps(one, fitted.state).squared_gaps() for one in fitted.matched]


def gap_growth(squared_gaps: list[Tensor], usual: list[Tensor], least: float = LEAST_SIGMA) -> float:
    """By what factor the gaps have grown, in the kind of structure where they have most. None is under `least`."""
    factors = []
    for now, before in zip(squared_gaps, usual, strict=True):
        most = WIDEST_GAP**2 * (2 * before.median() + least**2)
        sizes = [squares.minimum(most).mean() + least**2 for squares in (now, before)]
        factors.append(float((sizes[0] / sizes[1]).sqrt()))
    return max(factors)


def _misses(state: State, marks: Marks | None) -> Tensor:
    """(N,): how far each landmark lies from its partner."""
    return (marks[1] - state.displacements(marks[0])).norm(dim=0) if marks else state.parameters.new_zeros(0)


def _narrowed_at(fitted: Settled, places: Tensor) -> Settled:
    """With a narrow Gaussian at each of (3, N) places, so that a landmark need not drag the anatomy around it along."""
    state = fitted.state
    if not fitted.problem.settings.adaptive_kernel:
        return fitted
    coefficients = torch.cat([state.coefficients, torch.zeros_like(places)], dim=1)
    return replace(
        fitted, state=replace(state, local=state.local.with_more(places, NARROWEST), coefficients=coefficients)
    )
