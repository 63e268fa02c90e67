"""The smooth change d of a fitted field u that new data or landmarks ask for. Lengths are in radii of the anatomy.

Robust ICP on some of the centres minimises

    sum_j w_j |gap of mu_j + u(mu_j) + d(mu_j)|^2 / sigma^2 + landmarks + the spectral and elastic priors of d,

where a gap counts only across the wall or vessel. Unlike EM's springs, these do not resist sliding, so a few steps
carry a shift, or the pull of one landmark, through the whole organ.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import dots, every_nth
from anatreg.clouds.clusters import Clusters
from anatreg.clouds.neighbours import NeighbourSearch
from anatreg.priors.field import Field
from anatreg.priors.spectrum import LOG_WAVENUMBERS, STRAIN, Spectrum
from anatreg.priors.waves import AFFINE_TERMS, Waves
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.em import EM
from anatreg.solver.settled import Matched, Settled
from anatreg.solver.state import State
from anatreg.terms.landmarks import ACCURACY, Guess
from anatreg.terms.mixture import turned_directions
from anatreg.terms.settings import Settings
from anatreg.terms.springs import Springs

PROBES = 1000  # centres of each kind
SLIDING = 0.002  # a little damping along the anatomy
LEAST_SIGMA = 0.002
LANDMARK_SIGMA = ACCURACY / 5  # so tight that most are met without EM
MOST_STEPS, SETTLED = 12, 0.001
ICP = Settings(momentum=0, solver_steps=4)


@dataclass(frozen=True)
class Expected:
    """The prior of d."""

    amplitude: float  # of its longest waves
    fall: float  # the power of the wavenumber by which shorter ones are smaller
    wavelength: float  # the shortest
    strain: float  # of its affine part

    def deviations(self, waves: Waves) -> np.ndarray:
        deviations = Spectrum(math.log(self.amplitude) - self.fall * LOG_WAVENUMBERS).deviations(waves)
        deviations[1:AFFINE_TERMS] = self.strain
        return deviations


A_MOVEMENT = Expected(amplitude=0.15, fall=2.0, wavelength=0.8, strain=STRAIN)


@dataclass(frozen=True)
class Correction:
    change: State
    size: float  # the root mean square of d
    squared_gaps: list[Tensor]  # that are left, for each kind of structure


class NearestGaps:
    """The term of one kind of structure. Its `positions` are where the fitted field has taken its probes."""

    def __init__(self, matched: Matched, state: State) -> None:
        probes = matched.centres.only(every_nth(len(matched.centres), PROBES))
        linear = state.parameters[:, 1:AFFINE_TERMS] + torch.eye(3, device=probes.positions.device)
        self.at_rest, self.positions = probes.positions, probes.positions + state.displacements(probes.positions)
        self._directions, self._part_sizes = turned_directions(probes, linear[..., None]), probes.part_sizes
        self._data, self._search = matched.data, NeighbourSearch(matched.data)
        self._cell, self._trust = float(matched.cells.max()), matched.components.trust

    def springs(self, displacements: Tensor, jacobians: Callable[[], Tensor], iteration: int) -> Springs:
        gaps, sliding, axes = self.gaps(displacements)
        squares, trust = dots(gaps, gaps), self._trust
        variance = 2 * squares.median() + LEAST_SIGMA**2
        agreement = dots(axes, self._directions).square() * trust + (1 - trust)
        is_in_view = dots(sliding, sliding) < self._cell**2 + 4 * variance
        held = agreement * is_in_view / (variance + squares / 4)
        free = held * (SLIDING + 1 - trust)
        return Springs(displacements + gaps, axes, *((held, free) if self._data.is_surface else (free, held)))

    def gaps(self, displacements: Tensor | float = 0.0) -> tuple[Tensor, Tensor, Tensor]:
        """(3, N) each: the way to the nearest data across the anatomy and along it, and the direction there."""
        positions, data = self.positions + displacements, self._data
        nearest = self._search.nearest(positions, self._part_sizes, 1)[0]
        offsets, axes = data.positions[:, nearest] - positions, data.directions[:, nearest]
        along = dots(offsets, axes) * axes
        sliding = offsets - along if data.is_surface else along
        return offsets - self._trust * sliding, sliding, axes

    def squared_gaps(self, displacements: Tensor | float = 0.0) -> Tensor:
        return self.gaps(displacements)[0].square().sum(0)


def correction(
    fitted: Settled, marks: tuple[Tensor, Tensor] | None, start: State | None, expected: Expected
) -> Correction:
    """`marks` are (3, N) landmarks and their shifts. The search begins at `start`, an earlier d."""
    problem, state = fitted.problem, fitted.state
    kinds = [NearestGaps(one, state) for one in fitted.matched]
    guides = [Guess(marks[0], marks[1] - state.displacements(marks[0]), LANDMARK_SIGMA)] if marks else []
    elastic = problem.elastic and replace(problem.elastic, rest=torch.zeros_like(problem.elastic.rest))
    points = [one.at_rest for one in kinds] + [one.positions for one in guides] + ([elastic.nodes] if elastic else [])
    change = (start or State.at_rest(problem)).in_box(state.waves.box)
    change = change.with_waves(expected.wavelength)
    field = Field(change.waves, torch.cat(points, dim=1))
    solver = Solver(
        field, expected.deviations(change.waves), Clusters.around(problem.middles, field.positions), elastic
    )
    em = EM([*kinds, *guides], solver, change, ICP)
    for _ in range(MOST_STEPS):
        em.iterate()
        if em.squared_speeds().mean() < SETTLED**2:
            break
    gaps = [one.squared_gaps(em.displacements[:, span]) for one, span in zip(kinds, em.spans, strict=False)]
    return Correction(em.updated(change), float(dots(em.displacements, em.displacements).mean().sqrt()), gaps)


def added(state: State, change: State) -> State:
    """The prior's mean moves along, as the change has a prior of its own."""
    state = state.with_waves(min(state.waves.wavelength, change.waves.wavelength))
    extra = state.waves.adopt(change.parameters, change.waves)
    return replace(state, parameters=state.parameters + extra, mean=state.mean + extra)
