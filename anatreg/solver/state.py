"""What a fit is given, and what it hands back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.clusters import cluster_middles
from anatreg.priors.elastic import ElasticPrior
from anatreg.priors.field import Field
from anatreg.priors.local import LocalField, LocalKernel
from anatreg.priors.spectrum import Spectrum
from anatreg.priors.waves import AFFINE_TERMS, Box, Waves
from anatreg.solver.workspace import Workspace
from anatreg.terms.mixture import Mixture
from anatreg.terms.settings import Settings
from anatreg.terms.term import Term

FADE_MARGIN = 0.8  # in radii: how far outside both inputs the field reaches zero
LANDMARKS_ON_THEIR_OWN = 20


@dataclass(frozen=True)
class Problem:
    """The evidence, and the part of the prior that is not estimated."""

    space: Workspace  # holds the structures, each kind of which makes a mixture term
    settings: Settings
    landmarks: tuple[Term, ...] = ()
    elastic: ElasticPrior | None = None
    ties: tuple[Term, ...] = ()  # against sliding
    late_ties: tuple[Term, ...] = ()  # the same, once a first level has found the partners

    @property
    def terms(self) -> tuple[Term, ...]:
        return *self.landmarks, *self.ties, *self.late_ties

    @cached_property
    def box(self) -> Box:
        clouds = [cloud.positions for pair in self.space.pairs for cloud in (pair.centres, pair.data)]
        nodes = [self.elastic.nodes] if self.elastic else []
        return Box.around(torch.cat([*clouds, *nodes, *(term.positions for term in self.terms)], dim=1), FADE_MARGIN)

    @cached_property
    def middles(self) -> Tensor:
        """(3, C), of the neighbourhoods that share estimates and that the preconditioner lumps springs in."""
        count = 80 // len(self.space.pairs) - 30 * bool(self.elastic) // len(self.space.pairs)
        middles = [cluster_middles(pair.centres, count) for pair in self.space.pairs]
        return torch.cat([*middles, *(term.positions[:, :LANDMARKS_ON_THEIR_OWN] for term in self.terms)], dim=1)


@dataclass(frozen=True)
class State:
    """All that has been estimated. A fit can go on from it."""

    waves: Waves
    parameters: Tensor  # (3, 4 + waves)
    mean: Tensor  # of the parameters' prior
    spectrum: Spectrum
    local: LocalKernel
    coefficients: Tensor  # (3, B), of the local kernel's Gaussians
    mixtures: tuple[Mixture, ...] = ()  # as the last level left them

    @classmethod
    def at_rest(cls, problem: Problem) -> "State":
        device = problem.space.device
        parameters, coefficients = (torch.zeros(3, count, device=device) for count in (AFFINE_TERMS, 0))
        return cls(
            Waves(problem.box, np.inf),
            parameters,
            parameters,
            Spectrum.supple(),
            LocalKernel.none(device),
            coefficients,
        )

    def with_waves(self, wavelength: float) -> "State":
        """In a basis with waves that short. An infinite wavelength leaves the affine terms alone."""
        waves = Waves(self.waves.box, wavelength)
        return replace(
            self,
            waves=waves,
            parameters=waves.adopt(self.parameters, self.waves),
            mean=waves.adopt(self.mean, self.waves),
        )

    def in_box(self, box: Box) -> "State":
        """For a box with the same walls and another margin."""
        return replace(self, waves=Waves(box, self.waves.wavelength))

    def displacements(self, positions: Tensor) -> Tensor:
        """(3, N), at (3, N) positions near the anatomy."""
        wide = Field(self.waves, positions).displacements(self.parameters)
        return wide + LocalField(self.local, positions).displacements(self.coefficients) if len(self.local) else wide
