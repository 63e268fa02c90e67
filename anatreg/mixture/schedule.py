"""The coarse-to-fine plan. Lengths are in radii of the anatomy."""

from dataclasses import dataclass

import numpy as np

from anatreg.mixture.cloud import Cloud
from anatreg.mixture.neighbours import spacing_of
from anatreg.mixture.pooling import pool
from anatreg.points import Orientation

COARSEST_CELL, FINEST_CELL = 0.2, 0.008
CELL_RATIO = 0.65
ENOUGH_POINTS = 40_000
SURFACE_POINTS = 6600
SHORTEST_WAVE = 0.3
CELLS_PER_WAVE, CELLS_PER_LAST_WAVE = 9, 6
ITERATIONS, LAST_ITERATIONS = 3, 6
MOST_ITERATIONS = 30
WORK = 200_000  # centres times iterations, past which a level stops waiting to settle
NOISE = 0.15  # in point spacings
LEARN = 4.5
LEAP = 2
AFTER_AFFINE = True
SLIDE = 0.8
START = 0.6, 0.25
SIG = (0.6, 0.4), (0.3, 0.15)
CURVE, BARE = 2.1, 0.5


@dataclass(frozen=True)
class Step:
    """One level: its clouds, its shortest wave, and the least sigma of each of its iterations."""

    centres: Cloud
    data: Cloud
    cell: float
    sigmas: np.ndarray
    bends: bool = True
    learns_kernel: bool = False
    is_last: bool = False

    @property
    def wavelength(self) -> float:
        return max((CELLS_PER_LAST_WAVE if self.is_last else CELLS_PER_WAVE) * self.cell, SHORTEST_WAVE)

    @property
    def sliding_sigma(self) -> float:
        return SLIDE * self.cell

    @property
    def most_iterations(self) -> int:
        """Large levels get fewer."""
        return max(len(self.sigmas), 6, min(MOST_ITERATIONS, WORK // len(self.centres) // 3 * 3))


class Schedule:
    """An affine level, then levels down to the inputs' own resolution. Each is pooled only when it is reached."""

    def __init__(self, centres: Cloud, data: Cloud, are_curves: bool, first_cell: float) -> None:
        """`are_curves` tells samples of centerlines from bare points."""
        self._centres, self._data = centres, data
        self._first_cell, self._first = first_cell, (pool(centres, first_cell), pool(data, first_cell))
        self._spacing = max(spacing_of(centres.positions), spacing_of(data.positions))
        if centres.orientation is Orientation.TANGENT:
            # Keypoints are placed more exactly than they are spaced; samples of a centerline are not.
            finest = (CURVE if are_curves else BARE) * self._spacing
        else:
            finest = max(self._spacing, first_cell * (max(map(len, self._first)) / SURFACE_POINTS) ** 0.5)
        self.finest = min(max(finest, FINEST_CELL), COARSEST_CELL)

    def affine_step(self) -> Step:
        return Step(*self._first, self._first_cell, _searching(self._first_cell, False), bends=False)

    def step_at(self, cell: float, is_sure: bool) -> Step:
        cell = cell if cell > 1.25 * self.finest else self.finest
        clouds = self._first if cell == self._first_cell else (pool(self._centres, cell), pool(self._data, cell))
        count = max(map(len, clouds))
        if cell > self.finest and count < ENOUGH_POINTS:
            is_near_end = cell < LEARN * self.finest or count > ENOUGH_POINTS / 3
            return Step(*clouds, cell, _searching(cell, is_sure), learns_kernel=is_near_end and cell < COARSEST_CELL)
        # Errors of neighbouring samples are alike, so a fit can get closer to them than they are to the truth.
        sigmas = START[is_sure] * cell * np.linspace(1, -1, LAST_ITERATIONS).clip(0) ** 2 + max(NOISE * self._spacing, 1e-4)
        return Step(*clouds, cell, sigmas, learns_kernel=True, is_last=True)

    def step_after(self, step: Step, was_easy: bool, is_sure: bool) -> Step:
        if not step.bends:
            return self.step_at(step.cell, is_sure and AFTER_AFFINE)
        cell = step.cell * CELL_RATIO ** (LEAP if was_easy else 1)
        return self.step_at(cell, is_sure)

    def shares(self, step: Step) -> tuple[float, float]:
        """Roughly how much of the work is done before a step, and after it."""
        before, after = (CELL_RATIO * self.finest / step.cell, self.finest / step.cell)
        return (before, after) if step.bends else (0.0, before)


def _searching(cell: float, is_sure: bool) -> np.ndarray:
    return np.linspace(*SIG[is_sure], ITERATIONS) * cell
