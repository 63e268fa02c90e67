"""The error to expect at any point of the fixed side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from anatreg.geometry.arrays import lengths_of
from anatreg.quality.body_error import BodyError
from anatreg.transform.warp import Warp

BOUND_90 = 1.8  # the 90th percentile of true over expected error
IN_LINE = 0.4  # the share of a bound that lies along any one direction


@dataclass(frozen=True)
class Errors:
    """Points are (N, 3), LPS. Each takes the error of the body that is nearest to it."""

    bodies: Sequence[BodyError]
    stopped: Warp | None = None  # a rigid or affine result; the bodies then belong to a deformable fit
    least: float = 0.0  # where the landmarks or the verdict show that the whole result is off

    def covariances(self, points: np.ndarray) -> np.ndarray:
        """(N, 3, 3), whose trace is the square of the expected error."""
        shifts = self._shifts(points)
        return self._of_the_fit(points + shifts) + shifts[:, :, None] * shifts[:, None]

    def expected(self, points: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("nii->n", self.covariances(points)))

    def bound(self, points: np.ndarray) -> np.ndarray:
        """What an early stop leaves out is known rather than estimated, so it needs no factor."""
        shifts = self._shifts(points)
        known, unknown = lengths_of(shifts), BOUND_90 * np.sqrt(np.einsum("nii->n", self._of_the_fit(points + shifts)))
        return np.sqrt(known**2 + 2 * IN_LINE * known * unknown + unknown**2)

    @cached_property
    def outline(self) -> np.ndarray:
        """(N, 3) points on the surfaces and vessels of both sides."""
        return np.vstack([body.outline for body in self.bodies])

    def owners(self, points: np.ndarray) -> np.ndarray:
        """The number of each point's body."""
        if len(self.bodies) == 1:
            return np.zeros(len(points), int)
        tree, numbers = self._search
        return numbers[tree.query(points, eps=0.2)[1]]

    def _shifts(self, points: np.ndarray) -> np.ndarray:
        """To where the deformable fit puts the same tissue."""
        if self.stopped is None:
            return np.zeros_like(points)
        return self.bodies[0].warp.to_fixed(self.stopped.to_moving(points)) - points

    def _of_the_fit(self, points: np.ndarray) -> np.ndarray:
        covariances, owners = np.empty((len(points), 3, 3)), self.owners(points)
        for owner in np.unique(owners):
            own = np.flatnonzero(owners == owner)
            covariances[own] = self.bodies[owner].covariances(points[own])
        return covariances + self.least**2 / 3 * np.eye(3)

    @cached_property
    def _search(self) -> tuple[cKDTree, np.ndarray]:
        return cKDTree(self.outline), np.repeat(np.arange(len(self.bodies)), [len(one.outline) for one in self.bodies])
