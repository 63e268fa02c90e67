"""Places where both sides have anatomy and yet do not meet, as where the fit missed a local push."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from anatreg.geometry.clouds import quick_tree
from anatreg.quality.matching import Matching

MOST_PLACES = 100
REACH = 0.15  # in radii: of a gap, and of its effect around it


@dataclass(frozen=True)
class LostPlaces:
    positions: np.ndarray  # (L, 3), on the fixed side
    gaps: np.ndarray  # (L,)
    radius: float

    @classmethod
    def of(cls, matchings: Sequence[Matching], radius: float) -> "LostPlaces":
        """A branch that only one side has is not lost: the nearest anatomy of the other side has a partner."""
        rows = [np.empty((0, 4))]
        for matching in matchings:
            moving, fixed = matching.residuals
            apart = np.flatnonzero(~fixed.matched & (fixed.after < REACH * radius))
            apart = apart[:: 1 + len(apart) // (20 * MOST_PLACES)]
            nearest = quick_tree(moving.carried).query(fixed.positions[apart])[1]
            gaps = np.minimum(fixed.after[apart], moving.after[nearest])
            rows.append(np.c_[fixed.positions[apart], gaps][~moving.matched[nearest]])
        places = np.vstack(rows)
        places = places[:: 1 + len(places) // MOST_PLACES]
        return cls(places[:, :3], places[:, 3], radius)

    def gaps_at(self, points: np.ndarray) -> np.ndarray:
        squares = cdist(points, self.positions, "sqeuclidean") / (REACH * self.radius) ** 2
        return (self.gaps * np.exp(-squares.clip(max=50) / 2)).max(axis=1, initial=0)
