"""The coarse-to-fine plan. Lengths are in radii of the anatomy."""

from dataclasses import dataclass

import numpy as np

from anatreg.clouds.cloud import Cloud
from anatreg.clouds.pooling import pool
from anatreg.solver.workspace import Workspace

COARSEST_CELL, FINEST_CELL = 0.2, 0.008
CELL_RATIO = 0.65
# The last cell, in point spacings: keypoints are placed more exactly than they are spaced, unlike a curve's samples.
LAST_FOR_CURVES, LAST_FOR_BARE_POINTS = 2.1, 0.5
ENOUGH_POINTS, ENOUGH_FOR_SURFACES = 35_000, 6600
LEARNS_BELOW = 4.5  # last cells
SHORTEST_WAVE, SHORTEST_LAST_WAVE = 0.48, 0.33
SHORTEST_IF_DENSE, DENSE = 0.2, 20_000  # only so many centres can determine shorter waves
CELLS_PER_WAVE, CELLS_PER_LAST_WAVE = 9, 6
MOST_ITERATIONS = 30
WORK = 200_000  # centres times iterations, past which a level stops waiting to settle
ALIKE_FOR_CURVES, ALIKE_FOR_BARE_POINTS, ALIKE_FOR_SURFACES = 0.055, 0.035, 0.08  # how far errors are alike

# The least sigma of a level's first iterations, in cells: while searching, and once directions agree.
SEARCHING = np.linspace(0.6, 0.4, 3)
SURE = np.linspace(0.45, 0.3, 3), np.linspace(0.3, 0.15, 3)  # for vessels, and for surfaces, which must slide freely
LAST_SEARCHING, LAST_SURE = np.outer([0.6, 0.25], [1, 0.36, 0.04, 0, 0, 0])
NOISE = 0.15  # in point spacings; a fit can get closer to the samples than they are to the truth


@dataclass(frozen=True)
class Step:
    """One level: its clouds, and the least sigma of each of its first iterations."""

    centres: Cloud
    data: Cloud
    cell: float
    sigmas: np.ndarray
    bends: bool = True
    learns_kernel: bool = False
    is_last: bool = False

    @property
    def wavelength(self) -> float:
        cells, shortest = (CELLS_PER_LAST_WAVE, SHORTEST_LAST_WAVE) if self.is_last else (CELLS_PER_WAVE, SHORTEST_WAVE)
        return max(cells * self.cell, SHORTEST_IF_DENSE if len(self.centres) > DENSE else shortest)

    @property
    def sliding_sigma(self) -> float:
        return 0.8 * self.cell

    @property
    def most_iterations(self) -> int:
        """Large levels get fewer."""
        return max(9 if self.is_last else 6, min(MOST_ITERATIONS, WORK // len(self.centres) // 3 * 3))


@dataclass(frozen=True)
class Outcome:
    """How a level went."""

    is_sure: bool  # directions agree, so the centres have found their own vessel or wall
    was_quick: bool


class Schedule:
    """Levels down to the inputs' own resolution. Each is pooled only when it is reached."""

    def __init__(self, space: Workspace, first_cell: float) -> None:
        centres, data, are_curves = space.centres, space.data, space.are_curves
        self._centres, self._data, self._spacing = centres, data, space.spacing()
        self._first_cell, self._first = first_cell, (pool(centres, first_cell), pool(data, first_cell))
        if centres.is_surface:
            self._alike_within = ALIKE_FOR_SURFACES
            last = max(self._spacing, first_cell * (max(map(len, self._first)) / ENOUGH_FOR_SURFACES) ** 0.5)
        else:
            self._alike_within = ALIKE_FOR_CURVES if are_curves else ALIKE_FOR_BARE_POINTS
            last = (LAST_FOR_CURVES if are_curves else LAST_FOR_BARE_POINTS) * self._spacing
        self._last_cell = min(max(last, FINEST_CELL), COARSEST_CELL)

    def first(self, after_guess: bool) -> Step:
        """A guess takes the place of the affine level."""
        if after_guess:
            return self._step_at(self._first_cell, is_sure=True)
        return Step(*self._first, self._first_cell, SEARCHING * self._first_cell, bends=False)

    def after(self, step: Step, outcome: Outcome) -> Step:
        """An easy fit skips every other level."""
        # On the coarsest level a surface's normals agree wherever it has slid to.
        is_sure = outcome.is_sure and not (self._centres.is_surface and step.cell == COARSEST_CELL)
        levels = 2 if is_sure and outcome.was_quick else int(step.bends)
        return self._step_at(step.cell * CELL_RATIO**levels, is_sure)

    def independence(self, step: Step) -> float:
        """What a point counts for. If close ones counted in full, the field would bend to their shared errors."""
        return min(1.0, step.cell / self._alike_within)

    def share_after(self, step: Step) -> float:
        """Roughly how much of the work is done by then."""
        return 1.0 if step.is_last else self._last_cell / step.cell * (1 if step.bends else CELL_RATIO)

    def _step_at(self, cell: float, is_sure: bool) -> Step:
        cell = cell if cell > 1.25 * self._last_cell else self._last_cell
        clouds = self._first if cell == self._first_cell else (pool(self._centres, cell), pool(self._data, cell))
        count = max(map(len, clouds))
        if cell == self._last_cell or count >= ENOUGH_POINTS:
            sigmas = (LAST_SURE if is_sure else LAST_SEARCHING) * cell + max(NOISE * self._spacing, 1e-4)
            return Step(*clouds, cell, sigmas, learns_kernel=True, is_last=True)
        is_near_end = cell < LEARNS_BELOW * self._last_cell or count > ENOUGH_POINTS / 3
        sigmas = (SURE[self._centres.is_surface] if is_sure else SEARCHING) * cell
        return Step(*clouds, cell, sigmas, learns_kernel=is_near_end and cell < COARSEST_CELL)
