"""The error to expect at any point.

Two things add up. The noise that the nearest matched anatomy leaves in the fit. And what the anatomy cannot see: the
deformation between it and the point, of which the fitted field's own bending over such a distance is the measure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from anatreg.clouds.frame import Spread
from anatreg.geometry.arrays import sums_of_each
from anatreg.points import Orientation, OrientedPoints
from anatreg.quality.sampling import patches_of
from anatreg.transform.warp import Warp

BOUND_90 = 2.1  # the 90th percentile of true over expected error
PATCH = 0.08  # in radii
LAGS = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8])  # in radii
UNSEEN_STRAIN = 0.07  # assumed beyond the anatomy, even where the fit found none
NOISE_SHARE = 0.8  # of the remaining distance
LEAST_LAG = 0.05, 0.3  # for vessels, and for shapes, whose sliding no distance reveals


class ErrorModel:
    def __init__(self, fixed: OrientedPoints, distances: np.ndarray, matched: np.ndarray, warp: Warp) -> None:
        """`distances` and `matched` are those of the fixed points after registration."""
        self._radius, self._is_shape = Spread.of(fixed).radius, fixed.orientation is not Orientation.TANGENT
        matched = matched if matched.any() else ~matched
        support = fixed.only(matched)
        patches = patches_of(support, PATCH * self._radius)
        sums = sums_of_each(patches, support.positions * support.weights[:, None])
        self._patches = cKDTree(sums / np.bincount(patches, support.weights)[:, None])
        self._noise = np.bincount(patches, distances[matched]) / np.bincount(patches)
        bending = _bending(warp, support.positions, LAGS * self._radius)
        # A smooth bend of a surface is pinned by its features; under a rough one it slides far more.
        roughness = np.interp(LEAST_LAG[1], LAGS, bending) / self._radius
        self._bending = bending * (0.3 + min(roughness / 0.015, 3) if self._is_shape else 2)

    def expected(self, points: np.ndarray) -> np.ndarray:
        """(N,) for (N, 3) points in fixed space."""
        gaps, nearest = self._patches.query(points, range(1, min(4, self._patches.n) + 1), workers=-1)
        gap = gaps.mean(axis=1) / self._radius
        lag = np.hypot(gap, LEAST_LAG[self._is_shape])
        unseen = np.interp(lag, LAGS, self._bending) + UNSEEN_STRAIN * self._radius * gap**2 / (1 + gap)
        return np.hypot(NOISE_SHARE * self._noise[nearest].mean(axis=1), unseen)


@dataclass(frozen=True)
class LeastError:
    """Of the organs' model and the vessels'. Each grows away from its own anatomy, so the nearer anatomy decides."""

    models: Sequence[ErrorModel]

    def expected(self, points: np.ndarray) -> np.ndarray:
        return np.min([model.expected(points) for model in self.models], axis=0)


def _bending(warp: Warp, positions: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """For each lag, how far a point's image typically lies from the middle of its two neighbours' images."""
    rng = np.random.default_rng(0)
    middles, steps = rng.choice(positions, 500), rng.normal(size=(500, 3))
    steps = lags[:, None, None] * steps / np.linalg.norm(steps, axis=1, keepdims=True)
    ahead, behind = (warp.to_moving((middles + sign * steps).reshape(-1, 3)).reshape(steps.shape) for sign in (1, -1))
    return np.linalg.norm((ahead + behind) / 2 - warp.to_moving(middles), axis=-1).mean(axis=1)
