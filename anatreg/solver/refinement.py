"""From the best trial to the full fit: what the trial has shown becomes the prior and the start of EM.

Lengths are in radii of the anatomy.
"""

from dataclasses import dataclass, replace

import numpy as np

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import moved
from anatreg.clouds.framed import Framed
from anatreg.clouds.overlap import unseen_shares
from anatreg.devices import on_device
from anatreg.options import Options
from anatreg.points import Orientation
from anatreg.pose.hypotheses import Hypothesis, unscaled
from anatreg.pose.prior import NEAR, SHARED_AXES_COST
from anatreg.pose.unchanged_part import pose_of_unchanged_part
from anatreg.priors.elastic import ElasticPrior
from anatreg.priors.sleeve import sleeve_around
from anatreg.progress import Progress
from anatreg.solver.elastic_fit import ElasticFit
from anatreg.solver.export import to_warp
from anatreg.solver.fit import fit, follow
from anatreg.solver.schedule import CELLS_PER_WAVE, Schedule
from anatreg.solver.settled import Settled
from anatreg.solver.state import Problem, State
from anatreg.solver.trials import LEAST_STRAIN, WHOLE_VIEW, Guides, Trial, is_a_tube
from anatreg.solver.workspace import Workspace
from anatreg.terms.landmarks import Guess, Landmarks
from anatreg.terms.settings import METHODS, Settings
from anatreg.terms.term import Term
from anatreg.transform.warp import Warp

FIRST_CELL = 0.13  # after a trial
NARROW_VIEW = 0.3  # of an organ's surface
ENOUGH_PLACES = 9
FEW_POINTS = 2500
BEYOND_THE_BODY = 0.032  # the gap of an elastic fit that is worth as much as the network's guess
ELASTIC_PLACES = 3.0, 300.0  # how much the elastic prior counts, in a whole view and in a narrow one
DETAIL_IN_A_NARROW_VIEW = 0.2  # of the spectrum's usual amplitudes
STILL, STILL_PLACES = 0.02, 30.0  # the least motion to expect, and how much it counts
ROUGH_GAP, ROUGH_STIFFNESS = 0.018, 34000.0
TORN = 0.32  # an organ that moved further is not held to where it lay
TIES = 150
CLEARLY_MORE = 0.1  # of a side, out of the other's view
FINE_GUESS, GUESS_STEPS = 0.6, 8  # a wavelength, and steps of the solver


@dataclass(frozen=True)
class Refinement:
    """Its warps go from the world of the side that gives the centres to the other's."""

    small: Framed
    large: Framed
    small_gives_centres: bool
    marks: Guides | None
    options: Options

    def deformed(self, trials: list[Trial], progress: Progress) -> Settled:
        """The less of an organ is seen, the more the elastic body decides, and the less the spectral field may add.

        The less the body could follow what is seen, the more the network decides.
        """
        best, small, large = trials[0], self.small, self.large
        problem = self._problem(best.hypothesis)
        space = problem.space
        if not best.guess:
            return Settled.of(problem, fit(problem, State.at_rest(problem), Schedule(space), progress))
        if best.learned and has_few_points(small, large):
            # So few points cannot show how the surface slid, and EM only corrects the network's guess.
            state = follow(problem, State.at_rest(problem), space.enter(best.learned), FINE_GUESS, GUESS_STEPS)
            return Settled.of(
                problem, fit(problem, replace(state, mean=state.parameters), Schedule(space, FIRST_CELL), progress)
            )
        unseen = learned = 0.0
        if best.elastic:
            shown = small.amount * best.hypothesis.scale**2 / large.amount
            # A tube may be seen all round, and still have few places that fix it.
            unseen = max(float(np.interp(shown, (NARROW_VIEW, WHOLE_VIEW), (1, 0))), 1 - best.places / ENOUGH_PLACES)
            unseen *= not best.hypothesis.is_whole
            learned = 1 - 1 / (1 + (best.elastic.gap / BEYOND_THE_BODY) ** 4) if best.learned else 0.0
            problem = replace(problem, elastic=_elastic_prior(best.elastic, space, unseen, 1 - learned))
        if self.options.stop_at == "deformable":
            problem = _with_least_motion(problem, small, large, trials)
        wavelength = FINE_GUESS if unseen else CELLS_PER_WAVE * FIRST_CELL
        state = follow(problem, at_rest := State.at_rest(problem), space.enter(best.guess), wavelength, GUESS_STEPS)
        if best.learned and learned > 0.05:
            other = follow(problem, at_rest, space.enter(best.learned), wavelength, GUESS_STEPS)
            state = replace(state, parameters=state.parameters.lerp(other.parameters, learned))
        spectrum = state.spectrum.times(DETAIL_IN_A_NARROW_VIEW**unseen)
        state = replace(state, mean=unseen * state.parameters, spectrum=spectrum)
        return Settled.of(problem, fit(problem, state, Schedule(space, FIRST_CELL), progress))

    def rigid(self, trials: list[Trial], progress: Progress) -> Warp:
        """Follows the part that did not change, if there is one."""
        best, small, large = trials[0], self.small, self.large
        pose = unscaled(best.pose, small.spread.centre)
        problem = self._problem(replace(best.hypothesis, matrix=pose))
        space = problem.space
        schedule = Schedule(space, FIRST_CELL) if best.guess else Schedule(space)
        warp = to_warp(fit(problem, State.at_rest(problem), schedule, progress), space)
        if self.marks:
            return warp
        pose, from_large = (
            warp.affine if self.small_gives_centres else np.linalg.inv(warp.affine),
            np.linalg.inv(large.to_world),
        )
        posed = moved(small.without_ends().points(), from_large @ pose)
        if (change := pose_of_unchanged_part(posed, large.without_ends().on_host())) is None:
            return warp
        pose = large.to_world @ change @ from_large @ pose
        return Warp(pose if self.small_gives_centres else np.linalg.inv(pose))

    def _problem(self, pose: Hypothesis) -> Problem:
        space = Workspace.of(self.small, self.large, pose, self.small_gives_centres)
        settings = replace(settings_for(self.options), pulls_along=not is_a_tube(self.small))
        return Problem(space, settings, _landmarks(space, self.marks), sleeve_around(space.pairs[0].centres))


def settings_for(options: Options) -> Settings:
    return replace(METHODS[options.method], stop_at=options.stop_at, stiffness=options.stiffness)


def is_smaller(one: Framed, other: Framed) -> bool:
    return one.amount <= other.amount if one.cloud.is_surface else one.spread.radius <= other.spread.radius


def is_a_part(small: Framed, large: Framed, pose: Hypothesis) -> bool:
    """Then it must give the mixture's centres.

    Centres with no data of their own creep onto the data's edge and crush the field there, while data with no centres
    do no harm.
    """
    posed = small.cloud.moved(np.linalg.inv(large.to_world) @ pose.matrix @ small.to_world)
    large_unseen, small_unseen = unseen_shares(large.cloud, posed)
    return large_unseen > small_unseen + CLEARLY_MORE


def has_few_points(small: Framed, large: Framed) -> bool:
    """Bare points, whose normals have no sign. A small mask has few samples too, but they show all that there is."""
    is_bare = small.cloud.orientation is Orientation.UNSIGNED_NORMAL
    return is_bare and min(len(small.cloud), len(large.cloud)) < FEW_POINTS


def followed(space: Workspace, guess: Guides, marks: Guides | None) -> State:
    """A smooth field through the network's guess, with no EM."""
    problem = Problem(space, Settings(), _landmarks(space, marks))
    return follow(problem, State.at_rest(problem), space.enter(guess), wavelength=0.4, steps=12)


def _landmarks(space: Workspace, marks: Guides | None) -> tuple[Term, ...]:
    return (Landmarks(*space.enter(marks)),) if marks else ()


def _elastic_prior(trial: ElasticFit, space: Workspace, unseen: float, share: float) -> ElasticPrior:
    """n / 2 log(E(u) + least E), to second order around the trial. In a narrow view it is centred on the trial."""
    ridged = trial.stiffness + 1e-5 * np.eye(len(trial.stiffness))
    relaxing = np.linalg.solve(ridged, trial.gradient.ravel()).reshape(3, -1)
    nodes, rest = trial.nodes, trial.displacements - (1 - unseen) * relaxing
    if space.small_gives_centres:  # the body is the larger side
        nodes, rest = nodes + trial.displacements, -rest
    places = share * ELASTIC_PLACES[0] ** (1 - unseen) * ELASTIC_PLACES[1] ** unseen
    stiffness = places / (trial.energy + LEAST_STRAIN**2) * trial.stiffness
    return ElasticPrior(*(on_device(values, space.device) for values in (nodes, rest, stiffness)))


def _with_least_motion(problem: Problem, small: Framed, large: Framed, trials: list[Trial]) -> Problem:
    """Neither a wall nor a vessel shows how it slid along itself, so the least motion is the best guess.

    A part that lies in place is taken to have slid no further than it is seen to have moved. A whole organ has features
    that settle its sliding, unless it changed too roughly for the elastic body to follow.
    """
    best, radius = trials[0], large.spread.radius
    assert best.guess
    if not best.hypothesis.is_whole and best.prior < 0:
        motion = min(np.square(np.subtract(*one.guess)).sum(axis=1).mean() for one in trials if one.guess) / radius**2
        points = best.guess[0][every_nth(len(best.guess[0]), TIES)]
        sigma = np.sqrt((STILL**2 + motion) * len(points) / STILL_PLACES)
        return replace(problem, ties=(Guess(*problem.space.enter((points, points)), sigma),))
    if best.hypothesis.is_whole and best.elastic and best.prior < SHARED_AXES_COST:
        points, shift = small.pooled(TIES).points().positions, large.spread.centre - small.spread.centre
        shift = shift * (np.linalg.norm(shift) > 2 * NEAR * radius)
        starts, ends = best.learned or best.guess
        motion = np.square(ends - starts - shift).sum(axis=1).mean() / radius**2
        stiffness = ROUGH_STIFFNESS * min(best.elastic.gap / ROUGH_GAP, 1) ** 4 / (1 + (motion / TORN**2) ** 4)
        sigma, partners = np.sqrt(len(points) / max(stiffness, 1)), points + shift
        return replace(problem, late_ties=(Guess(*problem.space.enter((points, partners)), sigma),))
    return problem
