"""Coarse-to-fine EM, from a pose to the most probable field. It minimises

    -log p(u | data) = the mixtures + the landmarks + the spectral, local and elastic priors,

and between iterations estimates the kernel from what the field has needed so far.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.clusters import Clusters
from anatreg.clouds.overlap import typical_gap, unseen_shares
from anatreg.points import Orientation
from anatreg.priors.field import Field
from anatreg.priors.waves import AFFINE_TERMS
from anatreg.progress import Progress, part_of, silent
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.convergence import converge
from anatreg.solver.em import EM
from anatreg.solver.schedule import Plan, Step
from anatreg.solver.state import LANDMARKS_ON_THEIR_OWN, Problem, State
from anatreg.terms.components import Components
from anatreg.terms.distributions import FEWEST_DEGREES
from anatreg.terms.landmarks import Guess
from anatreg.terms.mixture import Mixture, Resolution
from anatreg.terms.settings import Settings

# Lengths are in radii of the anatomy.
GUESS_SIGMA = 0.03
GOOD_GUESS, POOR_GUESS = 0.007, 0.02  # the typical gap that one leaves
SLACK_PER_UNSEEN, USUAL_UNSEEN = 5.0, 0.05

Inherited = Sequence[Components]
"""Each mixture's parameters in an earlier fit."""


def follow(problem: Problem, state: State, guess: tuple[Tensor, Tensor], wavelength: float, steps: int) -> State:
    """The field nearest to a `guess`: (3, N) points, and their displacements."""
    state = state.with_waves(wavelength if problem.settings.stop_at == "deformable" else np.inf)
    terms = Guess(*guess, GUESS_SIGMA), *problem.landmarks
    positions = torch.cat([term.positions for term in terms], dim=1)
    # The guess may reach far beyond the centres, so it has neighbourhoods of its own.
    middles = [term.positions[:, :LANDMARKS_ON_THEIR_OWN] for term in problem.landmarks]
    clusters = Clusters.around(torch.cat([guess[0][:, every_nth(guess[0].shape[1], 90)], *middles], dim=1), positions)
    solver = Solver(Field(state.waves, positions), state.spectrum.deviations(state.waves), clusters)
    em = EM(terms, solver, state, replace(problem.settings, solver_steps=steps))
    em.iterate()
    return em.updated(state)


def fit(
    problem: Problem, state: State, schedule: Plan, progress: Progress = silent, inherited: Inherited = ()
) -> State:
    """Goes on from `state` through the schedule's levels."""
    step, done, stiffness = schedule.first(), 0.0, problem.settings.stiffness
    while True:
        before, done = done, schedule.share_after(step)
        em, state = start_level(problem, state, step, inherited)
        state, outcome = converge(em, state, step, part_of(progress, before, done))
        if schedule.ends_with(step):
            break
        step = schedule.after(step, outcome)
    if stiffness != 1 and state.waves.bends:
        # The user's stiffness applies last, or the estimate would undo it.
        deviations = state.spectrum.deviations(state.waves)
        deviations[AFFINE_TERMS:] /= stiffness
        em.solver.use_kernel(deviations)
        em.use_local_kernel(replace(state.local, weights=state.local.weights / stiffness), em.coefficients)
        state, _ = converge(em, state, replace(step, learns_kernel=False, adapts=False), part_of(progress, 1, 1))
    return state


def start_level(problem: Problem, state: State, step: Step, inherited: Inherited = ()) -> tuple[EM, State]:
    """The field is sampled at each mixture's centres, then at the other terms' points, then at the body's nodes."""
    wavelength = max(step.wavelength, state.spectrum.shortest_wave())
    if step.keeps_waves:
        wavelength = state.waves.wavelength
    elif state.mean.any():
        wavelength = min(wavelength, state.waves.wavelength)
    state = state.with_waves(wavelength if step.bends and problem.settings.stop_at == "deformable" else np.inf)
    terms = problem.terms if state.mixtures or inherited else (*problem.landmarks, *problem.ties)
    points = [level.centres.positions for level in step.levels] + [term.positions for term in terms]
    field = Field(state.waves, torch.cat([*points, *([problem.elastic.nodes] if problem.elastic else [])], dim=1))
    clusters = Clusters.around(problem.middles, field.positions)
    displacements, mixtures, start = field.displacements(state.parameters), [], 0
    for index, level in enumerate(step.levels):
        span = slice(start, start := start + len(level.centres))
        positions, own = level.centres.positions + displacements[:, span], clusters.only(span)
        if state.mixtures:
            components = state.mixtures[index].components.handed_on(state.mixtures[index].clusters, own)
        elif inherited:
            components = _averaged(inherited[index], len(level.centres))
        else:
            components = _first_components(level, positions, is_guessed=step.bends)
        # Two whole organs may still show different stretches of their vessels.
        is_whole = problem.space.is_whole and not index
        mixtures.append(Mixture(level, own, components, _balanced(problem.settings, level, positions), is_whole))
    state = replace(state, mixtures=tuple(mixtures))
    solver = Solver(field, state.spectrum.deviations(state.waves), clusters, problem.elastic)
    return EM([*mixtures, *terms], solver, state, problem.settings), state


def _averaged(earlier: Components, count: int) -> Components:
    nu, kappa = (values.mean().repeat(count) for values in (earlier.nu, earlier.kappa))
    return Components(earlier.variances.clone(), nu, kappa, earlier.directional.signed)


def _first_components(level: Resolution, positions: Tensor, is_guessed: bool) -> Components:
    count, signed = len(level.centres), level.centres.orientation is Orientation.NORMAL
    if not (is_guessed and level.centres.is_surface):
        return Components.initial(count, level.cells, signed)
    # The better the guess, the narrower: wide ones would pull a resection's cavity out to where the surface was.
    kappa = (POOR_GUESS / min(max(typical_gap(positions, level.data), GOOD_GUESS), POOR_GUESS)) ** 2
    return Components.initial(count, level.cells / kappa**0.5, signed, FEWEST_DEGREES, kappa)


def _balanced(settings: Settings, level: Resolution, positions: Tensor) -> Settings:
    """Balancing would stretch a part over the whole, so the side that has more must be free to stay unmatched."""
    if level.centres.is_surface:  # it slides so freely that more rounds would do so over the least difference
        return replace(settings, balancing_rounds=min(1, settings.balancing_rounds))
    unseen = unseen_shares(replace(level.centres, positions=positions), level.data)
    centres, data = (SLACK_PER_UNSEEN * max(share - USUAL_UNSEEN, 0) for share in unseen)
    return replace(settings, centre_slack=settings.centre_slack + centres, data_slack=settings.data_slack + data)
