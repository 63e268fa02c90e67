"""HdMMad's mixture as a term. Centres (mu_j, m_j) explain data (x_i, n_i) with the density

    p(x, n) = sum_j pi_j S(x | T mu_j, Sigma, nu_j) W(n | m_j, kappa_j).

The E-step turns -log p into one spring a centre: toward the mean of its partners, with stiffness d_j Sigma^-1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots, unit
from anatreg.clouds.clusters import Clusters
from anatreg.clouds.neighbours import NeighbourSearch
from anatreg.terms.components import Components
from anatreg.terms.expectation import Neighbours, Pairs, expect
from anatreg.terms.settings import Settings
from anatreg.terms.springs import Springs

SLIDING_SIGMA = 0.8  # in cells: the least along a vessel or surface, where samples do not correspond
PAST_AN_EDGE = 0.8  # in cells: how far along a vessel or surface the nearest partner may lie
LEAST_INFORMATION = 0.03
LEAST_SHIFT = 0.012  # in radii of the anatomy; the steps of a mask leave smaller gaps


@dataclass(frozen=True)
class Resolution:
    """Both sides at one level. The tensors hold a value for each structure."""

    centres: Cloud
    data: Cloud
    cells: Tensor  # (P,), the side of the cubes that the points were pooled in
    least_sigmas: Tensor  # (I, P), for the first iterations; the last row holds from there on
    independence: Tensor  # (P,), how much of an observation a match is


class Mixture:
    """Its `components` change in place, and no iteration waits for the host."""

    def __init__(
        self, level: Resolution, clusters: Clusters, components: Components, settings: Settings, is_whole: bool
    ) -> None:
        self.level, self.clusters, self.components, self.settings = level, clusters, components, settings
        self.centres, self.positions, self.needs_search = level.centres, level.centres.positions, True
        self.widening: Tensor | float = 0.0  # variance on top of sigma^2, where the field is locally in doubt
        self._search, self._is_whole = NeighbourSearch(level.data), is_whole
        self._part_sizes, self._parts = self.centres.part_sizes, self.centres.by_part  # counting waits for the host

    def springs(self, displacements: Tensor, jacobians: Callable[[], Tensor], iteration: int) -> Springs:
        components, settings, phase = self.components, self.settings, iteration % self.settings.refresh_every
        positions = self.positions + displacements
        if not iteration:
            self._anneal(iteration)
        if phase == 0:
            self._pair(positions, jacobians())
        self._variances = self._parts.spread(components.variances) + self.widening
        self.matches = matches = expect(self.pairs, positions, self._variances, settings)
        components.update_variances(matches, self._parts, settings)
        self._anneal(iteration)
        if phase == settings.refresh_every - 1:
            components.update_shapes(self.pairs, matches, self.clusters, settings)
        variances = self._parts.spread(components.variances) + self.widening
        along, across = matches.pull * self._parts.spread(self.level.independence) / variances
        offsets, axes = matches.mean_offsets, self.pairs.axes
        if not (settings.pulls_along or self._is_whole):
            offsets = offsets - dots(offsets, axes) * axes
        self.matched = Springs(displacements + offsets, axes, along, across)
        return self.matched

    def information(self) -> tuple[Springs, float]:
        """What the last matches really say, and how sharp they are, 0 to 1.

        A spring toward the mean of scattered partners mostly holds still.
        """
        matches, springs = self.matches, self.matched
        squares = dots(matches.mean_offsets, springs.axes).square_()
        explained = torch.stack([squares, dots(matches.mean_offsets, matches.mean_offsets) - squares]) * matches.pull
        scatter = ((matches.squared_errors - explained) / self._variances).sum(1) / matches.mass.sum()
        scatter_along, scatter_across, trust = torch.cat([scatter, self.components.trust[None]]).tolist()
        shares = [1 - scatter_along, 1 - scatter_across / 2]
        if self.settings.sliding:
            shares[self.centres.is_surface] *= 1 - trust
        along, across = (max(share, LEAST_INFORMATION) ** 2 for share in shares)
        return Springs(springs.targets, springs.axes, springs.along * along, springs.across * across), max(shares)

    def across_the_anatomy(self, gaps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The part of (3, M) `gaps` that shows a shift, the (M,) stiffness against it, and where it is a sure one.

        None is where directions are noise, and two centerlines of a wide vessel can differ by its radius.
        """
        springs = self.matched
        along = dots(gaps, springs.axes) * springs.axes
        gaps, held = (along, springs.along) if self.centres.is_surface else (gaps - along, springs.across)
        squares, radii = dots(gaps, gaps).clamp_min(1e-12), self.centres.radii
        is_sure = (squares > radii.clamp_min(LEAST_SHIFT).square()) & (self.components.trust == 1)
        return gaps * (1 + radii.square() / (2 * squares)).rsqrt(), held, is_sure

    def _pair(self, positions: Tensor, jacobians: Tensor) -> None:
        components, settings = self.components, self.settings
        if self.needs_search:
            nearest = self._search.nearest(positions, self._part_sizes, settings.neighbours)
            self._neighbours, self.searched_from = Neighbours(self.level.data, nearest), positions
        moved = replace(self.centres, positions=positions, directions=turned_directions(self.centres, jacobians))
        kappa, curvature = components.kappa * settings.directions, components.trust * settings.sliding
        self.pairs = Pairs(moved, self.centres.weights, self._neighbours, components.nu, kappa, curvature)
        if not self._is_whole:
            reach = PAST_AN_EDGE * self._parts.spread(self.level.cells) / components.trust.clamp_min(0.01)
            self.pairs.keep_to_common_view(positions, reach)

    def _anneal(self, iteration: int) -> None:
        least = self.level.least_sigmas[min(iteration, len(self.level.least_sigmas) - 1)]
        free = int(self.centres.is_surface) if self.settings.sliding else None
        self.components.raise_variances(least.square(), SLIDING_SIGMA * self.level.cells, free)


def turned_directions(centres: Cloud, jacobians: Tensor) -> Tensor:
    """Tangents turn with the (3, 3, M) Jacobians J, and normals with J^-T, for which its cofactors will do."""
    if centres.is_surface:
        jacobians = torch.linalg.cross(jacobians.roll(-1, 1), jacobians.roll(-2, 1), dim=0)
    return unit((jacobians * centres.directions).sum(1))
