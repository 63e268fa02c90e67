"""The mixture's densities, and the M-step of their parameters.

Special functions are tabulated once and looked up on the device, which has neither Kummer's function nor a root finder.
"""

from functools import cache

import numpy as np
import torch
from scipy import special
from torch import Tensor

from anatreg.devices import on_device

FEWEST_DEGREES, MOST_DEGREES = 2.0, 8.0  # a few neighbours never show the tails, so the estimate drifts high
HIGHEST_CONCENTRATION = 30.0
TABLE_SIZE = 1024


class Table:
    """A function of one variable, linear between increasing samples and constant beyond them."""

    def __init__(self, arguments: np.ndarray, values: np.ndarray, device: torch.device) -> None:
        self._first, self._per_unit = float(arguments[0]), (TABLE_SIZE - 1) / float(np.ptp(arguments))
        # Resampled at even steps, so that a look-up needs no search.
        evenly = np.interp(self._first + np.arange(TABLE_SIZE + 1) / self._per_unit, arguments, values)
        self._values, self._rises = on_device(np.stack([evenly[:-1], np.diff(evenly)]), device)

    def __call__(self, argument: Tensor) -> Tensor:
        place = (argument.flatten() - self._first).mul_(self._per_unit).nan_to_num_().clamp_(0, TABLE_SIZE - 1)
        index = place.int()
        below, rise = self._values.index_select(0, index), self._rises.index_select(0, index)
        return below.addcmul_(rise, place.frac_()).view_as(argument)


class StudentT:
    """S(q | nu) = c(nu) (1 + q / nu)^(-(nu + 3) / 2) / sqrt(det Sigma), q being the squared Mahalanobis distance."""

    def __init__(self, device: torch.device) -> None:
        degrees = np.geomspace(FEWEST_DEGREES, MOST_DEGREES, 128)
        half, half_and_more = degrees / 2, (degrees + 3) / 2
        constant = special.gammaln(half_and_more) - special.gammaln(half) - 1.5 * np.log(np.pi * degrees)
        self.log_constant = Table(degrees, constant, device)
        self.log_scale_offset = Table(degrees, special.digamma(half_and_more) - np.log(half_and_more), device)
        self._root = Table(1 / (np.log(half) - special.digamma(half)), degrees, device)

    def degrees_of_freedom(self, mean_log_u_minus_u: Tensor) -> Tensor:
        """Solves log(nu / 2) - digamma(nu / 2) + 1 + E[log u - u] = 0, where E[log u] = log U + log_scale_offset."""
        return self._root(1 / (-1 - mean_log_u_minus_u).clamp_min(1e-6))


class Directional:
    """exp(kappa a) / Z(kappa), relative to the uniform density on the sphere.

    The agreement a is (m.n)^2 for axes (Watson) and m.n for signed normals (von Mises-Fisher).
    """

    def __init__(self, signed: bool, device: torch.device) -> None:
        self.signed = signed
        kappa = np.geomspace(0.01, HIGHEST_CONCENTRATION, 128)
        if signed:
            normaliser, mean_agreement = np.sinh(kappa) / kappa, 1 / np.tanh(kappa) - 1 / kappa
        else:
            normaliser = special.hyp1f1(0.5, 1.5, kappa)
            mean_agreement = special.hyp1f1(1.5, 2.5, kappa) / (3 * normaliser)
        self.log_normaliser = Table(kappa, np.log(normaliser), device)
        self.concentration = Table(mean_agreement, kappa, device)

    def agreement(self, cosine: Tensor) -> Tensor:
        return cosine if self.signed else cosine.square()


student_t = cache(StudentT)
directional = cache(Directional)
