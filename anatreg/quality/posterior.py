"""The posterior of one body's deformation u, as a Gaussian process. Lengths are in radii of the body.

It is the fit's last weighted least-squares problem, thinned to a few hundred observations so that it has a closed form:

    y_i = d_i . u(x_i) + b o_i + noise,    cov(u(x), u(x')) = I sum_s a_s^2 exp(-|x - x'|^2 / (2 l_s^2)) + rigid motion.

d_i is the direction that the anatomy shows at x_i, and b is how much further out one outline was drawn than the other.
The amplitudes a_s and the noise maximise the marginal likelihood, by MacKay's update. With C = cov(y), a draw f from
the prior gives a draw of the error by Matheron's rule: f(x) - cov(u(x), y) C^-1 y(f).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from anatreg.pose.prior import NEAR, TURN
from anatreg.quality.observations import Observations
from anatreg.quality.symmetry import rigid_motions

LENGTHS = 1.6 / 2 ** np.arange(5)
USUAL_AMPLITUDES = np.array([0.07, 0.025, 0.006, 0.002, 0.001])  # each counts as much as one observed wave
FIRST_SHARES = np.array([1.5, 1, 0.3, 0.1, 0.03])  # of the observations' spread
RIGID = np.repeat([NEAR, TURN], 3)
OUTLINE_BIAS = 0.02
LEAST_NOISE, CLICK = 0.001, 0.015  # of the anatomy, and of a landmark
UPDATES = 4
DRAWS, WAVES = 24, 32  # the second for each length
POINTS_AT_ONCE = 200  # keeps the kernels in the cache


@dataclass(frozen=True)
class Prediction:
    smooth: np.ndarray  # (N, 3), the mean's long waves
    draws: np.ndarray  # (N, 3, D), of the error, scaled so that their outer products sum to its covariance
    unseen: np.ndarray  # (N, 3, 6), the same for the rigid motions that the anatomy cannot show
    distances: np.ndarray  # (N,), to the nearest observation


class Posterior:
    def __init__(
        self, anatomy: Observations, landmarks: Observations | None, unseen: np.ndarray, long_lengths: int
    ) -> None:
        """`unseen` are rigid motions that only landmarks show. The first `long_lengths` make up the smooth mean."""
        self._seen = seen = Observations.joined([anatomy, landmarks]) if landmarks else anatomy
        self._long_lengths, self._count = long_lengths, len(anatomy)
        alike = seen.directions @ seen.directions.T
        kernels = np.stack(_gaussians(cdist(seen.positions, seen.positions, "sqeuclidean"))) * alike
        self._motions = rigid_motions(seen.positions, seen.directions)
        self._unseen = unseen
        is_landmark = np.arange(len(seen)) >= len(anatomy)
        self._unseen_motions = is_landmark[:, None] * self._motions @ self._unseen
        known = np.column_stack([self._motions * RIGID, OUTLINE_BIAS * seen.outward, self._unseen_motions])
        fixed, own = known @ known.T, slice(len(anatomy))
        self.amplitudes, self.noise = _most_likely(kernels[:, own, own], fixed[own, own], anatomy.values)
        self._noises = np.where(is_landmark, CLICK, self.noise)
        self._inverse = _inverse(np.tensordot(self.amplitudes**2, kernels, 1) + fixed, self._noises**2)
        self._weights = self._inverse @ seen.values
        self.outline_bias = float(OUTLINE_BIAS**2 * seen.outward @ self._weights)
        self._sampler = self.sampler(DRAWS)

    def at(self, points: np.ndarray) -> Prediction:
        return self._sampler.at(points)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """For each landmark, how far it lies from where all else puts it, and the root mean square to expect of that.

        With k its three rows, the miss is (C^-1_kk)^-1 (C^-1 y)_k, and its covariance (C^-1_kk)^-1.
        """
        rows = np.arange(self._count, len(self._seen)).reshape(-1, 3)
        covariances = np.linalg.inv(self._inverse[rows[:, :, None], rows[:, None]])
        misses = np.einsum("kij,kj->ki", covariances, self._weights[rows])
        return np.linalg.norm(misses, axis=1), np.sqrt(np.einsum("kii->k", covariances))

    def sampler(self, count: int) -> "Sampler":
        """With `count` draws from the prior, as random Fourier features."""
        rng, seen = np.random.default_rng(0), self._seen
        fronts = rng.normal(size=(3, len(LENGTHS) * WAVES)) / LENGTHS.repeat(WAVES)
        phases = rng.uniform(0, 2 * np.pi, len(LENGTHS) * WAVES)
        heights = rng.normal(size=(len(LENGTHS) * WAVES, 3, count)) * self.amplitudes.repeat(WAVES)[:, None, None]
        heights *= np.sqrt(2 / WAVES / count)
        rigid, bias, noise = (rng.normal(size=(rows, count)) / np.sqrt(count) for rows in (6, 1, len(seen)))
        rigid *= RIGID[:, None]
        waves = np.tensordot(np.cos(seen.positions @ fronts + phases), heights, 1)
        values = np.einsum("mi,mid->md", seen.directions, waves) + self._motions @ rigid
        values += OUTLINE_BIAS * seen.outward[:, None] * bias + self._noises[:, None] * noise
        # The columns are the draws, the unseen motions, and the mean.
        weights = np.column_stack([-self._inverse @ np.hstack([values, self._unseen_motions]), self._weights])
        motions = (RIGID**2)[:, None] * self._motions.T + self._unseen @ self._unseen_motions.T
        motions = motions @ weights + np.column_stack([rigid, self._unseen, np.zeros(6)])
        arrays = seen.positions, self.amplitudes**2, fronts, phases, heights, motions
        bumps = seen.directions[:, :, None] * weights[:, None]
        return Sampler(self._long_lengths, *(np.asarray(one, np.float32) for one in (*arrays, bumps)))


@dataclass(frozen=True)
class Sampler:
    """A posterior as sums of waves, rigid motions, and Gaussians at the observations."""

    long_lengths: int
    positions: np.ndarray  # (M, 3)
    variances: np.ndarray  # by length
    fronts: np.ndarray  # (3, W)
    phases: np.ndarray  # (W,)
    heights: np.ndarray  # (W, 3, D)
    motions: np.ndarray  # (6, D + 7)
    bumps: np.ndarray  # (M, 3, D + 7)

    def at(self, points: np.ndarray) -> Prediction:
        blocks = [self._at(points[start : start + POINTS_AT_ONCE]) for start in range(0, len(points), POINTS_AT_ONCE)]
        return Prediction(*(np.concatenate(values) for values in zip(*blocks, strict=True)))

    def _at(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        points, count = points.astype(np.float32), self.heights.shape[-1]
        squares = cdist(points, self.positions, "sqeuclidean").astype(np.float32)
        kernels = [variance * kernel for variance, kernel in zip(self.variances, _gaussians(squares), strict=True)]
        long = sum(kernels[1 : self.long_lengths], kernels[0])
        values = np.tensordot(rigid_motions(points[:, None], np.eye(3, dtype=np.float32)), self.motions, 1)
        smooth = values[..., -1] + long @ self.bumps[..., -1]
        values += np.tensordot(sum(kernels[self.long_lengths :], long), self.bumps, 1)
        draws = values[..., :count] + np.tensordot(np.cos(points @ self.fronts + self.phases), self.heights, 1)
        return smooth, draws, values[..., count:-1], np.sqrt(squares.min(axis=1))


def _gaussians(squared_distances: np.ndarray) -> list[np.ndarray]:
    """One for each length. Each is the fourth power of the last, and the floor keeps slow denormal numbers out."""
    kernels = [np.exp(np.maximum(squared_distances * float(-0.5 / LENGTHS[0] ** 2), -20))]
    for _ in LENGTHS[1:]:
        kernel = np.maximum(kernels[-1], 1e-3)
        kernels.append(np.square(np.square(kernel, out=kernel), out=kernel))
    return kernels


def _most_likely(kernels: np.ndarray, fixed: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The amplitudes and the noise: a_s^2 is the energy at that length over the number of waves that the data show."""
    spread, flat = float(values.std()), kernels.reshape(len(kernels), -1)
    variances, noise = (spread * FIRST_SHARES) ** 2 + USUAL_AMPLITUDES**2, (0.1 * spread) ** 2 + LEAST_NOISE**2
    for _ in range(UPDATES):
        inverse = _inverse((variances @ flat).reshape(fixed.shape) + fixed, noise)
        weights = inverse @ values
        energies, shown = variances**2 * (flat @ np.outer(weights, weights).ravel()), flat @ inverse.ravel()
        variances = (energies + USUAL_AMPLITUDES**2) / (variances * shown + 1)
        noise = max(noise * (weights @ weights) / np.trace(inverse), LEAST_NOISE**2)
    return np.sqrt(variances), float(np.sqrt(noise))


def _inverse(covariance: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Of the covariance with the noise on its diagonal."""
    covariance.flat[:: len(covariance) + 1] += noise + 1e-9 * covariance.diagonal().max()
    half = lapack.dtrtri(lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
    return half.T @ half
