"""EM on one pair of clouds."""

from dataclasses import replace

import torch
from torch import Tensor

from anatreg.mixture.cloud import Cloud, dots, unit
from anatreg.mixture.clusters import Clusters
from anatreg.mixture.components import Components
from anatreg.mixture.expectation import Neighbours, Pairs, expect
from anatreg.mixture.neighbours import NeighbourSearch
from anatreg.mixture.rigid import rigid_step
from anatreg.mixture.settings import Settings
from anatreg.mixture.solver import Solver
from anatreg.mixture.springs import Springs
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
        self.neighbours: Neighbours | None = None  # searched for again once this is cleared
        self._search = NeighbourSearch(data)
        self._before = self.parameters, self.displacements
        self.iterations = 0

    @property
    def positions(self) -> Tensor:
        """(3, M): where the centres are now."""
        return self.centres.positions + self._own(self.displacements)

    def iterate(self, least_sigma: float = 0.0, least_sliding_sigma: float = 0.0) -> None:
        settings, phase = self.settings, self.iterations % self.settings.refresh_every
        floors = least_sigma, least_sliding_sigma, self.data.orientation, settings
        self.iterations += 1
        self._coast()
        positions = self.positions
        if phase == 0:
            self._pairs = self._find_pairs(positions)

        if self.iterations == 1:
            self.components = self.components.with_floors(*floors)
        self._variances = self.components.variances
        self.matches = expect(self._pairs, positions, self._variances, settings)

        self.components = self.components.with_variances(self.matches, settings).with_floors(*floors)
        if phase == settings.refresh_every - 1:
            self.components = self.components.with_shapes(self._pairs, self.matches, self.clusters, settings)
        along, across = self.matches.pull / self.components.variances[:, None]
        targets = self._own(self.displacements) + self.matches.mean_offsets
        self._springs = Springs(targets, self._pairs.axes, along, across)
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
        gaps = dots(self.matches.mean_offsets, self._springs.axes).clamp_(-limit, limit)
        positions = self.solver.field.positions.clone()
        self._own(positions).addcmul_(gaps, self.centres.directions, value=TOWARD_PARTNERS)
        return positions

    def information(self) -> tuple[Springs, float]:
        """What the last matches really say, and how sharp they are, 0 to 1.

        A spring toward the mean of scattered partners mostly holds still.
        """
        matches, springs = self.matches, self._springs
        along = dots(matches.mean_offsets, springs.axes).square_()
        explained = torch.stack([along, dots(matches.mean_offsets, matches.mean_offsets) - along]) @ matches.pull
        scatter = (matches.squared_errors - explained) / matches.posteriors.sum().clamp_min_(1e-20) / self._variances
        scatter_along, scatter_across, trust = torch.cat([scatter, self.components.trust[None]]).tolist()
        shares = [1 - scatter_along, 1 - scatter_across / 2]
        if self.settings.sliding:
            shares[0 if self.data.orientation is Orientation.TANGENT else 1] *= 1 - trust
        gain_along, gain_across = (max(share, 0.03) ** 2 for share in shares)
        springs = replace(springs, along=springs.along * gain_along, across=springs.across * gain_across)
        return springs.joined(self.guides), max(shares)

    def last_step(self) -> Tensor:
        """(3, M): how the last iteration moved the centres."""
        return self._own(self.displacements - self._before[1])

    def _coast(self) -> None:
        """Nesterov's momentum: EM alone creeps when the partners are many."""
        now = self.parameters, self.displacements
        if self.settings.stop_at != "rigid":  # a straight line leaves the rotations
            self.parameters, self.displacements = (
                torch.lerp(new, old, -self.settings.momentum) for new, old in zip(now, self._before, strict=True)
            )
        self._before = now

    def _find_pairs(self, positions: Tensor) -> Pairs:
        centres, components, settings = self.centres, self.components, self.settings
        if self.neighbours is None:
            nearest = self._search.nearest(positions, centres.part_sizes, settings.neighbours)
            self.neighbours = Neighbours(self.data, nearest)
        moved = replace(centres, positions=positions, directions=self._turned_directions())
        kappa, curvature = components.kappa * settings.directions, components.trust * settings.sliding
        return Pairs(moved, centres.weights, self.neighbours, components.nu, kappa, curvature)

    def _turned_directions(self) -> Tensor:
        """Tangents turn with the Jacobian J, and normals with J^-T, for which its cofactors will do."""
        turn = self.solver.field.jacobians(self.parameters)
        if self.data.orientation is not Orientation.TANGENT:
            turn = torch.linalg.cross(turn.roll(-1, 1), turn.roll(-2, 1), dim=0)
        return unit((self._own(turn) * self.centres.directions).sum(1))

    def _own(self, values: Tensor) -> Tensor:
        """The centres' share of values at the field's points."""
        return values if values.shape[-1] == len(self.centres) else values[..., : len(self.centres)]
