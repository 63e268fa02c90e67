"""How each architecture is trained, and the stream of pairs that it is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anatreg.network.clouds import UnitFrame
from anatreg.network.pairs import PairMaker, Pairs, realistic_pairs, spline_pairs
from anatreg.network.shapes import generated_shape
from anatreg.points import OrientedPoints

PAIRS_PER_GENERATED_SHAPE = 2


@dataclass(frozen=True)
class Recipe:
    make_pairs: PairMaker
    steps: int
    batch: int
    learning_rate: float
    levels: tuple[float, ...]
    points: tuple[int, int]  # a side, at the start and at the end

    def points_at(self, done: float) -> int:
        """Few points make quick steps, so their number grows only late in the run."""
        first, last = self.points
        return 16 * round((first + (last - first) * done**4) / 16)


RECIPES = {
    "paper": Recipe(spline_pairs, 6000, 10, 1e-3, (0.1, 0.4, 0.8, 1.2), (128, 1024)),
    "matching": Recipe(realistic_pairs, 5000, 6, 3e-3, (0.1, 0.2, 0.3, 0.4, 0.4, 0.6, 0.8, 1.2), (128, 384)),
}


@dataclass(frozen=True)
class PairStream:
    """Pairs from the given shapes and from generated ones. A batch depends on its seed alone."""

    make_pairs: PairMaker
    shapes: Sequence[OrientedPoints]  # in the unit sphere
    generated_share: float
    levels: Sequence[float]

    def batch(self, size: int, points: int, seed: Sequence[int]) -> Pairs:
        rng = np.random.default_rng(seed)
        generated = int(rng.binomial(size, self.generated_share))
        new = [in_unit_sphere(generated_shape(rng)) for _ in range(0, generated, PAIRS_PER_GENERATED_SHAPE)]
        given = [self.shapes[int(rng.integers(len(self.shapes)))] for _ in range(size - generated)]
        shapes = (new * PAIRS_PER_GENERATED_SHAPE)[:generated] + given
        return self.make_pairs(shapes, rng.choice(self.levels, size), points, rng)


def in_unit_sphere(shape: OrientedPoints) -> OrientedPoints:
    return UnitFrame.of(shape).enter(shape)
