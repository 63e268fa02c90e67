"""The paper's settings: one level, every pair of points, and its constants, on normalised subsamples.

The fixed points are the centres, so that the field maps fixed to moving. Every variant starts with an affine stage.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from cases import Map, thinned
from torch import Tensor

from anatreg.devices import CPU
from anatreg.points import OrientedPoints
from anatreg.terms.distributions import directional, student_t
from vessel_variants.embedding import embedding_residuals
from vessel_variants.variants import Variant

LAMBDA, BETA, ALPHA, OUTLIER_WEIGHT, ITERATIONS = 1.0, 1.0, 100.0, 0.5, 100
AFFINE_ITERATIONS = 30
KAPPA_REACH = 0.2  # over which kappa is averaged, so that the kernel has a width at any point
LEAST_KAPPA = 0.5
NUDGE = 1e-4  # along a tangent, to see how the field turns it


class Mixture:
    """The densities around the centres. Matrices are (M, N), centres by data, and float32 for speed."""

    def __init__(self, data: Tensor, tangents: Tensor, centres: Tensor, variant: Variant) -> None:
        self.data, self.tangents, self.variant = data, tangents, variant
        self.variance = float(torch.cdist(centres, data).square().mean() / 3)
        self.nu, self.kappa = torch.full((len(centres), 1), 5.0), torch.ones(len(centres), 1)

    def match(self, centres: Tensor, tangents: Tensor) -> Tensor:
        """The weights P U. It also updates nu and kappa."""
        t, watson = student_t(CPU), directional(False, CPU)
        distances, nu = (torch.cdist(centres, self.data).square() / self.variance).float(), self.nu
        if self.variant.heavy_tails:
            log_density, outliers = t.log_constant(nu) - (nu + 3) / 2 * torch.log1p(distances / nu), 0.0
        else:
            odds = OUTLIER_WEIGHT / (1 - OUTLIER_WEIGHT) * len(centres) / len(self.data)
            log_density, outliers = -distances / 2, odds * (2 * math.pi * self.variance) ** 1.5
        if self.variant.directions:
            agreement = (torch.nn.functional.normalize(tangents) @ self.tangents.T).float().square()
            log_density += self.kappa * agreement - watson.log_normaliser(self.kappa)
        density = log_density.clamp_min(-60).exp()
        posteriors = density / (density.sum(0) + outliers)
        self.mass = float(posteriors.sum())

        def mean(values: Tensor) -> Tensor:
            """Each centre's, with one point's worth of the mean of all, since a centre may explain nothing."""
            sums = (posteriors * values).sum(1, keepdim=True)
            return (sums + sums.sum() / self.mass) / (posteriors.sum(1, keepdim=True) + 1)

        if self.variant.directions:
            self.kappa = watson.concentration(mean(agreement))
        if not self.variant.heavy_tails:
            return posteriors.double()
        scales = (nu + 3) / (nu + distances)
        self.nu = t.degrees_of_freedom(mean(scales.log() - scales) + t.log_scale_offset(nu))
        return (posteriors * scales).double()

    def fit_variance(self, centres: Tensor, weights: Tensor) -> None:
        self.variance = max(float((weights * torch.cdist(centres, self.data).square()).sum()) / (3 * self.mass), 1e-8)


def register_dense(moving: OrientedPoints, fixed: OrientedPoints, variant: Variant, count: int) -> Map:
    moving_mean, fixed_mean = moving.positions.mean(axis=0), fixed.positions.mean(axis=0)
    radius = np.linalg.norm(moving.positions.std(axis=0))
    fixed = replace(fixed, positions=(fixed.positions - fixed_mean) / radius)
    centres, tangents, data, data_tangents = (
        torch.tensor(thinned(values, count))
        for values in (fixed.positions, fixed.directions, (moving.positions - moving_mean) / radius, moving.directions)
    )
    mixture = Mixture(data, data_tangents, centres, variant)
    affine = _fit_affine(mixture, centres, tangents)
    penalty = torch.zeros(len(centres), len(centres), dtype=centres.dtype)
    if variant.embedding:
        residuals = embedding_residuals(centres.numpy(), fixed, variant.embedding)
        penalty = ALPHA * torch.tensor((residuals.T @ residuals).toarray())
    centres = _homogeneous(centres) @ affine
    kernel = Kernel(centres, mixture.kappa.double() if variant.adaptive_kernel else None)
    coefficients = _fit_field(mixture, kernel, tangents @ affine[:3], penalty)

    def to_moving(points: np.ndarray) -> np.ndarray:
        placed = _homogeneous(torch.tensor((points - fixed_mean) / radius)) @ affine
        shifts = torch.cat([kernel.at(block) @ coefficients for block in placed.split(2000)])
        return (placed + shifts).numpy() * radius + moving_mean

    return to_moving


class Kernel:
    """A Gaussian of width beta or, given kappa, of a width that goes as 1 / kappa.

    Gibbs's form keeps it positive definite. At the mean kappa the width is beta, so that only its variation is tested.
    """

    def __init__(self, centres: Tensor, kappa: Tensor | None) -> None:
        self.centres, self._kappa = centres, kappa
        self._widths = self._widths_at(centres).T

    def at(self, points: Tensor) -> Tensor:
        """(N, M)."""
        widths = self._widths_at(points)
        spread = widths.square() + self._widths.square()
        falloff = (-torch.cdist(points, self.centres).square() / spread).clamp_min(-60).exp()
        return (2 * widths * self._widths / spread) ** 1.5 * falloff

    def _widths_at(self, points: Tensor) -> Tensor:
        if self._kappa is None:
            return points.new_full((1, 1), BETA)
        shares = torch.softmax(-torch.cdist(points, self.centres).square() / (2 * KAPPA_REACH**2), dim=1)
        return BETA * self._kappa.mean() / (shares @ self._kappa).clamp_min(LEAST_KAPPA)


def _fit_affine(mixture: Mixture, centres: Tensor, tangents: Tensor) -> Tensor:
    """(4, 3)."""
    terms, affine = _homogeneous(centres), torch.eye(4, 3, dtype=centres.dtype)
    for _ in range(AFFINE_ITERATIONS):
        weights = mixture.match(terms @ affine, tangents @ affine[:3])
        affine = torch.linalg.solve((terms.T * weights.sum(1)) @ terms, terms.T @ (weights @ mixture.data))
        mixture.fit_variance(terms @ affine, weights)
    return affine


def _fit_field(mixture: Mixture, kernel: Kernel, tangents: Tensor, penalty: Tensor) -> Tensor:
    """W, from (diag(d) G + sigma^2 (lambda I + penalty G)) W = P U X - diag(d) Y."""
    centres, gram = kernel.centres, kernel.at(kernel.centres)
    slopes = (kernel.at(centres + NUDGE * tangents) - gram) / NUDGE
    prior = LAMBDA * torch.eye(len(centres)) + penalty @ gram
    coefficients, moved = torch.zeros_like(centres), centres
    for _ in range(ITERATIONS):
        weights = mixture.match(moved, tangents + slopes @ coefficients)
        pull = weights.sum(1, keepdim=True)
        coefficients = torch.linalg.solve(
            pull * gram + mixture.variance * prior, weights @ mixture.data - pull * centres
        )
        moved = centres + gram @ coefficients
        mixture.fit_variance(moved, weights)
    return coefficients


def _homogeneous(points: Tensor) -> Tensor:
    return torch.nn.functional.pad(points, (0, 1), value=1)
