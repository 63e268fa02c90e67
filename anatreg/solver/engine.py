"""Coarse-to-fine EM, from a rigid pose to the finished transform.

The mixture's centres are the fixed points, and they move to the moving ones. That is the direction in which ITK and
Slicer store a transform, so the field that EM solves for is the one that is saved.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.clusters import Clusters, cluster_middles
from anatreg.clouds.framed import Framed
from anatreg.clouds.overlap import typical_gap, unseen_shares
from anatreg.points import Orientation, PointPairs
from anatreg.priors.field import Field
from anatreg.priors.least_sliding import rest_stiffness
from anatreg.priors.spectrum import Spectrum
from anatreg.priors.waves import AFFINE_TERMS, Box, Waves
from anatreg.progress import Progress, part_of, silent
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.export import to_warp
from anatreg.solver.level import Level
from anatreg.solver.patch_fit import PATCH_WAVELENGTH, fit_patch
from anatreg.solver.patches import find_patches
from anatreg.solver.schedule import CELL_RATIO, CELLS_PER_WAVE, COARSEST_CELL, Outcome, Schedule, Step
from anatreg.solver.workspace import Workspace
from anatreg.terms.components import Components
from anatreg.terms.distributions import FEWEST_DEGREES
from anatreg.terms.settings import Settings
from anatreg.terms.springs import Springs
from anatreg.transform.warp import Warp

# Lengths are in radii of the anatomy.
FADE_MARGIN = 0.8  # how far outside both inputs the field reaches zero
GUESS_SIGMA, GUESS_WAVELENGTH, CELL_AFTER_GUESS = 0.03, 0.4, 0.13
GOOD_GUESS, POOR_GUESS = 0.007, 0.02  # the typical gap that one leaves
LANDMARK_SIGMA = 0.01  # about as well as one can click
SLACK_PER_UNSEEN = 5.0
QUICK = 6  # iterations
STILL_SOFTENING = 0.3  # growth in the logarithm of an amplitude

# These are in cells.
SETTLED, SETTLED_IF_AFFINE = 0.02, 0.06  # moved in an iteration; a sure affine fit goes on in the next level anyway
STALE, STALE_IF_SURE = 0.05, (0.3, 0.15)  # moved since the neighbours were found; for vessels, and for surfaces
MOST_NOISE = 0.3


class Engine:
    """One registration: `run` it, then take its `warp`."""

    def __init__(
        self,
        fixed: Framed,
        moving: Framed,
        pose: np.ndarray,
        settings: Settings,
        landmarks: PointPairs | None = None,
        guess: PointPairs | None = None,
    ) -> None:
        """`pose` is a similarity, fixed to moving. `landmarks` pull the fit throughout; a `guess` only starts it."""
        self._space = space = Workspace(fixed, moving, pose, keep_size=settings.stop_at == "rigid")
        self._settings, self._has_guess = settings, bool(guess)
        self._landmarks, landmark_shifts = space.enter(landmarks)
        self._guides = Springs.tying(landmark_shifts, LANDMARK_SIGMA**-2)
        self._guess, self._guessed_shifts = space.enter(guess)
        everything = torch.cat([space.centres.positions, space.data.positions, self._landmarks, self._guess], dim=1)
        self._box, self._middles = Box.around(everything, FADE_MARGIN), cluster_middles(space.centres)
        self._spectrum = Spectrum.supple(max(len(space.centres), len(space.data)))
        self._waves = Waves(self._box, np.inf)
        self._parameters = torch.zeros(3, AFFINE_TERMS, device=space.device)
        self._level: Level | None = None
        self._taken: tuple[Step, Outcome] | None = None  # the latest

    def run(self, progress: Progress = silent) -> None:
        if self._has_guess:
            self.follow_guess(CELLS_PER_WAVE * CELL_AFTER_GUESS, steps=3)  # no finer than the first level keeps
        done = 0.0
        while done < 1:
            step = self._next_step()
            before, done = done, self._schedule.share_after(step)
            level = self._take(step, part_of(progress, before, done))
        if self._settings.stiffness != 1 and self._waves.bends:
            self._restiffen(level, step, part_of(progress, 1, 1))
        if self._settings.adaptive_kernel and self._waves.bends and level.components.trust == 1:
            self._adapt(level, step, part_of(progress, 1, 1))

    def search(self, down_to: float) -> None:
        """Only the affine level and those with cells of at least `down_to`, under the kernel for searching."""
        while not self._taken or (not self._taken[0].is_last and self._taken[0].cell * CELL_RATIO > down_to):
            self._take(replace(self._next_step(), learns_kernel=False), silent)

    def follow_guess(self, wavelength: float = GUESS_WAVELENGTH, steps: int = 12) -> None:
        solver = self._solver_for(self._guess, wavelength)
        springs = Springs.tying(self._guessed_shifts, GUESS_SIGMA**-2).joined(self._guides)
        solver.precondition_for(springs)
        self._parameters = solver.solve(springs, self._parameters, torch.zeros_like(springs.targets), steps)[0]

    def warp(self) -> Warp:
        return to_warp(self._parameters, self._waves, self._space)

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(self._space, CELL_AFTER_GUESS if self._has_guess else COARSEST_CELL)

    def _next_step(self) -> Step:
        return self._schedule.after(*self._taken) if self._taken else self._schedule.first(self._has_guess)

    def _take(self, step: Step, progress: Progress) -> Level:
        level = self._level_for(step)
        self._taken = step, self._converge(level, step, progress)
        self._parameters, self._level = level.parameters, level
        return level

    def _converge(self, level: Level, step: Step, progress: Progress) -> Outcome:
        """Anneals sigma, then goes on while the centres still move: leaving early strands regions one branch off."""
        bends = self._waves.bends
        for count in range(1, step.most_iterations + 1):
            progress("Bending" if bends else "Aligning", (count - 1) / step.most_iterations)
            level.iterate(float(step.sigmas[min(count, len(step.sigmas)) - 1]))
            if count % self._settings.refresh_every:
                continue
            speed, drift, is_sure = level.motion()
            limit = SETTLED_IF_AFFINE if is_sure and not step.bends else SETTLED
            is_settled = count >= len(step.sigmas) and speed < limit * step.cell
            level.needs_search = drift > (STALE_IF_SURE[step.centres.is_surface] if is_sure else STALE) * step.cell
            before = self._spectrum
            if bends and step.learns_kernel:
                self._spectrum = before.fitted_to(level.solver.field, level.parameters, *level.information())
                is_settled &= not step.is_last or self._spectrum.growth_since(before) < STILL_SOFTENING
            if is_settled or count == step.most_iterations:
                break
            if not np.allclose(self._spectrum.log_amplitudes, before.log_amplitudes):
                level.solver.use_kernel(self._spectrum.deviations(self._waves))
        return Outcome(is_sure, was_quick=count <= QUICK)

    def _level_for(self, step: Step) -> Level:
        centres, settings = step.centres, self._settings
        bends = step.bends and settings.stop_at == "deformable"
        wavelength = max(step.wavelength, self._spectrum.shortest_wave()) if bends else np.inf
        solver = self._solver_for(centres.positions, wavelength)
        clusters = solver.clusters.first(len(centres))
        if self._level is None:
            components = self._first_components(step, solver.field)
        else:
            components = self._level.components.handed_on(self._level.clusters, clusters)
        level = Level(centres, step.data, clusters, solver, self._parameters, components, settings)
        level.guides, level.sliding_sigma = self._guides, step.sliding_sigma
        level.independence = self._schedule.independence(step)

        # Balancing would stretch a part over the whole, so the side that has more must be free to stay unmatched.
        unseen = unseen_shares(replace(centres, positions=level.positions), step.data)
        level.settings = replace(
            settings,
            centre_slack=settings.centre_slack + SLACK_PER_UNSEEN * unseen[0],
            data_slack=settings.data_slack + SLACK_PER_UNSEEN * unseen[1],
        )
        if centres.is_surface:
            # A surface slides so freely that more rounds would stretch it over the least difference in coverage.
            level.settings = replace(level.settings, balancing_rounds=min(1, settings.balancing_rounds))
            if bends and step.learns_kernel:
                level.most_noise = MOST_NOISE * step.cell
            if bends and self._taken and self._taken[0].learns_kernel:  # and so knows how rough the deformation is
                level.rest = self._space.displacements_as_given(centres.positions)
                level.rest_stiffness = rest_stiffness(level.rest, sum(unseen), self._spectrum)
        return level

    def _first_components(self, step: Step, field: Field) -> Components:
        centres, device = step.centres, self._space.device
        signed = centres.orientation is Orientation.NORMAL
        if not (self._has_guess and centres.is_surface):
            return Components.initial(len(centres), step.cell, signed, device)
        # The better the guess, the narrower: wide ones would pull a resection's cavity out to where the surface was.
        gap = typical_gap(centres.positions + field.displacements(self._parameters)[:, : len(centres)], step.data)
        kappa = (POOR_GUESS / min(max(gap, GOOD_GUESS), POOR_GUESS)) ** 2
        return Components.initial(len(centres), step.cell / kappa**0.5, signed, device, FEWEST_DEGREES, kappa)

    def _solver_for(self, positions: Tensor, wavelength: float) -> Solver:
        """Moves the estimate to a basis with waves that short. An infinite wavelength leaves the affine terms alone."""
        waves = Waves(self._box, wavelength)
        self._parameters, self._waves = waves.adopt(self._parameters, self._waves), waves
        positions = torch.cat([positions, self._landmarks], dim=1)
        field = Field(waves, positions)
        return Solver(field, self._spectrum.deviations(waves), Clusters.around(self._middles, positions))

    def _restiffen(self, level: Level, step: Step, progress: Progress) -> None:
        """The user's stiffness applies last, or the estimate would undo it."""
        deviations = self._spectrum.deviations(self._waves)
        deviations[AFFINE_TERMS:] /= self._settings.stiffness
        level.solver.use_kernel(deviations)
        self._converge(level, replace(step, learns_kernel=False), progress)

    def _adapt(self, level: Level, step: Step, progress: Progress) -> None:
        """Adds a narrow kernel's field wherever directions agree but the wide one has left the two sides apart."""
        for patch in find_patches(level):
            progress("Bending", 0.0)
            if fit := fit_patch(level, patch):
                waves = Waves(self._box, min(PATCH_WAVELENGTH, step.wavelength))
                self._parameters, self._waves = waves.adopt(self._parameters, self._waves), waves
                self._parameters[:, AFFINE_TERMS:] += waves.absorb(*fit)
