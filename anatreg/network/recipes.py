"""How each architecture is trained, and the stream of pairs that it is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anatreg.network.clouds import UnitFrame
from anatreg.network.pairs import PairMaker, TrainingPairs, realistic_pairs, spline_pairs
from anatreg.network.shapes import generated_shape
from anatreg.points import OrientedPoints

PAIRS_PER_GENERATED_SHAPE = 2


@dataclass(frozen=True, kw_only=True)
class Recipe:
    make_pairs: PairMaker
    steps: int
    learning_rate: float
    levels: tuple[float, ...]
    points: tuple[int, int]  # a side, at the start and at the end
    batch: tuple[int, int]  # pairs, at the start and at the least
    lateness: int  # the points grow with this power of the share done
    settled: float = 1.0  # from this share of the run on, the sizes and the batch-norm statistics stay fixed

    def sizes_at(self, done: float) -> tuple[int, int]:
        """The pairs in a batch and the points a side. Many sparse pairs teach more per second than a few dense ones."""
        first, last = self.points
        points = 16 * round((first + (last - first) * min(done / self.settled, 1) ** self.lateness) / 16)
        return max(self.batch[0] * first // points, self.batch[1]), points


RECIPES = {
    "paper": Recipe(
        make_pairs=spline_pairs,
        steps=6000,
        learning_rate=1e-3,
        levels=(0.1, 0.4, 0.8, 1.2),
        points=(64, 1024),
        batch=(32, 10),
        lateness=6,
        settled=0.85,
    ),
    "matching": Recipe(
        make_pairs=realistic_pairs,
        steps=5000,
        learning_rate=3e-3,
        levels=(0.1, 0.2, 0.3, 0.4, 0.4, 0.6, 0.8, 1.2),
        points=(160, 384),
        batch=(6, 6),
        lateness=4,
    ),
}


@dataclass(frozen=True)
class PairStream:
    """Pairs from the given shapes and from generated ones. A batch depends on its seed alone."""

    make_pairs: PairMaker
    shapes: Sequence[OrientedPoints]  # in the unit sphere
    generated_share: float
    levels: Sequence[float]

    def batch(self, size: int, points: int, seed: Sequence[int]) -> TrainingPairs:
        rng = np.random.default_rng(seed)
        generated = int(rng.binomial(size, self.generated_share))
        new = [in_unit_sphere(generated_shape(rng)) for _ in range(0, generated, PAIRS_PER_GENERATED_SHAPE)]
        given = [self.shapes[int(rng.integers(len(self.shapes)))] for _ in range(size - generated)]
        shapes = (new * PAIRS_PER_GENERATED_SHAPE)[:generated] + given
        return self.make_pairs(shapes, rng.choice(self.levels, size), points, rng)


def in_unit_sphere(shape: OrientedPoints) -> OrientedPoints:
    return UnitFrame.of(shape).enter(shape)
