"""Coarse-to-fine EM, from a rigid pose to the finished transform.

The mixture's centres are the fixed points, and they move to the moving ones. That is the direction in which ITK and
Slicer store a transform, so the field that EM solves for is the very one that is saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from anatreg.mixture.cloud import Cloud, Clusters, columns
from anatreg.mixture.components import Components
from anatreg.mixture.export import to_warp
from anatreg.mixture.field import AFFINE_TERMS, Box, Field, LocalWidth, Waves
from anatreg.mixture.frame import Spread, moved
from anatreg.mixture.level import Level
from anatreg.mixture.local_width import local_width
from anatreg.mixture.overlap import unseen_shares
from anatreg.mixture.pooling import pool_to_count
from anatreg.mixture.schedule import COARSEST_CELL, Step, plan
from anatreg.mixture.settings import Settings
from anatreg.mixture.solver import Solver, Springs
from anatreg.mixture.spectrum import Spectrum
from anatreg.points import Orientation, OrientedPoints, PointPairs
from anatreg.progress import Progress, part_of, silent
from anatreg.transform.warp import Warp, affine_from, apply_affine

FADE_MARGIN = 0.8  # in radii: how far outside both inputs the field reaches zero
CLUSTERS = 150
SLIDING_SIGMA = 0.8  # in cells
GUESS_SIGMA = 0.03  # in radii: how closely a first guess is followed
SAME_FRAME = 0.4  # in radii
REST_STIFFNESS = 5000.0  # of the whole surface, per square radius
SLACK_PER_UNSEEN = 5.0
SETTLED = 0.06  # in cells per three iterations
LANDMARK_WEIGHT = 10.0  # in points


class Engine:
    """One registration. It works in the fixed side's principal frame, with the larger side's radius as the unit."""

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
        """`pose` (4, 4) is a similarity, from fixed to moving. `landmarks` pull the fit throughout; a `guess` only starts it."""
        spread = Spread.of(fixed)
        scale = np.linalg.norm(pose[:3, 0])
        if settings.stop_at == "rigid":
            pose, scale = pose @ affine_from(np.eye(3) / scale, spread.centre * (1 - 1 / scale)), 1
        self._to_fixed = spread.to_world(max(spread.radius, Spread.of(moving).radius / scale))
        self._to_moving = pose @ self._to_fixed
        self._centres, self._data = (
            moved(fixed, np.linalg.inv(self._to_fixed)),
            moved(moving, np.linalg.inv(self._to_moving)),
        )
        self._settings, self._device = settings, device
        self._landmarks = self._inside(landmarks or PointPairs(np.empty((0, 3)), np.empty((0, 3))))
        everything = [self._centres.positions, self._data.positions, self._landmarks.fixed, self._landmarks.moving]
        everything += [self._inside(guess).fixed] if guess else []
        self._box = Box.around(np.vstack(everything), FADE_MARGIN)
        self._middles = pool_to_count(replace(self._centres, parts=None), CLUSTERS).positions
        self._spectrum = Spectrum.supple(device)
        self._waves = Waves(self._box, np.inf, device)
        self._width: LocalWidth | None = None
        self._parameters = torch.zeros(3, AFFINE_TERMS + len(self._waves.wavenumbers), device=device)
        self.level: Level | None = None
        self._has_guess = guess is not None
        if guess:
            self._follow(guess)

    def plan(self) -> list[Step]:
        """A guess takes the place of the affine level."""
        return plan(self._centres, self._data)[self._has_guess :]

    def _follow(self, guess: PointPairs) -> None:
        """Starts from the smooth field that passes near a guess's pairs."""
        guess, bends = self._inside(guess), self._settings.stop_at == "deformable"
        solver = self._solver_for(guess.fixed, 2 * COARSEST_CELL if bends else np.inf)
        springs = Springs.tying(self._columns(guess.moving - guess.fixed), GUESS_SIGMA**-2).joined(
            self._guides(GUESS_SIGMA)
        )
        solver.precondition_for(springs)
        self._parameters = solver.solve(springs, self._parameters, solver.field.displacements(self._parameters), 12)[0]

    def run(self, steps: Sequence[Step], progress: Progress = silent) -> None:
        ends = np.cumsum([0, *(step.cost for step in steps)]) / sum(step.cost for step in steps)
        for index, step in enumerate(steps):
            level = self._level_for(step, step.bends and self._settings.stop_at == "deformable")
            self._converge(level, step, part_of(progress, ends[index], ends[index + 1]))
            self._parameters, self.level = level.parameters, level
        if self._settings.stiffness != 1:
            self._restiffen(level, step.sigmas[-1], SLIDING_SIGMA * step.cell)

    def _converge(self, level: Level, step: Step, progress: Progress) -> None:
        """Anneals sigma, then goes on while the centres still move: leaving early strands regions one branch off."""
        bends, period, before = self._waves.bends, self._settings.refresh_every, level.positions
        for count in range(1, step.most_iterations + 1):
            progress("Bending" if bends else "Aligning", (count - 1) / step.most_iterations)
            sigma = float(step.sigmas[min(count, len(step.sigmas)) - 1])
            level.guides = self._guides(sigma)
            level.iterate(sigma, SLIDING_SIGMA * step.cell)
            if count % period:
                continue
            is_done = count == step.most_iterations or (
                count >= len(step.sigmas) and _motion(before, level) < SETTLED * step.cell
            )
            if bends and step.learns_kernel:
                self._learn_kernel(level, is_done)
            if is_done:
                return
            before = level.positions

    def warp(self) -> Warp:
        bends = (
            self._waves.coefficients(self._parameters, self._width) if self._settings.stop_at == "deformable" else None
        )
        return to_warp(self._parameters[:, :AFFINE_TERMS], bends, self._waves, self._to_fixed, self._to_moving)

    def _level_for(self, step: Step, bends: bool) -> Level:
        solver = self._solver_for(
            step.centres.positions, max(step.wavelength, self._spectrum.shortest_wave()) if bends else np.inf
        )
        clusters = replace(solver.clusters, members=solver.clusters.members[: len(step.centres)])
        if self.level is None:
            components = Components.initial(len(step.centres), step.cell, self._device)
        else:
            components = self.level.components.handed_on(self.level.clusters, clusters)
        centres, data = Cloud.of(step.centres, self._device), Cloud.of(step.data, self._device)
        level = Level(centres, data, clusters, solver, self._parameters, components, self._settings)
        # Balancing would stretch a part over the whole, so the side that has more must be free to stay unmatched.
        unseen = unseen_shares(replace(step.centres, positions=level.positions.T.cpu().numpy()), step.data)
        for_centres, for_data = (SLACK_PER_UNSEEN * share for share in unseen)
        usual = self._settings
        level.settings = replace(
            usual, centre_slack=usual.centre_slack + for_centres, data_slack=usual.data_slack + for_data
        )
        if bends and step.centres.orientation is not Orientation.TANGENT:
            level.rest, level.rest_stiffness = self._rest(step.centres.positions, for_centres + for_data)
        return level

    def _solver_for(self, positions: np.ndarray, wavelength: float) -> Solver:
        """Moves the estimate to a basis with waves that short. An infinite wavelength leaves the affine terms alone."""
        waves = Waves(self._box, wavelength, self._device)
        self._parameters, self._waves = waves.adopt(self._parameters, self._waves), waves
        if self._settings.adaptive_kernel and self.level and waves.bends:
            self._width = local_width(waves, self.level)
        positions = np.vstack([positions, self._landmarks.fixed])
        field = Field(waves, self._columns(positions), self._width)
        return Solver(field, self._spectrum.deviations(waves), Clusters.of(self._middles, positions, self._device))

    def _learn_kernel(self, level: Level, is_last: bool) -> None:
        solver = level.solver
        self._spectrum = self._spectrum.fitted_to(solver.field, level.parameters, *level.information())
        if not is_last:
            level.solver = Solver(solver.field, self._spectrum.deviations(self._waves), solver.clusters)

    def _restiffen(self, level: Level, *floors: float) -> None:
        """The user's stiffness applies last, or the estimate would undo it."""
        deviations = self._spectrum.deviations(self._waves)
        deviations[AFFINE_TERMS:] /= self._settings.stiffness
        level.solver = Solver(level.solver.field, deviations, level.solver.clusters)
        for _ in range(4 * self._settings.refresh_every):
            level.iterate(*floors)
        self._parameters = level.parameters

    def _rest(self, positions: np.ndarray, partiality: float) -> tuple[Tensor, float]:
        """A surface does not show how it slid. Where the inputs share a frame, the least motion is the best guess.

        That says nothing if the pose moved them far, and a partial surface would be dragged along the whole one.
        """
        as_given = apply_affine(np.linalg.inv(self._to_moving) @ self._to_fixed, positions) - positions
        doubt = (np.linalg.norm(as_given, axis=1).mean() / SAME_FRAME) ** 4 + (partiality / 0.25) ** 2
        return self._columns(as_given), REST_STIFFNESS / len(positions) * float(np.exp(-doubt))

    def _guides(self, sigma: float) -> Springs:
        return Springs.tying(self._columns(self._landmarks.moving - self._landmarks.fixed), LANDMARK_WEIGHT / sigma**2)

    def _inside(self, pairs: PointPairs) -> PointPairs:
        return PointPairs(
            moving=apply_affine(np.linalg.inv(self._to_moving), pairs.moving),
            fixed=apply_affine(np.linalg.inv(self._to_fixed), pairs.fixed),
        )

    def _columns(self, vectors: np.ndarray) -> Tensor:
        return columns(vectors, self._device)


def _motion(before: Tensor, level: Level) -> float:
    """The root mean square distance that the centres moved, which a small region still sliding into place keeps up."""
    return float((level.positions - before).square().sum(0).mean().sqrt())
