"""The product's settings: its own pose, schedule and engine, with a variant's terms."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from cases import Map
from scipy import sparse
from torch import Tensor

from anatreg.alignment import align
from anatreg.clouds.frame import Spread
from anatreg.clouds.framed import Framed
from anatreg.options import Options
from anatreg.points import OrientedPoints
from anatreg.priors.field import Field
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.engine import Engine
from anatreg.solver.level import Level
from anatreg.solver.schedule import Step
from anatreg.terms.settings import Settings
from anatreg.terms.springs import Springs
from anatreg.transform.warp import apply_affine
from vessel_variants.embedding import embedding_residuals
from vessel_variants.variants import Variant

TERMS = ("heavy_tails", "directions", "sliding", "adaptive_kernel")


def register_on_engine(moving: OrientedPoints, fixed: OrientedPoints, variant: Variant, alpha: float) -> Map:
    # Through `align`, so that all else is the product's, down to which side gives the centres.
    with patch("anatreg.alignment.Engine", partial(VariantEngine, variant, alpha, [fixed, moving])):
        return align(moving, fixed, Options(), torch.device("cpu")).to_moving


class VariantEngine(Engine):
    def __init__(
        self,
        variant: Variant,
        alpha: float,
        sides: list[OrientedPoints],
        fixed: Framed,
        moving: Framed,
        pose: np.ndarray,
        settings: Settings,
        *others: Any,
    ) -> None:
        super().__init__(fixed, moving, pose, replace(settings, **{t: getattr(variant, t) for t in TERMS}), *others)
        self._embedding, self._alpha = variant.embedding, alpha
        # The side that gives the centres, with its centerline graph.
        self._graph = min(sides, key=lambda side: np.abs(Spread.of(side).centre - fixed.spread.centre).sum())

    def _level_for(self, step: Step) -> Level:
        level = super()._level_for(step)
        if self._embedding and step.bends:
            centres = apply_affine(self._space.to_fixed, step.centres.positions.T.numpy())
            residuals = embedding_residuals(centres, self._graph, self._embedding)
            level.solver = PenalisedSolver(level.solver, residuals, self._alpha)
        return level


class PenalisedSolver(Solver):
    """Adds alpha |(I - L) u|^2 to the objective, by treating each residual as one more point, tied to zero."""

    def __init__(self, plain: Solver, residuals: sparse.csr_array, alpha: float) -> None:
        vars(self).update(vars(plain))
        self._extended = FieldWithResiduals(plain.field, residuals)
        self._ties = Springs.tying(torch.zeros(3, residuals.shape[0]), alpha)

    def solve(self, springs: Springs, parameters: Tensor, displacements: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        solver = copy(self)
        solver.field, start = self._extended, self._extended.with_residuals(displacements)
        parameters, extended = Solver.solve(solver, springs.joined(self._ties), parameters, start, steps)
        return parameters, extended[:, : displacements.shape[1]]


class FieldWithResiduals:
    """The linear map from parameters to (3, 2 M): the displacements u, then (I - L) u."""

    def __init__(self, field: Field, residuals: sparse.csr_array) -> None:
        self._field, self._residuals = field, residuals.astype(np.float32)

    def with_residuals(self, displacements: Tensor) -> Tensor:
        return torch.cat([displacements, torch.from_numpy(self._residuals @ displacements.numpy().T).T], dim=1)

    def displacements(self, parameters: Tensor) -> Tensor:
        return self.with_residuals(self._field.displacements(parameters))

    def transposed(self, forces: Tensor) -> Tensor:
        direct, on_residuals = forces.chunk(2, dim=1)
        return self._field.transposed(direct + torch.from_numpy(on_residuals.numpy() @ self._residuals))
