"""The value of each map at any point."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from anatreg.files.error_grid import ExpectedError
from anatreg.maps.names import DISPLACEMENT, EXPECTED_ERROR, JACOBIAN, STRAINS
from anatreg.transform.warp import Warp, apply_affine


@dataclass(frozen=True)
class Deformation:
    """The map T from `side` to the other side, in LPS. With F its derivative:

    displacement = T(x) - x,   jacobian = |det F|,   principal strains = sqrt(eigenvalues of F^T F) - 1.
    """

    warp: Warp
    side: str
    expected_error: ExpectedError | None

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.warp.affine) < 0)

    def moved(self, points: np.ndarray) -> np.ndarray:
        return self.warp.to_moving(points) if self.side == "fixed" else self.warp.to_fixed(points)

    def gradients(self, points: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """F (N, 3, 3), at `points` that go to `ends`."""
        return self.warp.jacobians(points) if self.side == "fixed" else np.linalg.inv(self.warp.jacobians(ends))

    def values(self, points: np.ndarray, names: Collection[str]) -> dict[str, np.ndarray]:
        """(N, 3) for the displacement, and (N,) for the others."""
        # Most of a scan can lie beyond the spline, where the transform is affine and F is the same everywhere.
        affine, is_bent = replace(self, warp=Warp(self.warp.affine)), self._within_the_spline(points)
        ends = affine.moved(points)
        ends[is_bent] = self.moved(points[is_bent])
        found = {DISPLACEMENT: ends - points}
        if {JACOBIAN, *STRAINS} & set(names):
            gradients = [affine.gradients(points[:1], ends[:1]), self.gradients(points[is_bent], ends[is_bent])]
            stretches = _principal_stretches(np.concatenate(gradients))[np.cumsum(is_bent) * is_bent]
            found |= {JACOBIAN: stretches.prod(axis=1), **dict(zip(STRAINS, stretches.T - 1, strict=True))}
        if EXPECTED_ERROR in names and self.expected_error:
            found[EXPECTED_ERROR] = self.expected_error(points if self.side == "fixed" else ends)
        return {name: found[name] for name in names}

    def _within_the_spline(self, points: np.ndarray) -> np.ndarray:
        if (spline := self.warp.spline) is None:
            return np.zeros(len(points), bool)
        points = points if self.side == "fixed" else apply_affine(np.linalg.inv(self.warp.affine), points)
        nodes = (points - spline.origin) @ spline.direction / spline.spacing
        return ((nodes > 1) & (nodes < np.array(spline.coefficients.shape[:3]) - 2)).all(axis=1)


def _principal_stretches(gradients: np.ndarray) -> np.ndarray:
    """(N, 3), smallest first."""
    return np.sqrt(np.linalg.eigvalsh(gradients.transpose(0, 2, 1) @ gradients))
