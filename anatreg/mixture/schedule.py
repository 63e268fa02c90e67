"""The coarse-to-fine plan. Lengths are in radii of the anatomy."""

from dataclasses import dataclass

import numpy as np

from anatreg.mixture.pooling import pool, spacing_of
from anatreg.points import Orientation, OrientedPoints

COARSEST_CELL, FINEST_CELL = 0.2, 0.008
CELL_RATIO = 0.65
ENOUGH_POINTS = {Orientation.TANGENT: 40_000, Orientation.NORMAL: 3_000, Orientation.UNSIGNED_NORMAL: 3_000}
SHORTEST_WAVE, CELLS_PER_WAVE = 0.2, 4.5
LEVELS_THAT_LEARN = 3
ITERATIONS, LAST_ITERATIONS = 6, 12
MOST_ITERATIONS = 30
WORK = 200_000  # centres times iterations, past which a level stops waiting to settle
NOISE = 0.15  # in point spacings


@dataclass(frozen=True)
class Step:
    """One level: its clouds, its shortest wave, and the least sigma of each of its iterations."""

    centres: OrientedPoints
    data: OrientedPoints
    cell: float
    sigmas: np.ndarray
    bends: bool = True
    learns_kernel: bool = False

    @property
    def wavelength(self) -> float:
        return max(CELLS_PER_WAVE * self.cell, SHORTEST_WAVE)

    @property
    def sliding_sigma(self) -> float:
        return 0.8 * self.cell

    @property
    def most_iterations(self) -> int:
        """Large levels get fewer."""
        return max(len(self.sigmas), min(MOST_ITERATIONS, WORK // len(self.centres) // 3 * 3))

    @property
    def cost(self) -> int:
        return len(self.sigmas) * (len(self.centres) + 2000)


def plan(centres: OrientedPoints, data: OrientedPoints) -> list[Step]:
    """An affine level, then levels down to the inputs' own resolution."""
    spacing = max(spacing_of(centres), spacing_of(data))
    if centres.orientation is not Orientation.TANGENT:
        finest = spacing
    else:
        # Keypoints are placed more exactly than they are spaced; samples of a centerline are not.
        finest = (0.45 if centres.edges is None and data.edges is None else 1.5) * spacing
    levels: list[tuple[OrientedPoints, OrientedPoints, float]] = []
    cell = COARSEST_CELL
    while not levels or (
        cell >= max(finest, FINEST_CELL) and max(map(len, levels[-1][:2])) < ENOUGH_POINTS[centres.orientation]
    ):
        levels.append((pool(centres, cell), pool(data, cell), cell))
        cell *= CELL_RATIO
    searching = np.geomspace(0.6, 0.4, ITERATIONS)
    settling = 0.6 * np.linspace(1, -1, LAST_ITERATIONS).clip(0) ** 2
    steps = [Step(*levels[0], searching * COARSEST_CELL, bends=False)]
    for index, level in enumerate(levels):
        left = len(levels) - 1 - index
        # Errors of neighbouring samples are alike, so a fit can get closer to them than they are to the truth.
        sigmas = searching * level[2] if left else settling * level[2] + max(NOISE * spacing, 1e-4)
        steps.append(Step(*level, sigmas, learns_kernel=left < LEVELS_THAT_LEARN and (index > 0 or not left)))
    return steps
