"""Both sides of one structure, or of all those of one kind, each compared with the other."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from anatreg.points import OrientedPoints, parts_of
from anatreg.quality.comparison import Comparison
from anatreg.quality.distances import Nearest
from anatreg.quality.evidence import match_tolerance
from anatreg.transform.warp import Warp


@dataclass(frozen=True)
class Residuals:
    """One side's samples, and how far each lies from the other side."""

    positions: np.ndarray  # (N, 3), LPS, where that side was given
    carried: np.ndarray  # (N, 3), LPS, where the transform takes them
    before: np.ndarray
    after: np.ndarray
    matched: np.ndarray  # false where the sample has no counterpart: resected, out of view, or missed
    parts: np.ndarray  # the place of each sample's structure among the anatomy's members

    @classmethod
    def joined(cls, several: Sequence["Residuals"]) -> "Residuals":
        return cls(*(np.concatenate([getattr(one, field.name) for one in several]) for field in fields(cls)))


class Matching:
    """Pairs hold the moving side first. A `stage` is 0 for before the registration, and 1 for after it."""

    def __init__(self, moving: OrientedPoints, fixed: OrientedPoints, warp: Warp, least_tolerance: float = 0) -> None:
        self.sides = Comparison(moving, fixed, warp.to_fixed), Comparison(fixed, moving, warp.to_moving)
        self.tolerance = max(match_tolerance(moving, fixed), least_tolerance)
        self.residuals = [self._residuals(side) for side in self.sides]
        self.matched = self._means([one.matched for one in self.residuals])

    def nearest(self, stage: int) -> list[Nearest]:
        return [side.after if stage else side.before for side in self.sides]

    def mean_distances(self, stage: int) -> list[float]:
        return self._means([one.to_anatomy for one in self.nearest(stage)])

    def distances(self, stage: int) -> np.ndarray:
        """Of both directions together."""
        return np.concatenate([one.to_anatomy for one in self.nearest(stage)])

    def _means(self, values: list[np.ndarray]) -> list[float]:
        return [
            float(np.average(own, weights=side.samples.weights)) for own, side in zip(values, self.sides, strict=True)
        ]

    def _residuals(self, side: Comparison) -> Residuals:
        samples, after = side.samples, side.after.to_anatomy
        # A wide vessel has its counterpart anywhere inside it.
        reach = self.tolerance if samples.radii is None else np.maximum(samples.radii, self.tolerance)
        return Residuals(
            samples.positions, side.carried, side.before.to_anatomy, after, after < reach, parts_of(samples)
        )
