"""The product's settings: its own pose, schedule and engine, with a variant's terms."""

from copy import copy
from unittest.mock import patch

import numpy as np
import torch
from cases import Map
from scipy import sparse
from scipy.spatial import cKDTree
from torch import Tensor

from anatreg.alignment import align
from anatreg.options import Options
from anatreg.points import OrientedPoints
from anatreg.priors.field import Field
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.em import EM
from anatreg.solver.fit import start_level
from anatreg.solver.schedule import Step
from anatreg.solver.state import Problem, State
from anatreg.terms.settings import METHODS, Settings
from anatreg.terms.springs import Springs
from anatreg.transform.warp import apply_affine
from vessel_variants.embedding import embedding_residuals
from vessel_variants.variants import Variant

TERMS = ("heavy_tails", "directions", "sliding", "adaptive_kernel")


def register_on_engine(moving: OrientedPoints, fixed: OrientedPoints, variant: Variant, alpha: float) -> Map:
    def start_penalised_level(problem: Problem, state: State, step: Step) -> tuple[EM, State]:
        em, state = start_level(problem, state, step)
        if variant.embedding and step.bends:
            centres = apply_affine(problem.space.to_centres, step.levels[0].centres.positions.T.numpy())
            # The side that gives the centres, with its centerline graph.
            graph = min((fixed, moving), key=lambda side: cKDTree(side.positions).query(centres[:50])[0].sum())
            residuals = embedding_residuals(centres, graph, variant.embedding)
            residuals.resize(residuals.shape[0], em.field.positions.shape[1])
            em.solver = PenalisedSolver(em.solver, residuals, alpha)
        return em, state

    # Through `align`, so that all else is the product's, down to which side gives the centres.
    settings = Settings(**{term: getattr(variant, term) for term in TERMS})
    with patch.dict(METHODS, hdmmad=settings), patch("anatreg.solver.fit.start_level", start_penalised_level):
        return align(moving, fixed, Options(), torch.device("cpu")).to_moving


class PenalisedSolver(Solver):
    """Adds alpha |(I - L) u|^2 to the objective, by treating each residual as one more point, tied to zero."""

    def __init__(self, plain: Solver, residuals: sparse.csr_array, alpha: float) -> None:
        vars(self).update(vars(plain))
        self._extended = FieldWithResiduals(plain.field, residuals)
        self._ties = Springs.tying(torch.zeros(3, residuals.shape[0]), alpha)

    def solve(self, springs: Springs, parameters: Tensor, displacements: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        solver = copy(self)
        solver.field, start = self._extended, self._extended.with_residuals(displacements)
        both = Springs.joined([springs, self._ties], start.shape[1])
        parameters, extended = Solver.solve(solver, both, parameters, start, steps)
        return parameters, extended[:, : displacements.shape[1]]


class FieldWithResiduals:
    """The linear map from parameters to the displacements u, then (I - L) u."""

    def __init__(self, field: Field, residuals: sparse.csr_array) -> None:
        self._field, self._residuals = field, residuals.astype(np.float32)

    def with_residuals(self, displacements: Tensor) -> Tensor:
        return torch.cat([displacements, torch.from_numpy(self._residuals @ displacements.numpy().T).T], dim=1)

    def displacements(self, parameters: Tensor) -> Tensor:
        return self.with_residuals(self._field.displacements(parameters))

    def transposed(self, forces: Tensor) -> Tensor:
        direct, on_residuals = forces.split(self._residuals.shape[::-1], dim=1)
        return self._field.transposed(direct + torch.from_numpy(on_residuals.numpy() @ self._residuals))
