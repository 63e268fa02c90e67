"""The transform that users get: an affine map after a cubic B-spline.

ITK and Slicer both evaluate this form exactly, so the saved file is the fit and not a resampling of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import CPU
from anatreg.threads import one_thread
from anatreg.transform.lattice import SplineSampler

POINTS_AT_ONCE = 20_000
LAST_STEP = 1e-4
MOST_INVERSE_STEPS = 200
STUCK = 5  # a residual of this many last steps
NUDGE = 0.01  # in node spacings, for finite differences


@dataclass(frozen=True)
class Spline:
    """x -> x + s(x). The outer three layers of coefficients are zero, so s fades smoothly to nothing."""

    coefficients: np.ndarray  # (A, B, C, 3), displacements along the lattice's axes, in node spacings
    origin: np.ndarray  # (3,), the first node
    spacing: np.ndarray  # (3,)
    direction: np.ndarray  # (3, 3), a rotation whose columns are the lattice's axes

    @property
    def displacements(self) -> np.ndarray:
        """The coefficients as LPS vectors."""
        return self.coefficients @ self._steps.T

    @one_thread()
    def forward(self, points: np.ndarray) -> np.ndarray:
        shifts = [self._sample(self._values, block) for block in self._in_nodes(points)]
        return points + torch.cat(shifts).numpy() @ self._steps.T

    @one_thread()
    def inverse(
        self, points: np.ndarray, last_step: float = LAST_STEP, guesses: np.ndarray | None = None
    ) -> np.ndarray:
        """Newton's method ends with a step shorter than `last_step`, in node spacings, and a far smaller error."""
        goals = self._in_nodes(points)
        starts = goals if guesses is None else self._in_nodes(guesses)
        shifts = [self._solve(goal, start - goal, last_step) for goal, start in zip(goals, starts, strict=True)]
        return points + torch.cat(shifts).numpy() @ self._steps.T

    def jacobians(self, points: np.ndarray) -> np.ndarray:
        """(N, 3, 3), by central differences over half a node."""
        columns = [self.forward(points + step / 4) - self.forward(points - step / 4) for step in self._steps.T]
        return 2 * np.stack(columns, axis=-1) @ np.linalg.inv(self._steps)

    def _solve(self, goals: Tensor, shifts: Tensor, last_step: float) -> Tensor:
        """The shifts d with d + s(goal + d) = 0. Smoothed slopes are cheap, but mislead in a layer of strong shear."""
        shifts, errors = self._newton(partial(self._sample, self._values_and_slopes), goals, shifts, last_step)
        if (is_stuck := errors > STUCK * last_step).any():
            shifts[is_stuck] = self._newton(self._sample_with_slopes, goals[is_stuck], shifts[is_stuck], last_step)[0]
        return shifts

    @staticmethod
    def _newton(
        sample: Callable[[Tensor], Tensor], goals: Tensor, shifts: Tensor, last_step: float
    ) -> tuple[Tensor, Tensor]:
        """Newton's method, shortening any step that does not help. Returns the shifts and their last residuals."""
        steps, errors = torch.zeros_like(goals), torch.full_like(goals[:, 0], torch.inf)
        active = torch.arange(len(goals), device=CPU)
        for _ in range(MOST_INVERSE_STEPS):
            trial = shifts[active] - steps[active]
            sampled = sample(goals[active] + trial)
            residual = trial + sampled[:, :3]
            error = residual.norm(dim=1)
            better = error < errors[active]
            newton = _solve_3x3(sampled[:, 3:].view(-1, 3, 3) + torch.eye(3, device=CPU), residual)
            shifts[active] = torch.where(better[:, None], trial, shifts[active])
            steps[active] = torch.where(better[:, None], newton, steps[active] / 2)
            errors[active] = torch.minimum(error, errors[active])
            active = active[steps[active].norm(dim=1) > last_step]
            if not len(active):
                break
        return shifts - steps * (steps.norm(dim=1, keepdim=True) <= last_step), errors

    def _sample_with_slopes(self, coordinates: Tensor) -> Tensor:
        """As from `_values_and_slopes`, but with the spline's own slopes."""
        nudged = coordinates + NUDGE * torch.eye(4, 3, device=CPU)[:, None]
        *ahead, here = self._sample(self._values, nudged.flatten(0, 1)).view(4, -1, 3)
        return torch.cat([here, ((torch.stack(ahead, dim=-1) - here[..., None]) / NUDGE).flatten(1)], dim=1)

    def _in_nodes(self, points: np.ndarray) -> tuple[Tensor, ...]:
        coordinates = (points - self.origin) @ self.direction / self.spacing
        return torch.as_tensor(coordinates, dtype=torch.float32, device=CPU).split(POINTS_AT_ONCE)

    @staticmethod
    def _sample(table: Tensor, coordinates: Tensor) -> Tensor:
        last = table.new_tensor(table.shape[:3]) - 2.001
        return SplineSampler(torch.minimum(coordinates.nan_to_num().clamp_min(1), last), table.shape[:3]).sample(table)

    @property
    def _steps(self) -> np.ndarray:
        return self.direction * self.spacing

    @cached_property
    def _values(self) -> Tensor:
        return torch.as_tensor(self.coefficients, dtype=torch.float32, device=CPU).contiguous()

    @cached_property
    def _values_and_slopes(self) -> Tensor:
        slopes = torch.stack(torch.gradient(self._values, dim=(0, 1, 2)), dim=-1)
        return torch.cat([self._values, slopes.flatten(3)], dim=-1)


def _solve_3x3(matrices: Tensor, right: Tensor) -> Tensor:
    """Cramer's rule, many times quicker than a batch of LAPACK calls."""
    a, b, c = matrices.unbind(2)
    adjugate = torch.stack([b.cross(c, dim=1), c.cross(a, dim=1), a.cross(b, dim=1)], dim=1)
    return (adjugate * right[:, None]).sum(2) / (adjugate[:, 0] * a).sum(1, keepdim=True).clamp_min(0.01)


@dataclass(frozen=True)
class Warp:
    """From fixed to moving space, as ITK's convention has it: x -> affine(spline(x)). Points are (N, 3), LPS."""

    affine: np.ndarray  # (4, 4)
    spline: Spline | None = None  # None for a rigid or affine result

    def to_moving(self, points: np.ndarray) -> np.ndarray:
        return apply_affine(self.affine, self.spline.forward(points) if self.spline else points)

    def to_fixed(
        self, points: np.ndarray, last_step: float = LAST_STEP, guesses: np.ndarray | None = None
    ) -> np.ndarray:
        points = apply_affine(np.linalg.inv(self.affine), points)
        return self.spline.inverse(points, last_step, guesses) if self.spline else points

    def jacobians(self, fixed_points: np.ndarray) -> np.ndarray:
        """(N, 3, 3): the derivative of `to_moving`."""
        bend = self.spline.jacobians(fixed_points) if self.spline else np.tile(np.eye(3), (len(fixed_points), 1, 1))
        return self.affine[:3, :3] @ bend


def apply_affine(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def affine_from(linear: np.ndarray, offset: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, offset
    return matrix
