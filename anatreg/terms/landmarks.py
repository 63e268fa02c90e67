"""Pairs of points that are known, or guessed, to correspond. Lengths are in radii of the anatomy."""

from collections.abc import Callable

import torch
from torch import Tensor

from anatreg.clouds.cloud import dots
from anatreg.terms.springs import Springs

ACCURACY = 0.01  # about as well as one can click
FASTEST_TIGHTENING, TIGHTEST = 3.0, 3000.0  # factors on a spring's stiffness: in one iteration, and in all


class Guess:
    """sum_k |u(x_k) - shift_k|^2 / (2 sigma^2)."""

    def __init__(self, positions: Tensor, shifts: Tensor, sigma: float) -> None:
        self.positions, self._springs = positions, Springs.tying(shifts, sigma**-2)

    def springs(self, displacements: Tensor, jacobians: Callable[[], Tensor], iteration: int) -> Springs:
        return self._springs


class Landmarks:
    """The constraint |u(x_k) - shift_k| <= ACCURACY, as springs that tighten until it holds.

    A fixed spring would not do: thousands of matches, each of which mostly holds still, outweigh any one click.
    """

    def __init__(self, positions: Tensor, shifts: Tensor) -> None:
        self.positions, self._shifts, self._tightness = positions, shifts, torch.ones_like(shifts[0])

    def springs(self, displacements: Tensor, jacobians: Callable[[], Tensor], iteration: int) -> Springs:
        misses = self._shifts - displacements
        excess = (dots(misses, misses) / (0.7 * ACCURACY) ** 2).clamp_(1, FASTEST_TIGHTENING)
        self._tightness = (self._tightness * excess).clamp_max_(TIGHTEST)
        stiffness = self._tightness / ACCURACY**2
        return Springs(self._shifts, torch.zeros_like(self._shifts), stiffness, stiffness)
