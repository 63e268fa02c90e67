"""EM on one pair of clouds."""

from dataclasses import replace

import torch
from torch import Tensor

from anatreg.mixture.cloud import Cloud, Clusters
from anatreg.mixture.components import Components
from anatreg.mixture.expectation import Pairs, expect
from anatreg.mixture.neighbours import NeighbourSearch
from anatreg.mixture.rigid import rigid_step
from anatreg.mixture.settings import Settings
from anatreg.mixture.solver import Solver, Springs
from anatreg.points import Orientation

TOWARD_PARTNERS = 0.7  # a half would do if both sides were as noisy, but the partners' mean is smoother


class Level:
    """Holds the estimate, and improves it one iteration at a time.

    The field's points are the centres followed by any landmarks, which the springs `guides` pull.
    """

    def __init__(
        self,
        centres: Cloud,
        data: Cloud,
        clusters: Clusters,
        solver: Solver,
        parameters: Tensor,
        components: Components,
        settings: Settings,
    ) -> None:
        self.centres, self.data, self.clusters, self.solver = centres, data, clusters, solver
        self.parameters, self.components, self.settings = parameters, components, settings
        self.guides: Springs | None = None
        self.rest, self.rest_stiffness = torch.zeros_like(centres.positions), 0.0  # what sliding is drawn toward
        self.displacements = solver.field.displacements(parameters)
        self._own = slice(len(centres.weights))
        self._search = NeighbourSearch(data)
        self._before = self.parameters, self.displacements
        self._iterations = 0

    @property
    def positions(self) -> Tensor:
        """(3, M): where the centres are now."""
        return self.centres.positions + self.displacements[:, self._own]

    def iterate(self, least_sigma: float = 0.0, least_sliding_sigma: float = 0.0) -> None:
        settings, phase = self.settings, self._iterations % self.settings.refresh_every
        floors = least_sigma, least_sliding_sigma, self.data.orientation, settings
        self._iterations += 1
        self._coast()
        positions = self.positions
        if phase == 0:
            self._pairs = self._find_pairs(positions)

        self.components = self.components.with_floors(*floors)
        self._variances = self.components.variances
        self.matches = expect(self._pairs, positions, self._variances, settings)

        self.components = self.components.with_variances(self.matches, settings).with_floors(*floors)
        if phase == settings.refresh_every - 1:
            self.components = self.components.with_shapes(self._pairs, self.matches, self.clusters, settings)
        along, across = self.matches.pull / self.components.variances[:, None]
        targets = self.displacements[:, self._own] + self.matches.mean_offsets
        self._springs = Springs(targets, self._pairs.centres.directions, along, across)
        springs = self._springs.held_across(self.rest, self.rest_stiffness).joined(self.guides)
        if settings.stop_at == "rigid":
            self.parameters, self.displacements = rigid_step(
                self.solver.field, springs, self.parameters, self.displacements
            )
            return
        if phase == 0:
            self.solver.precondition_for(springs)
        self.parameters, self.displacements = self.solver.solve(
            springs, self.parameters, self.displacements, settings.solver_steps
        )

    def use(self, solver: Solver) -> None:
        """Goes on under another kernel or field. The next iteration must be one that searches for neighbours."""
        if solver.field is not self.solver.field:
            self.displacements = solver.field.displacements(self.parameters)
            self._before = self._before[0], solver.field.displacements(self._before[0])
        self.solver = solver

    def denoised_positions(self, limit: float) -> Tensor:
        """The field's points, with each centre of a surface shifted along its normal toward its partners.

        A field sampled at noisy centres learns to flatten that noise, by squashing the tissue across the surface.
        Sampled between the two sides it gains nothing by that.
        """
        gaps = (self.matches.mean_offsets * self._springs.axes).sum(0).clamp(-limit, limit)
        positions = self.solver.field.positions.clone()
        positions[:, self._own] += TOWARD_PARTNERS * gaps * self.centres.directions
        return positions

    def information(self) -> tuple[Springs, Tensor]:
        """What the last matches really say, and how sharp they are, 0 to 1.

        A spring toward the mean of scattered partners mostly holds still.
        """
        matches, springs = self.matches, self._springs
        along = (matches.mean_offsets * springs.axes).sum(0).square()
        explained = torch.stack([along, matches.mean_offsets.square().sum(0) - along]) @ matches.pull
        scatter = (matches.squared_errors - explained) / (matches.mass.sum() + 1e-20) / self._variances
        shares = torch.stack([1 - scatter[0], 1 - scatter[1] / 2])
        if self.settings.sliding:
            shares[0 if self.data.orientation is Orientation.TANGENT else 1] *= 1 - self.components.trust
        along, across = shares.clamp_min(0.03).square()
        springs = replace(springs, along=springs.along * along, across=springs.across * across)
        return springs.joined(self.guides), shares.max()

    def _coast(self) -> None:
        """Nesterov's momentum: EM alone creeps when the partners are many."""
        now = self.parameters, self.displacements
        if self.settings.stop_at != "rigid":  # a straight line leaves the rotations
            self.parameters, self.displacements = (
                torch.lerp(new, old, -self.settings.momentum) for new, old in zip(now, self._before, strict=True)
            )
        self._before = now

    def _find_pairs(self, positions: Tensor) -> Pairs:
        moved = replace(self.centres, positions=positions, directions=self._turned_directions())
        nearest = self._search.nearest(positions, moved.part_sizes, self.settings.neighbours)
        nu, kappa, trust = self.components.nu, self.components.kappa, self.components.trust
        return Pairs(moved, self.data, nearest, nu, kappa * self.settings.directions, trust * self.settings.sliding)

    def _turned_directions(self) -> Tensor:
        """Tangents turn with the Jacobian J, and normals with J^-T, for which its cofactors will do."""
        turn = self.solver.field.jacobians(self.parameters)[..., self._own]
        if self.data.orientation is not Orientation.TANGENT:
            turn = torch.linalg.cross(turn.roll(-1, 1), turn.roll(-2, 1), dim=0)
        directions = (turn * self.centres.directions).sum(1)
        return directions * directions.square().sum(0).clamp_min(1e-12).rsqrt()
