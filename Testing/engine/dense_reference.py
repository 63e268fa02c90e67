"""HdMM's plain equations, dense and in float64, with directions held still."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, gammaln, hyp1f1, logsumexp

from anatreg.terms.distributions import FEWEST_DEGREES, HIGHEST_CONCENTRATION, MOST_DEGREES


def root(function, low, high):
    """The maximiser within bounds of a concave function with this derivative."""
    return low if function(low) <= 0 else high if function(high) >= 0 else brentq(function, low, high)


class DenseMixture:
    def __init__(self, centres, axes, shares, data, data_axes, kernel, sigma, nu, kappa, gaussian=False):
        self.centres, self.shares, self.data, self.kernel = centres, shares / shares.sum(), data, kernel
        self.agreement, self.gaussian = (data_axes @ axes.T) ** 2, gaussian
        self.variance, self.nu, self.kappa = sigma**2, np.full(len(centres), nu), np.full(len(centres), kappa)
        self.w = np.zeros_like(centres)

    @property
    def moved(self):
        return self.centres + self.kernel @ self.w

    def log_densities(self):
        """(data, centres): log pi S W, and the squared distances."""
        squared, nu = ((self.data[:, None] - self.moved) ** 2).sum(-1), self.nu
        if self.gaussian:
            return np.log(self.shares) - 1.5 * np.log(2 * np.pi * self.variance) - squared / self.variance / 2, squared
        student = gammaln((nu + 3) / 2) - gammaln(nu / 2) - 1.5 * np.log(np.pi * nu * self.variance)
        student = student - (nu + 3) / 2 * np.log1p(squared / (nu * self.variance))
        watson = self.kappa * self.agreement - np.log(4 * np.pi * hyp1f1(0.5, 1.5, self.kappa))
        return np.log(self.shares) + student + watson, squared

    def objective(self):
        return logsumexp(self.log_densities()[0], axis=1).sum() - np.trace(self.w.T @ self.kernel @ self.w) / 2

    def iterate(self):
        log_densities, squared = self.log_densities()
        p = np.exp(log_densities - logsumexp(log_densities, axis=1, keepdims=True))
        u = np.ones_like(p) if self.gaussian else (self.nu + 3) / (self.nu + squared / self.variance)
        self.variance = (p * u * squared).sum() / (3 * p.sum())
        if not self.gaussian:
            half = (self.nu + 3) / 2
            tails = (p * (np.log(u) - u)).sum(0) / p.sum(0) + digamma(half) - np.log(half)
            self.nu = np.array([degrees_for(tail) for tail in tails])
            self.kappa = np.array([concentration_for(mean) for mean in (p * self.agreement).sum(0) / p.sum(0)])
        d = (p * u).sum(0)[:, None]
        system = d * self.kernel + self.variance * np.eye(len(d))
        self.w = np.linalg.solve(system, (p * u).T @ self.data - d * self.centres)


def degrees_for(tail):
    return root(lambda nu: np.log(nu / 2) - digamma(nu / 2) + 1 + tail, FEWEST_DEGREES, MOST_DEGREES)


def concentration_for(mean):
    return root(lambda k: mean - hyp1f1(1.5, 2.5, k) / (3 * hyp1f1(0.5, 1.5, k)), 0.01, HIGHEST_CONCENTRATION)
