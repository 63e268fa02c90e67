"""Coarse-to-fine EM, from a rigid pose to the finished transform.

The mixture's centres are the fixed points, and they move to the moving ones. That is the direction in which ITK and
Slicer store a transform, so the field that EM solves for is the very one that is saved.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from anatreg.mixture.cloud import dots
from anatreg.mixture.clusters import Clusters, cluster_middles
from anatreg.mixture.components import Components
from anatreg.mixture.export import to_warp
from anatreg.mixture.field import Field
from anatreg.mixture.framed import Framed
from anatreg.mixture.level import Level
from anatreg.mixture.local_width import local_width
from anatreg.mixture.overlap import unseen_shares
from anatreg.mixture.schedule import CELL_RATIO, COARSEST_CELL, Schedule, Step
from anatreg.mixture.settings import Settings
from anatreg.mixture.solver import Solver
from anatreg.mixture.spectrum import Spectrum
from anatreg.mixture.springs import Springs
from anatreg.mixture.waves import AFFINE_TERMS, Box, LocalWidth, Waves
from anatreg.mixture.workspace import Workspace
from anatreg.points import Orientation, PointPairs
from anatreg.progress import Progress, part_of, silent
from anatreg.transform.warp import Warp

# Lengths are in radii of the anatomy.
FADE_MARGIN = 0.8  # how far outside both inputs the field reaches zero
SETTLED = 0.02  # cells moved in an iteration
EASY = 6
ALIKE, POWER = 0.055, 1
FIRST = 0
NOISY = 0.3
STALE, STALE2 = 0.15, 0.05
GUESS_CELL = 0.13
TRUST = 0.99
GUESS_STEPS = 8
LOG = []
GUESS_SIGMA, GUESS_WAVELENGTH = 0.03, 0.4
LANDMARK_SIGMA = 0.01  # about as well as one can click
SLACK_PER_UNSEEN = 5.0
SAME_FRAME = 0.4  # a pose that moves the surface further shows that the inputs' frames are unrelated
REST_STIFFNESS = 15000.0  # of the whole surface
ROUGH = 0.015  # amplitude of waves a little shorter than a radius
CLEARLY_PARTIAL = 0.05  # unseen share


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
        self._space = space = Workspace(fixed, moving, pose, settings.stop_at == "rigid")
        self._settings, self._are_curves = settings, fixed.is_curves or moving.is_curves
        self._landmarks, landmark_shifts = space.enter(landmarks)
        self._guides = Springs.tying(landmark_shifts, LANDMARK_SIGMA**-2)
        guessed, guessed_shifts = space.enter(guess)
        everything = torch.cat([space.centres.positions, space.data.positions, self._landmarks, guessed], dim=1)
        self._box, self._middles = Box.around(everything, FADE_MARGIN), cluster_middles(space.centres)
        self._spectrum, self._waves = Spectrum.supple(), Waves(self._box, np.inf)
        self._width: LocalWidth | None = None
        self._parameters = torch.zeros(3, AFFINE_TERMS, device=space.device)
        self._step: Step | None = None  # the last one taken
        self._level: Level | None = None
        if guess:
            self._follow_guess(guessed, guessed_shifts)

    def run(self, progress: Progress = silent) -> None:
        while not (self._step and self._step.is_last):
            step = self._next_step()
            self._take(step, part_of(progress, *self._schedule.shares(step)))
        if self._settings.stiffness != 1 and self._level and self._waves.bends:
            self._restiffen(self._level, self._step, part_of(progress, 1, 1))

    def search(self, down_to: float) -> None:
        """Only the affine level and those with cells of at least `down_to`, under the kernel for searching."""
        while not self._step or (not self._step.is_last and self._step.cell * CELL_RATIO > down_to):
            self._take(replace(self._next_step(), learns_kernel=False), silent)

    def warp(self) -> Warp:
        return to_warp(self._parameters, self._waves, self._width, self._space)

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(self._space.centres, self._space.data, self._are_curves, GUESS_CELL if self._waves.bends else COARSEST_CELL)

    def _next_step(self) -> Step:
        if self._step:
            return self._schedule.step_after(self._step, *self._was_easy)
        # A guess takes the place of the coarsest levels.
        return self._schedule.step_at(GUESS_CELL, True) if self._waves.bends else self._schedule.affine_step()

    def _take(self, step: Step, progress: Progress) -> None:
        level = self._level_for(step)
        self._was_easy = self._converge(level, step, progress)
        self._parameters, self._step, self._level = level.parameters, step, level

    def _follow_guess(self, positions: Tensor, shifts: Tensor) -> None:
        solver = self._solver_for(positions, GUESS_WAVELENGTH)
        springs = Springs.tying(shifts, GUESS_SIGMA**-2).joined(self._guides)
        solver.field.prepare_transpose()
        solver.precondition_for(springs)
        self._parameters = solver.solve(springs, self._parameters, torch.zeros_like(springs.targets), GUESS_STEPS)[0]

    def _converge(self, level: Level, step: Step, progress: Progress) -> bool:
        """Anneals sigma, then goes on while the centres still move: leaving early strands regions one branch off.

        Tells whether the level was easy: soon settled, with directions that agree.
        """
        bends, log = self._waves.bends, []
        for count in range(1, step.most_iterations + 1):
            progress("Bending" if bends else "Aligning", (count - 1) / step.most_iterations)
            level.iterate(float(step.sigmas[min(count, len(step.sigmas)) - 1]))
            if count % self._settings.refresh_every:
                continue
            speed, drift, trust = level.motion()
            log.append(f'{speed/step.cell:.3f}/{drift/step.cell:.2f}')
            is_done = count == step.most_iterations or (count >= len(step.sigmas) and speed < SETTLED * step.cell)
            level.needs_search = drift > (STALE if trust > TRUST else STALE2) * step.cell
            if bends and step.learns_kernel and not (is_done and step.is_last):
                self._spectrum = self._spectrum.fitted_to(level.solver.field, level.parameters, *level.information())
                if not is_done:
                    level.solver.use_kernel(self._spectrum.deviations(self._waves))
            if is_done:
                break
        LOG.append(f'{step.cell:.3f} {len(step.centres)} w{len(self._waves.wavenumbers)} k{level.components.kappa.mean():.1f} s{level.information()[1]:.2f} '+' '.join(log)) if LOG else 0
        return count <= EASY and trust > TRUST, trust > TRUST

    def _level_for(self, step: Step) -> Level:
        centres, settings = step.centres, self._settings
        bends = step.bends and settings.stop_at == "deformable"
        wavelength = max(step.wavelength, self._spectrum.shortest_wave()) if bends else np.inf
        solver = self._solver_for(centres.positions, wavelength, settings.adaptive_kernel and step.is_last)
        clusters = solver.clusters.first(len(centres))
        if self._level is None:
            components = Components.initial(len(centres), step.cell, centres.orientation is Orientation.NORMAL, self._space.device)
        else:
            components = self._level.components.handed_on(self._level.clusters, clusters)
        level = Level(centres, step.data, clusters, solver, self._parameters, components, settings)
        level.guides, level.sliding_sigma = self._guides, step.sliding_sigma

        level.independence = min(1.0, step.cell / ALIKE) ** POWER
        # Balancing would stretch a part over the whole, so the side that has more must be free to stay unmatched.
        unseen = unseen_shares(replace(centres, positions=level.positions), step.data)
        level.settings = replace(
            settings,
            centre_slack=settings.centre_slack + SLACK_PER_UNSEEN * unseen[0],
            data_slack=settings.data_slack + SLACK_PER_UNSEEN * unseen[1],
        )
        if centres.orientation is not Orientation.TANGENT:
            # A surface slides so freely that more rounds would stretch it over the least difference in coverage.
            level.settings = replace(level.settings, balancing_rounds=min(1, settings.balancing_rounds))
            if bends:
                level.rest, level.rest_stiffness = self._rest(centres.positions, sum(unseen))
                level.most_noise = NOISY * step.cell * step.learns_kernel
        return level

    def _solver_for(self, positions: Tensor, wavelength: float, adapts: bool = False) -> Solver:
        """Moves the estimate to a basis with waves that short. An infinite wavelength leaves the affine terms alone."""
        waves = Waves(self._box, wavelength)
        self._parameters, self._waves = waves.adopt(self._parameters, self._waves), waves
        previous = self._level
        self._width = local_width(waves, previous) if adapts and previous and previous.solver.field.waves.bends else None
        positions = torch.cat([positions, self._landmarks], dim=1)
        field = Field(waves, positions, self._width)
        return Solver(field, self._spectrum.deviations(waves), Clusters.around(self._middles, positions))

    def _restiffen(self, level: Level, step: Step, progress: Progress) -> None:
        """The user's stiffness applies last, or the estimate would undo it."""
        deviations = self._spectrum.deviations(self._waves)
        deviations[AFFINE_TERMS:] /= self._settings.stiffness
        level.solver.use_kernel(deviations)
        self._converge(level, replace(step, learns_kernel=False), progress)

    def _rest(self, positions: Tensor, unseen: float) -> tuple[Tensor, float]:
        """A surface does not show how it slid. Where the inputs share a frame, the least motion is the best guess.

        That says nothing if the pose moved them far, and a partial surface would be dragged along the whole one.
        Under a smooth deformation the surface's own features settle the sliding, and no guess is needed.
        """
        as_given = self._space.displacements_as_given(positions)
        doubt = (float(dots(as_given, as_given).sqrt_().mean()) / SAME_FRAME) ** 4 + (unseen / CLEARLY_PARTIAL) ** 2
        stiffness = REST_STIFFNESS / positions.shape[1] * float(np.exp(-doubt)) if doubt < 10 else 0.0
        roughness = min(1.0, float(np.exp(self._spectrum.log_amplitudes[3])) / ROUGH)
        return as_given, stiffness * roughness**2 * (1 if self._level else FIRST)
