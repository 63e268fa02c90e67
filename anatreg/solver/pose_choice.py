"""Decides among the hypotheses by their posterior probability, after a quick deformable fit from each.

A fit is as improbable as the strain that it needs and the gaps that it leaves. Their size D is not known beforehand,
and neighbouring places are alike in them, so with n places that are independent

    -log p(pose | data) = n / 2 log(D / D of a chance fit) - log p(pose).

A round or tubular shape fits about as well in many poses, and a patch has few independent places. The prior then
decides.
"""

from dataclasses import replace

import numpy as np

from anatreg.clouds.framed import Framed
from anatreg.pose.hypotheses import Hypothesis, growth_between, pose_between, rescaled, search_poses
from anatreg.pose.prior import SHARED_AXES_COST, pose_cost
from anatreg.progress import Progress
from anatreg.solver.trials import Guides, Trial, Trials, is_a_tube
from anatreg.transform.warp import affine_from, apply_affine

MISMATCH_PER_NAT = 0.005  # ranks hypotheses before any trial
# For vessels, and for surfaces:
LEAD = 0.06, 0.1  # in mismatch, past which a hypothesis is not worth a trial
MOST_TRIALS = 4, 8
FAR_CLOSER = 0.7  # of the mismatch in place: such a pose is always tried
MOSTLY_SEEN = 0.9
ANOTHER_POSE = 0.5  # radii between two fits
FORGIVEN = 2 / 3  # of the misfit beyond a wrong pose's; a far poorer fit is forgiven nothing
APART = 0.97  # the mismatch of sides that hardly touch
FAR_FROM_GIVEN = 4.0  # nats
ENDS_MATCH = 2.0  # nats against taking where two views end for anatomy


def choose_pose(
    small: Framed, large: Framed, stories: str, guides: Guides | None, attempt: Trials, progress: Progress
) -> list[Trial]:
    """The trials that were made, the most probable first."""
    prior = _Prior(small, large, stories)
    hypotheses = _given(small, large, stories, guides) or _searched(small, large, stories, guides, prior)
    # A tube needs a trial to show how far it moved.
    if len(hypotheses) == 1 and not small.cloud.is_surface and not is_a_tube(small):
        return [Trial(hypotheses[0], prior=prior(hypotheses[0]))]
    trials: list[Trial] = []
    planned = len(hypotheses)
    hypotheses.sort(key=lambda one: (not one.is_anchored, one.is_whole != attempt.are_closed))
    for index, hypothesis in enumerate(hypotheses):
        progress("Finding the pose", min(index / planned, 1))
        # Among turned poses the prior has no favourite, and a close second must be known.
        is_in_place = trials and trials[0].prior < SHARED_AXES_COST
        may_be_skipped = is_in_place and hypothesis.mismatch > FAR_CLOSER * trials[0].hypothesis.mismatch
        if may_be_skipped and prior(hypothesis) + attempt.least_cost(hypothesis) > trials[0].cost:
            continue
        trial = attempt(hypothesis)
        trial = replace(
            trial, prior=prior(hypothesis if hypothesis.is_anchored else replace(hypothesis, matrix=trial.pose))
        )
        is_held = hypothesis.is_anchored and not hypothesis.is_whole and not hypothesis.is_loose
        if is_held and trial.elastic and trial.elastic.seen < MOSTLY_SEEN:
            # Set free, two views would slide along each other to overlap more. A loose hold stands for such poses.
            others = [one for one in hypotheses[index + 1 :] if one.is_whole or prior(one) > 0]
            hypotheses[index + 1 :] = [replace(hypothesis, is_loose=True), *others]
        trials = _ranked([*trials, trial], large.spread.radius)
    return trials


class _Prior:
    def __init__(self, small: Framed, large: Framed, stories: str) -> None:
        self._centre, self._radius, self._stories = small.spread.centre, large.spread.radius, stories
        self._has_ends = len(small.without_ends().cloud) < len(small.cloud)

    def __call__(self, hypothesis: Hypothesis) -> float:
        matrix, scale = hypothesis.matrix, hypothesis.scale
        shift = float(np.linalg.norm(apply_affine(matrix, self._centre) - self._centre)) / self._radius
        turn = np.arccos(np.clip((np.trace(matrix[:3, :3]) / scale - 1) / 2, -1, 1))
        return pose_cost(turn, shift, scale, self._stories) + ENDS_MATCH * (hypothesis.is_whole and self._has_ends)


def _searched(small: Framed, large: Framed, stories: str, guides: Guides | None, prior: _Prior) -> list[Hypothesis]:
    """The hypotheses that are worth a trial."""
    kind, trusts_axes = small.cloud.is_surface, stories != "search"
    found = search_poses(small.without_ends(), large.without_ends(), trusts_axes)
    ranks = np.array([one.mismatch + MISMATCH_PER_NAT * prior(one) + _miss(one, guides, large) for one in found])
    chosen = [index for index in np.argsort(ranks)[: MOST_TRIALS[kind]] if ranks[index] < ranks.min() + LEAD[kind]]
    best = found[chosen[0]]
    # Inputs seldom lie wrong, and under a strong deformation no rigid fit shows that they lie right.
    if (
        not best.is_anchored
        or is_a_tube(small)
        or prior(replace(best, is_whole=False)) > prior(Hypothesis(np.eye(4), False)) + FAR_FROM_GIVEN
    ):
        chosen += [index for index, one in enumerate(found) if one.is_anchored and one.mismatch < APART]
    hypotheses = [found[index] for index in dict.fromkeys(chosen)]
    if small.vessels and large.vessels:  # they can place a patch that is too smooth to place itself
        own, other = (Framed.of(side.points(), side.cloud.positions.device) for side in (small.vessels, large.vessels))
        hypotheses += [one for one in search_poses(own, other, trusts_axes=False) if not one.is_whole][:2]
    return hypotheses


def _ranked(trials: list[Trial], radius: float) -> list[Trial]:
    """With their costs. The second best of the poses that a search found is wrong, and shows what chance can reach."""
    searched = sorted((one for one in trials if not one.hypothesis.is_anchored), key=lambda one: one.misfit)
    chance = min([0.0, *(one.misfit for one in searched[1:] if one.distance_from(searched[0]) > ANOTHER_POSE * radius)])
    excess = np.array([one.misfit for one in trials]) - chance
    forgiven = FORGIVEN * np.minimum(excess, 2 - excess).clip(0)
    costs = [one.places / 2 * (one.misfit - own) + one.prior for one, own in zip(trials, forgiven, strict=True)]
    return sorted((replace(one, cost=cost) for one, cost in zip(trials, costs, strict=True)), key=lambda one: one.cost)


def _given(small: Framed, large: Framed, stories: str, guides: Guides | None) -> list[Hypothesis]:
    """The hypotheses, if the pose needs no search."""
    if guides and settle_the_pose(guides):
        return [Hypothesis(pose_between(*guides), is_whole) for is_whole in (False, True)]
    if stories == "keep":
        return [Hypothesis(np.eye(4), is_whole, is_anchored=True) for is_whole in (False, True)]
    if stories == "upright":
        centred = affine_from(np.eye(3), large.spread.centre - small.spread.centre)
        grown = rescaled(centred, growth_between(small, large), small.spread.centre)
        return [Hypothesis(np.eye(4), False, True), Hypothesis(np.eye(4), False), Hypothesis(grown, True, True)]
    return []


def _miss(hypothesis: Hypothesis, guides: Guides | None, large: Framed) -> float:
    """How far, in diameters, it leaves guiding landmarks apart."""
    if not guides:
        return 0.0
    gaps = np.linalg.norm(apply_affine(hypothesis.matrix, guides[0]) - guides[1], axis=1)
    return gaps.mean() / (2 * large.spread.radius)


def settle_the_pose(guides: Guides | None) -> bool:
    """Whether there are guiding landmarks that span a plane."""
    if not guides or len(guides[0]) < 3:
        return False
    extents = np.linalg.svd([points - points.mean(axis=0) for points in guides], compute_uv=False)
    return bool((extents[:, 1] > 0.1 * extents[:, 0]).all())
