"""Coarse-to-fine EM, from a rigid pose to the finished transform.

The mixture's centres are the fixed points, and they move to the moving ones. That is the direction in which ITK and
Slicer store a transform, so the field that EM solves for is the very one that is saved.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anatreg.mixture.cloud import Cloud, Clusters, columns
from anatreg.mixture.components import Components
from anatreg.mixture.export import to_warp
from anatreg.mixture.field import AFFINE_TERMS, Box, Field, LocalWidth, Waves
from anatreg.mixture.level import Level
from anatreg.mixture.local_width import local_width
from anatreg.mixture.overlap import unseen_shares
from anatreg.mixture.pooling import pool_to_count
from anatreg.mixture.schedule import Step, plan
from anatreg.mixture.settings import Settings
from anatreg.mixture.solver import Solver, Springs
from anatreg.mixture.spectrum import Spectrum
from anatreg.mixture.workspace import Workspace
from anatreg.points import Orientation, OrientedPoints, PointPairs
from anatreg.progress import Progress, part_of, silent
from anatreg.transform.warp import Warp

# Lengths are in radii of the anatomy.
FADE_MARGIN = 0.8  # how far outside both inputs the field reaches zero
CLUSTERS = 100
SETTLED = 0.06  # cells moved between two neighbour searches
GUESS_SIGMA, GUESS_WAVELENGTH = 0.03, 0.4
LANDMARK_SIGMA = 0.01  # about as well as one can click
SLACK_PER_UNSEEN = 5.0
SAME_FRAME = 0.4  # a pose that moves the surface further shows that the inputs' frames are unrelated
REST_STIFFNESS = 5000.0  # of the whole surface
ROUGH = 0.015  # amplitude of waves a little shorter than a radius
CLEARLY_PARTIAL = 0.05  # unseen share


class Engine:
    """One registration: `run` the steps of its `plan`, then take its `warp`."""

    def __init__(
        self,
        fixed: OrientedPoints,
        moving: OrientedPoints,
        pose: np.ndarray,
        settings: Settings,
        device: torch.device,
        landmarks: PointPairs | None = None,
        guess: PointPairs | None = None,
    ) -> None:
        """`pose` is a similarity, fixed to moving. `landmarks` pull the fit throughout; a `guess` only starts it."""
        self._space = space = Workspace(fixed, moving, pose, keep_size=settings.stop_at == "rigid")
        self._settings, self._device = settings, device
        self._landmarks, self._guess = space.enter(landmarks), space.enter(guess)
        everything = [space.centres.positions, space.data.positions, self._landmarks.fixed, self._guess.fixed]
        self._box = Box.around(np.vstack(everything), FADE_MARGIN)
        self._middles = pool_to_count(replace(space.centres, parts=None), CLUSTERS).positions
        self._spectrum = Spectrum.supple(device)
        self._waves = Waves(self._box, np.inf, device)
        self._width: LocalWidth | None = None
        self._parameters = torch.zeros(3, AFFINE_TERMS + len(self._waves.wavenumbers), device=device)
        self.level: Level | None = None
        if guess:
            self._follow_guess()

    def plan(self) -> list[Step]:
        """A guess takes the place of the affine level and the coarsest one."""
        steps = plan(self._space.centres, self._space.data)
        return steps[min(2, len(steps) - 1) :] if len(self._guess.fixed) else steps

    def run(self, steps: Sequence[Step], progress: Progress = silent) -> None:
        ends = np.cumsum([0, *(step.cost for step in steps)]) / sum(step.cost for step in steps)
        for index, step in enumerate(steps):
            level = self._level_for(step, step.bends and self._settings.stop_at == "deformable")
            self._converge(level, step, part_of(progress, ends[index], ends[index + 1]))
            self._parameters, self.level = level.parameters, level
        if self._settings.stiffness != 1 and self._waves.bends:
            self._restiffen(level, step, part_of(progress, 1, 1))

    def warp(self) -> Warp:
        bends = self._waves.coefficients(self._parameters, self._width) if self._waves.bends else None
        return to_warp(self._parameters[:, :AFFINE_TERMS], bends, self._waves, self._space)

    def _follow_guess(self) -> None:
        solver = self._solver_for(self._guess.fixed, GUESS_WAVELENGTH)
        springs = self._ties(self._guess, GUESS_SIGMA).joined(self._ties(self._landmarks, LANDMARK_SIGMA))
        solver.precondition_for(springs)
        self._parameters = solver.solve(springs, self._parameters, solver.field.displacements(self._parameters), 12)[0]

    def _converge(self, level: Level, step: Step, progress: Progress) -> None:
        """Anneals sigma, then goes on while the centres still move: leaving early strands regions one branch off."""
        bends, before = self._waves.bends, level.positions
        for count in range(1, step.most_iterations + 1):
            progress("Bending" if bends else "Aligning", (count - 1) / step.most_iterations)
            level.iterate(float(step.sigmas[min(count, len(step.sigmas)) - 1]), step.sliding_sigma)
            if count % self._settings.refresh_every:
                continue
            is_done = count == step.most_iterations
            is_done |= count >= len(step.sigmas) and _motion(before, level) < SETTLED * step.cell
            if bends and step.learns_kernel:
                self._learn_kernel(level, step, count == self._settings.refresh_every, is_done)
            if is_done:
                return
            before = level.positions

    def _level_for(self, step: Step, bends: bool) -> Level:
        wavelength = max(step.wavelength, self._spectrum.shortest_wave()) if bends else np.inf
        solver = self._solver_for(step.centres.positions, wavelength)
        clusters = replace(solver.clusters, members=solver.clusters.members[: len(step.centres)])
        if self.level is None:
            components = Components.initial(len(step.centres), step.cell, self._device)
        else:
            components = self.level.components.handed_on(self.level.clusters, clusters)
        centres, data = Cloud.of(step.centres, self._device), Cloud.of(step.data, self._device)
        level = Level(centres, data, clusters, solver, self._parameters, components, self._settings)
        level.guides = self._ties(self._landmarks, LANDMARK_SIGMA)

        # Balancing would stretch a part over the whole, so the side that has more must be free to stay unmatched.
        unseen = unseen_shares(replace(step.centres, positions=level.positions.T.cpu().numpy()), step.data)
        level.settings = replace(
            self._settings,
            centre_slack=self._settings.centre_slack + SLACK_PER_UNSEEN * unseen[0],
            data_slack=self._settings.data_slack + SLACK_PER_UNSEEN * unseen[1],
        )
        if step.centres.orientation is not Orientation.TANGENT:
            # A surface slides so freely that more rounds would stretch it over the least difference in coverage.
            level.settings = replace(level.settings, balancing_rounds=min(1, self._settings.balancing_rounds))
            if bends:
                level.rest, level.rest_stiffness = self._rest(step.centres.positions, sum(unseen))
        return level

    def _solver_for(self, positions: np.ndarray, wavelength: float) -> Solver:
        """Moves the estimate to a basis with waves that short. An infinite wavelength leaves the affine terms alone."""
        waves = Waves(self._box, wavelength, self._device)
        self._parameters, self._waves = waves.adopt(self._parameters, self._waves), waves
        if self._settings.adaptive_kernel and self.level and waves.bends:
            self._width = local_width(waves, self.level)
        positions = np.vstack([positions, self._landmarks.fixed])
        field = Field(waves, columns(positions, self._device), self._width)
        return Solver(field, self._spectrum.deviations(waves), Clusters.of(self._middles, positions, self._device))

    def _learn_kernel(self, level: Level, step: Step, is_first: bool, is_last: bool) -> None:
        field = level.solver.field
        self._spectrum = self._spectrum.fitted_to(field, level.parameters, *level.information())
        if not is_last:
            if is_first and step.centres.orientation is not Orientation.TANGENT:
                field = Field(field.waves, level.denoised_positions(0.3 * step.cell), field.width)
            level.use(Solver(field, self._spectrum.deviations(self._waves), level.solver.clusters))

    def _restiffen(self, level: Level, step: Step, progress: Progress) -> None:
        """The user's stiffness applies last, or the estimate would undo it."""
        deviations = self._spectrum.deviations(self._waves)
        deviations[AFFINE_TERMS:] /= self._settings.stiffness
        level.use(Solver(level.solver.field, deviations, level.solver.clusters))
        self._converge(level, replace(step, learns_kernel=False), progress)
        self._parameters = level.parameters

    def _rest(self, positions: np.ndarray, unseen: float) -> tuple[Tensor, float]:
        """A surface does not show how it slid. Where the inputs share a frame, the least motion is the best guess.

        That says nothing if the pose moved them far, and a partial surface would be dragged along the whole one.
        Under a smooth deformation the surface's own features settle the sliding, and no guess is needed.
        """
        as_given = self._space.displacements_as_given(positions)
        doubt = (np.linalg.norm(as_given, axis=1).mean() / SAME_FRAME) ** 4 + (unseen / CLEARLY_PARTIAL) ** 2
        stiffness = REST_STIFFNESS / len(positions) * float(np.exp(-doubt)) if doubt < 10 else 0.0
        roughness = min(1.0, float(self._spectrum.log_amplitudes[3].exp()) / ROUGH)
        return columns(as_given, self._device), stiffness * roughness**2

    def _ties(self, pairs: PointPairs, sigma: float) -> Springs:
        return Springs.tying(columns(pairs.moving - pairs.fixed, self._device), sigma**-2)


def _motion(before: Tensor, level: Level) -> float:
    """The root mean square, which a small region still sliding into place keeps up."""
    return float((level.positions - before).square().sum(0).mean().sqrt())
