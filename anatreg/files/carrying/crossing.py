"""A transform, taken in one direction."""

from dataclasses import dataclass

import numpy as np

from anatreg.transform.warp import Warp


@dataclass(frozen=True)
class Crossing:
    """Points are (N, 3), LPS."""

    warp: Warp
    destination: str  # "fixed" or "moving"

    def forth(self, points: np.ndarray) -> np.ndarray:
        return self.warp.to_fixed(points) if self.destination == "fixed" else self.warp.to_moving(points)

    def back(self, points: np.ndarray) -> np.ndarray:
        return self.warp.to_moving(points) if self.destination == "fixed" else self.warp.to_fixed(points)

    def turn_normals(self, normals: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Normals turn with the inverse transpose of the Jacobian. `ends` is where `forth` takes `starts`."""
        if self.destination == "fixed":
            inverses = self.warp.jacobians(ends)
        else:
            inverses = np.linalg.inv(self.warp.jacobians(starts))
        turned = np.einsum("nij,ni->nj", inverses, normals)
        return turned / np.linalg.norm(turned, axis=1, keepdims=True).clip(np.finfo(float).tiny)
