"""The coarse-to-fine plan. Lengths are in radii of the anatomy."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from anatreg.clouds.cloud import Cloud
from anatreg.clouds.pooling import pool
from anatreg.devices import on_device
from anatreg.solver.workspace import CloudPair, Workspace
from anatreg.terms.mixture import Resolution

COARSEST_CELL, FINEST_CELL = 0.2, 0.008
CELL_RATIO = 0.65
# The last cell, in point spacings: keypoints are placed more exactly than they are spaced, unlike a curve's samples.
LAST_FOR_CURVES, LAST_FOR_BARE_POINTS = 2.1, 0.5
ENOUGH_POINTS, ENOUGH_FOR_SURFACES = 35_000, 6600
LEARNS_BELOW = 4.5  # last cells
SHORTEST_WAVE, SHORTEST_LAST_WAVE = 0.48, 0.33
SHORTEST_IF_DENSE, DENSE = 0.2, 20_000  # only so many centres can determine shorter waves
CELLS_PER_WAVE, CELLS_PER_LAST_WAVE = 9.0, 6
MOST_ITERATIONS = 30
FEWEST_AFTER_A_GUESS = 6  # a good guess leaves only sliding, which is slow to start
WORK = 200_000  # centres times iterations, past which a level stops waiting to settle
ALIKE_FOR_CURVES, ALIKE_FOR_BARE_POINTS, ALIKE_FOR_SURFACES = 0.055, 0.035, 0.08  # how far errors are alike

# The least sigma of a level's first iterations, in cells: while searching, and once directions agree.
SEARCHING = np.linspace(0.6, 0.4, 3)
SURE = np.linspace(0.45, 0.3, 3), np.linspace(0.3, 0.15, 3)  # for vessels, and for surfaces, which must slide freely
LAST_SEARCHING, LAST_SURE = np.outer([0.6, 0.25], [1, 0.36, 0.04, 0, 0, 0])
NOISE = 0.15  # in point spacings; a fit can get closer to the samples than they are to the truth


@dataclass(frozen=True)
class Step:
    """One level."""

    levels: tuple[Resolution, ...]  # one for each kind of structure
    cell: float  # a structure whose samples are sparser than this keeps to its own resolution
    bends: bool = True
    learns_kernel: bool = False
    adapts: bool = False  # the kernel may narrow locally
    is_last: bool = False
    fewest_iterations: int = 0
    at_most: int = MOST_ITERATIONS
    keeps_waves: bool = False  # of an earlier fit, however coarse this level is

    @property
    def centre_count(self) -> int:
        return sum(len(level.centres) for level in self.levels)

    @property
    def annealing(self) -> int:
        return max(len(self.levels[0].least_sigmas), self.fewest_iterations)

    @property
    def wavelength(self) -> float:
        cells, shortest = (CELLS_PER_LAST_WAVE, SHORTEST_LAST_WAVE) if self.is_last else (CELLS_PER_WAVE, SHORTEST_WAVE)
        return max(cells * self.cell, SHORTEST_IF_DENSE if self.centre_count > DENSE else shortest)

    @property
    def most_iterations(self) -> int:
        """Large levels get fewer."""
        return min(self.at_most, max(9 if self.is_last else 6, WORK // self.centre_count // 3 * 3))


@dataclass(frozen=True)
class Outcome:
    """How a level went."""

    is_sure: bool  # directions agree, so the centres have found their own vessel or wall
    was_quick: bool


class Plan(Protocol):
    """The levels of a fit, one after another."""

    def first(self) -> Step: ...

    def after(self, step: Step, outcome: Outcome) -> Step: ...

    def ends_with(self, step: Step) -> bool: ...

    def share_after(self, step: Step) -> float: ...


@dataclass(frozen=True)
class LastLevel:
    """The plan of a refit."""

    step: Step

    def first(self) -> Step:
        return self.step

    def after(self, step: Step, outcome: Outcome) -> Step:
        return step

    def ends_with(self, step: Step) -> bool:
        return True

    def share_after(self, step: Step) -> float:
        return 1.0


class Schedule:
    """Levels from `first_cell` down to each structure's own resolution. Each is pooled only when it is reached.

    Starting from the coarsest, the first level is affine. A search stops short, above `down_to`, and learns nothing.
    """

    def __init__(self, space: Workspace, first_cell: float = COARSEST_CELL, down_to: float = 0.0) -> None:
        self._pairs, self._first_cell, self._down_to = space.pairs, first_cell, down_to
        self._first = [(pool(pair.centres, first_cell), pool(pair.data, first_cell)) for pair in space.pairs]
        self._last_cells = [self._last_cells_of(*both) for both in zip(space.pairs, self._first, strict=True)]
        self._last_cell = min(cells.min() for cells in self._last_cells)

    def first(self) -> Step:
        if self._first_cell < COARSEST_CELL:
            return replace(self._step_at(self._first_cell, is_sure=True), fewest_iterations=FEWEST_AFTER_A_GUESS)
        levels = [
            resolution(pair, clouds, np.full(len(pair.spacings), COARSEST_CELL), SEARCHING)
            for pair, clouds in zip(self._pairs, self._first, strict=True)
        ]
        return Step(tuple(levels), COARSEST_CELL, bends=False)

    def last(self) -> Step:
        return self._step_at(self._last_cell, is_sure=True)

    def after(self, step: Step, outcome: Outcome) -> Step:
        """An easy fit skips every other level."""
        levels = 2 if outcome.is_sure and outcome.was_quick else int(step.bends)
        return self._step_at(step.cell * CELL_RATIO**levels, outcome.is_sure)

    def ends_with(self, step: Step) -> bool:
        return step.is_last or (step.bends and step.cell * CELL_RATIO < self._down_to)

    def share_after(self, step: Step) -> float:
        """Roughly how much of the work is done by then."""
        return 1.0 if step.is_last else self._last_cell / step.cell * (1 if step.bends else CELL_RATIO)

    def _last_cells_of(self, pair: CloudPair, first: tuple[Cloud, Cloud]) -> np.ndarray:
        if pair.centres.is_surface:
            enough = self._first_cell * (max(map(len, first)) / ENOUGH_FOR_SURFACES) ** 0.5
            spacings = max(1, enough / np.sqrt(np.mean(pair.spacings**2)))
        else:
            spacings = LAST_FOR_CURVES if pair.are_curves else LAST_FOR_BARE_POINTS
        return (spacings * pair.spacings).clip(FINEST_CELL, COARSEST_CELL)

    def _step_at(self, cell: float, is_sure: bool) -> Step:
        cell = cell if cell > 1.25 * self._last_cell else self._last_cell
        cells = [last.clip(cell) for last in self._last_cells]
        clouds = [
            first if (own == self._first_cell).all() else (pool(pair.centres, own), pool(pair.data, own))
            for pair, own, first in zip(self._pairs, cells, self._first, strict=True)
        ]
        count = sum(max(map(len, both)) for both in clouds)
        is_last, levels = cell == self._last_cell or count >= ENOUGH_POINTS, []
        for pair, both, own in zip(self._pairs, clouds, cells, strict=True):
            if is_last:
                noise = (NOISE * pair.spacings).clip(1e-4)
                levels.append(resolution(pair, both, own, LAST_SURE if is_sure else LAST_SEARCHING, noise))
            else:
                levels.append(resolution(pair, both, own, SURE[pair.centres.is_surface] if is_sure else SEARCHING))
        is_near_end = cell < min(LEARNS_BELOW * self._last_cell, COARSEST_CELL) or count > ENOUGH_POINTS / 3
        learns = not self._down_to and (is_last or is_near_end)
        adapts = not self._down_to and cell < 0.1
        return Step(tuple(levels), cell, learns_kernel=learns, adapts=adapts, is_last=is_last)


def resolution(
    pair: CloudPair, clouds: tuple[Cloud, Cloud], cells: np.ndarray, sigmas: np.ndarray, noise: np.ndarray | float = 0.0
) -> Resolution:
    """If close points counted in full, the field would bend to their shared errors."""
    alike = ALIKE_FOR_CURVES if pair.are_curves else ALIKE_FOR_BARE_POINTS
    independence = (cells / (ALIKE_FOR_SURFACES if pair.centres.is_surface else alike)).clip(max=1)
    values = on_device(np.vstack([cells, independence, np.outer(sigmas, cells) + noise]), clouds[0].positions.device)
    return Resolution(*clouds, values[0], values[2:], values[1])
