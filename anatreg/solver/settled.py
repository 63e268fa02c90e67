"""A finished fit of one body, with all that is needed to go on from it. Lengths are in radii of the anatomy."""

from dataclasses import dataclass, replace

import numpy as np

from anatreg.clouds.cloud import Cloud
from anatreg.pose.bodies import Body
from anatreg.progress import Progress, silent
from anatreg.solver.export import to_warp
from anatreg.solver.state import Problem, State
from anatreg.terms.components import Components
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Warp


@dataclass(frozen=True)
class Matched:
    """One kind of structure at the last level."""

    centres: Cloud
    data: Cloud
    cells: np.ndarray  # (P,)
    components: Components


@dataclass(frozen=True)
class Settled:
    problem: Problem
    state: State
    matched: tuple[Matched, ...]

    @classmethod
    def of(cls, problem: Problem, state: State) -> "Settled":
        """Drops the matches themselves, which take far more memory than all the rest."""
        matched = tuple(
            Matched(one.centres, one.level.data, one.level.cells.cpu().numpy().astype(float), one.components)
            for one in state.mixtures
        )
        return cls(problem, replace(state, mixtures=()), matched)

    def to_warp(self, is_backward: bool, progress: Progress = silent) -> Warp:
        """From fixed to moving. In a backward fit, the moving side gave the centres."""
        warp = to_warp(self.state, self.problem.space)
        return inverted(warp, progress) if is_backward else warp


@dataclass(frozen=True)
class Origin:
    """The fit that all later refits start from, so that their errors cannot add up."""

    body: Body
    settled: Settled
    is_backward: bool


@dataclass(frozen=True)
class FittedBody:
    body: Body
    warp: Warp
    origin: Origin | None = None  # None unless EM bent the body
    change: State | None = None  # the smooth field that the last refit added to the origin's

    @classmethod
    def first(cls, origin: Origin, progress: Progress) -> "FittedBody":
        return cls(origin.body, origin.settled.to_warp(origin.is_backward, progress), origin)
