"""Runs EM at one level until the centres rest, and estimates the kernel as it goes."""

from dataclasses import replace

import numpy as np
import torch

from anatreg.clouds.cloud import dots
from anatreg.progress import Progress
from anatreg.solver.adaptation import Adaptation
from anatreg.solver.em import EM
from anatreg.solver.schedule import Outcome, Step
from anatreg.solver.state import State
from anatreg.terms.springs import Springs

QUICK, AFTER_NARROWING = 6, (6, 18)  # iterations; the fewest and the most
TOWARD_PARTNERS = 0.7  # a half would do if both sides were as noisy, but the partners' mean is smoother

# These are in cells.
SETTLED, SETTLED_LOCALLY = 0.02, 0.025  # moved in an iteration
SETTLED_TOGETHER = 0.003  # vessels drag their organ's surface along itself, and its many springs make that slow
STALE, STALE_IF_SURE = 0.05, (0.3, 0.15)  # moved since the neighbours were found; for vessels, and for surfaces
MOST_NOISE = 0.3


def converge(em: EM, state: State, step: Step, progress: Progress) -> tuple[State, Outcome]:
    """Anneals sigma, then goes on while the centres still move: leaving early strands regions one branch off."""
    bends, count, until_settled = state.waves.bends, 0, 0
    adaptation = Adaptation(em, step.cell) if bends and step.adapts and em.settings.adaptive_kernel else None
    fewest, most = step.annealing, step.most_iterations
    settled = SETTLED_TOGETHER if len(step.levels) > 1 else SETTLED
    while True:
        progress("Bending" if bends else "Aligning", min(count / step.most_iterations, 1))
        em.expect()
        if not em.iterations and bends and step.learns_kernel:
            _sample_between_the_sides(em, state)
        em.maximise()
        if (count := count + 1) % em.settings.refresh_every:
            continue
        speed, local_speed, is_sure = _motion(em, state, step)
        is_settled = count >= fewest and speed < settled * step.cell and local_speed < SETTLED_LOCALLY * step.cell
        before = state.spectrum
        if bends and step.learns_kernel:
            state = _with_fitted_spectrum(em, state)
        if adaptation:
            adaptation.reweight()
        if is_settled or count >= most:
            until_settled = until_settled or count
            if not (adaptation and adaptation.narrow()):
                return em.updated(state), Outcome(is_sure, was_quick=until_settled <= QUICK)
            fewest, most = (count + more for more in AFTER_NARROWING)
        if not np.allclose(state.spectrum.log_amplitudes, before.log_amplitudes):
            em.solver.use_kernel(state.spectrum.deviations(state.waves))


def _with_fitted_spectrum(em: EM, state: State) -> State:
    springs, sharpness = zip(*(mixture.information() for mixture in state.mixtures), strict=True)
    information = Springs.joined(springs, em.field.positions.shape[1])
    spectrum = state.spectrum.fitted_to(em.solver.field, em.parameters - em.mean, information, max(sharpness))
    return replace(state, spectrum=spectrum)


def _motion(em: EM, state: State, step: Step) -> tuple[float, float, bool]:
    """How fast the centres move, overall and under the local kernel, and whether all directions agree.

    The speeds are root mean squares, which a small region still sliding into place keeps up.
    """
    speeds, figures = em.squared_speeds(), []
    for mixture, span in zip(state.mixtures, em.spans, strict=False):
        drift = mixture.positions + em.displacements[:, span] - mixture.searched_from
        figures += [dots(drift, drift).mean(), mixture.components.trust]
    doubts = em.local.variances() if em.local else torch.zeros_like(speeds)
    figures += [speeds[: em.spans[-1].stop].mean(), speeds @ doubts / doubts.sum().clamp_min(1e-20)]
    *values, speed, local_speed = torch.stack(figures).tolist()
    for mixture, drift, trust in zip(state.mixtures, values[::2], values[1::2], strict=True):
        stale = STALE_IF_SURE[mixture.centres.is_surface] if trust == 1 else STALE
        mixture.needs_search = max(drift, 9 * local_speed) > (stale * step.cell) ** 2
    return speed**0.5, local_speed**0.5, min(values[1::2]) == 1


def _sample_between_the_sides(em: EM, state: State) -> None:
    """Samples the field with each centre of a surface shifted along its normal toward its partners.

    A field sampled at noisy centres learns to flatten that noise, by squashing the tissue across the surface.
    Sampled between the two sides it gains nothing by that.
    """
    mixture, span = state.mixtures[0], em.spans[0]
    if not mixture.centres.is_surface:
        return
    positions, most = em.field.positions.clone(), MOST_NOISE * mixture.centres.by_part.spread(mixture.level.cells)
    gaps = dots(mixture.matches.mean_offsets, mixture.matched.axes).clamp_(-most, most)
    positions[:, span].addcmul_(gaps, mixture.centres.directions, value=TOWARD_PARTNERS)
    em.solver.field = em.field.at(positions)
    em.use_local_kernel(state.local, em.coefficients)
