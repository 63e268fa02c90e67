"""A deformable transform from another program, with the methods of a `Warp`. ITK evaluates it."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

STEP = 1e-3  # mm, of finite differences, and how exact the inverse is
MOST_STEPS = 30


@dataclass(frozen=True)
class ItkWarp:
    transform: sitk.Transform

    def to_moving(self, points: np.ndarray) -> np.ndarray:
        return np.reshape(list(map(self.transform.TransformPoint, points.tolist())), (-1, 3))

    def to_fixed(self, points: np.ndarray) -> np.ndarray:
        """By Newton's method, halving a step that does not help. NaN where it finds no inverse."""
        found, steps = points.copy(), np.zeros_like(points)
        errors, active = np.full(len(points), np.inf), np.arange(len(points))
        for _ in range(MOST_STEPS):
            trials = found[active] - steps[active]
            misses = self.to_moving(trials) - points[active]
            error = np.linalg.norm(misses, axis=1)
            better = error < errors[active]
            found[active[better]], errors[active[better]] = trials[better], error[better]
            steps[active] /= 2
            going = better & (error > STEP)
            steps[active[going]] = np.einsum("nij,nj->ni", np.linalg.pinv(self.jacobians(trials[going])), misses[going])
            active = active[errors[active] > STEP]
        found[active] = np.nan
        return found

    def jacobians(self, fixed_points: np.ndarray) -> np.ndarray:
        here = self.to_moving(fixed_points)
        return np.stack([self.to_moving(fixed_points + step) - here for step in STEP * np.eye(3)], axis=-1) / STEP
