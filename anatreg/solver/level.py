"""EM on one pair of clouds."""

from dataclasses import replace

import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots, unit
from anatreg.clouds.clusters import Clusters
from anatreg.clouds.neighbours import NeighbourSearch
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.rigid import rigid_step
from anatreg.terms.components import Components
from anatreg.terms.expectation import Neighbours, Pairs, expect
from anatreg.terms.settings import Settings
from anatreg.terms.springs import Springs

TOWARD_PARTNERS = 0.7  # a half would do if both sides were as noisy, but the partners' mean is smoother


class Level:
    """Holds the estimate, and improves it one iteration at a time.

    The field's points are the centres followed by any landmarks, which the springs `guides` pull. The estimate
    changes in place, and no iteration waits for the host.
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
        self.components, self.settings, self.iterations = components, settings, 0
        self.parameters, self.displacements = parameters.clone(), solver.field.displacements(parameters)
        self.guides: Springs | None = None
        self.rest, self.rest_stiffness = torch.zeros_like(centres.positions), 0.0  # what sliding is drawn toward
        self.sliding_sigma = 0.0  # the least along a vessel or surface
        self.most_noise = 0.0  # that a centre of a surface is taken to have
        self.independence = 1.0  # how much of an observation a match is
        self.needs_search = True
        self._ahead = self.parameters.clone(), self.displacements.clone()  # where momentum leads
        self.field = solver.field  # at rest, even once the solver samples it elsewhere
        self._search = NeighbourSearch(data)
        self._part_sizes = centres.part_sizes  # counting them waits for the host

    @property
    def positions(self) -> Tensor:
        """(3, M): where the centres are now."""
        return self.centres.positions + self._own(self.displacements)

    def iterate(self, least_sigma: float = 0.0) -> None:
        phase = self.iterations % self.settings.refresh_every
        if not self.iterations:
            self._raise_variances(least_sigma)
        if phase == 0:
            self._pair()
        self._expect(least_sigma)
        if not self.iterations and self.most_noise:
            self._denoise_field()
        if phase == self.settings.refresh_every - 1:
            self.components.update_shapes(self.pairs, self._matches, self.clusters, self.settings)
        if phase == 0 and self.settings.stop_at != "rigid":
            self.solver.precondition_for(self._springs)
        self._maximise()
        self.iterations += 1

    def motion(self) -> tuple[float, float, bool]:
        """How far the centres moved in the last iteration and since the last search, and whether directions agree.

        The two are root mean squares, which a small region still sliding into place keeps up.
        """
        squares = [dots(shift, shift).mean() for shift in (self._last_step, self.positions - self._searched_from)]
        step, drift, trust = torch.stack([*squares, self.components.trust]).tolist()
        return step**0.5, drift**0.5, trust == 1

    def information(self) -> tuple[Springs, float]:
        """What the last matches really say, and how sharp they are, 0 to 1.

        A spring toward the mean of scattered partners mostly holds still.
        """
        matches, springs = self._matches, self._matched
        squares = dots(matches.mean_offsets, springs.axes).square_()
        explained = torch.stack([squares, dots(matches.mean_offsets, matches.mean_offsets) - squares]) @ matches.pull
        scatter = (matches.squared_errors - explained) / matches.posteriors.sum().clamp_min_(1e-20) / self._variances
        scatter_along, scatter_across, trust = torch.cat([scatter, self.components.trust[None]]).tolist()
        shares = [1 - scatter_along, 1 - scatter_across / 2]
        if self.settings.sliding:
            shares[self.data.is_surface] *= 1 - trust
        along, across = (max(share, 0.03) ** 2 for share in shares)
        springs = Springs(springs.targets, springs.axes, springs.along * along, springs.across * across)
        return springs.joined(self.guides), max(shares)

    def _pair(self) -> None:
        components, settings = self.components, self.settings
        positions = self.centres.positions + self._own(self._ahead[1])
        if self.needs_search:
            nearest = self._search.nearest(positions, self._part_sizes, settings.neighbours)
            self._neighbours, self._searched_from = Neighbours(self.data, nearest), positions
        moved = replace(self.centres, positions=positions, directions=self._turned_directions())
        kappa, curvature = components.kappa * settings.directions, components.trust * settings.sliding
        self.pairs = Pairs(moved, self.centres.weights, self._neighbours, components.nu, kappa, curvature)

    def _expect(self, least_sigma: float) -> None:
        displacements, self._variances = self._own(self._ahead[1]), self.components.variances.clone()
        self._matches = expect(self.pairs, self.centres.positions + displacements, self._variances, self.settings)
        self.components.update_variances(self._matches, self.settings)
        self._raise_variances(least_sigma)
        along, across = self._matches.pull / (self.components.variances[:, None] / self.independence)
        self._matched = Springs(displacements + self._matches.mean_offsets, self.pairs.axes, along, across)
        self._springs = self._matched.held_across(self.rest, self.rest_stiffness).joined(self.guides)

    def _maximise(self) -> None:
        settings, is_rigid = self.settings, self.settings.stop_at == "rigid"
        if is_rigid:
            solved = rigid_step(self.solver.field, self._springs, *self._ahead)
        else:
            solved = self.solver.solve(self._springs, *self._ahead, settings.solver_steps)
        self._last_step = self._own(solved[1] - self.displacements)
        # Nesterov's momentum: EM alone creeps when the partners are many. A straight line would leave the rotations.
        for new, old, ahead in zip(solved, (self.parameters, self.displacements), self._ahead, strict=True):
            torch.lerp(new, old, 0 if is_rigid else -settings.momentum, out=ahead)
            old.copy_(new)

    def _raise_variances(self, least_sigma: float) -> None:
        free = int(self.data.is_surface) if self.settings.sliding else None
        self.components.raise_variances(least_sigma**2, self.sliding_sigma, free)

    def _denoise_field(self) -> None:
        """Samples the field with each centre of a surface shifted along its normal toward its partners.

        A field sampled at noisy centres learns to flatten that noise, by squashing the tissue across the surface.
        Sampled between the two sides it gains nothing by that.
        """
        gaps = dots(self._matches.mean_offsets, self._matched.axes).clamp_(-self.most_noise, self.most_noise)
        positions = self.field.positions.clone()
        self._own(positions).addcmul_(gaps, self.centres.directions, value=TOWARD_PARTNERS)
        self.solver.field = self.field.at(positions)
        self.displacements.copy_(self.solver.field.displacements(self.parameters))
        self._ahead[1].copy_(self.displacements)

    def _turned_directions(self) -> Tensor:
        """Tangents turn with the Jacobian J, and normals with J^-T, for which its cofactors will do."""
        turn = self.field.jacobians(self._ahead[0])
        if self.data.is_surface:
            turn = torch.linalg.cross(turn.roll(-1, 1), turn.roll(-2, 1), dim=0)
        return unit((self._own(turn) * self.centres.directions).sum(1))

    def _own(self, values: Tensor) -> Tensor:
        """The centres' share of values at the field's points."""
        return values if values.shape[-1] == len(self.centres) else values[..., : len(self.centres)]
