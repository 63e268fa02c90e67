"""EM at one resolution: the terms give springs, and the field relaxes them under the prior."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from anatreg.clouds.cloud import dots
from anatreg.priors.local import LocalField, LocalKernel
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.rigid import rigid_step
from anatreg.solver.state import State
from anatreg.terms.settings import Settings
from anatreg.terms.springs import Springs
from anatreg.terms.term import Term


class EM:
    """The solver's field is sampled at the terms' points, in their order. No iteration waits for the host."""

    def __init__(self, terms: Sequence[Term], solver: Solver, state: State, settings: Settings) -> None:
        self.terms, self.solver, self.settings, self.iterations = terms, solver, settings, 0
        self.spans = [slice(*ends) for ends in pairwise([0, *accumulate(term.positions.shape[1] for term in terms)])]
        self.field = solver.field  # at rest, even once the solver samples it elsewhere
        self.parameters, self.mean = state.parameters, state.mean
        self.use_local_kernel(state.local, state.coefficients)

    def use_local_kernel(self, kernel: LocalKernel, coefficients: Tensor) -> None:
        """Also for when the solver's field has moved. It ends any momentum."""
        self.coefficients, self.displacements = coefficients, self.solver.field.displacements(self.parameters)
        self.kernel, self.local = kernel, LocalField(kernel, self.solver.field.positions) if len(kernel) else None
        if self.local:
            self.displacements += self.local.displacements(coefficients)
        # Where momentum leads.
        self._ahead: tuple[Tensor, ...] = self.parameters, self.coefficients, self.displacements

    def iterate(self) -> None:
        self.expect()
        self.maximise()

    def expect(self) -> None:
        jacobians = cache(self._jacobians)
        parts = [
            term.springs(self._ahead[2][:, span], partial(_within, jacobians, span), self.iterations)
            for term, span in zip(self.terms, self.spans, strict=True)
        ]
        self.springs = Springs.joined(parts, self.field.positions.shape[1])

    def maximise(self) -> None:
        """The wide kernel's field and then the local kernel's, each with the other held still."""
        settings, springs, (parameters, coefficients, displacements) = self.settings, self.springs, self._ahead
        if settings.stop_at == "rigid":
            parameters, displacements = rigid_step(self.solver.field, springs, parameters, displacements)
        else:
            if self.iterations % settings.refresh_every == 0:
                self.solver.precondition_for(springs)
                if self.local:
                    self.local.precondition_for(springs)
            parameters, displacements = self.solver.solve(
                springs, parameters - self.mean, displacements, settings.solver_steps
            )
            parameters += self.mean
        if self.local:
            step, motion = self.local.solve(springs, coefficients, displacements)
            coefficients, displacements = coefficients + step, displacements + motion
        # Nesterov's momentum: EM alone creeps when the partners are many. A straight line would leave the rotations.
        momentum = 0 if settings.stop_at == "rigid" else settings.momentum
        new, old = (parameters, coefficients, displacements), (self.parameters, self.coefficients, self.displacements)
        self._ahead = tuple(torch.lerp(now, before, -momentum) for now, before in zip(new, old, strict=True))
        self._last_step = displacements - self.displacements
        self.parameters, self.coefficients, self.displacements = new
        self.iterations += 1

    def squared_speeds(self) -> Tensor:
        """(M,): how far each point moved in the last iteration, squared."""
        return dots(self._last_step, self._last_step)

    def updated(self, state: State) -> State:
        return replace(state, parameters=self.parameters, local=self.kernel, coefficients=self.coefficients)

    def _jacobians(self) -> Tensor:
        wide = self.field.jacobians(self._ahead[0])
        return wide + self.local.gradients(self._ahead[1]) if self.local else wide


def _within(everywhere: Callable[[], Tensor], span: slice) -> Tensor:
    """One term's Jacobians. An affine map has one for all points."""
    jacobians = everywhere()
    return jacobians if jacobians.shape[-1] == 1 else jacobians[..., span]
