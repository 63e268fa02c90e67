"""HdMMad's locally adaptive kernel. Lengths are in radii of the anatomy.

The paper narrows its kernel where kappa_j is high, in a form that is neither symmetric nor free of units. Here narrow
Gaussians phi_b are added to the wide kernel, each with a weight w_b of its own:

    G(x, y) = G_wide(x, y) + sum_b w_b^2 phi_b(x) phi_b(y).

That is positive definite for any weights, and they are estimated like any other variance. A weight leaves zero where
matches whose directions agree still pull one way together, and returns to it when the data no longer need it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from anatreg.clouds.cloud import dots
from anatreg.clouds.neighbours import ranking_distances
from anatreg.devices import on_device
from anatreg.priors.waves import Waves
from anatreg.terms.springs import Springs

NARROWEST = 0.085
WAVELENGTH = 2.35  # in widths: waves that short hold such a Gaussian to within 3%
REACH = 3.5  # in widths
TAIL = 0.9  # the quantile of the score that noise reaches
PLACES_OF_A_PUSH = 30  # they are not noise, though they may fill much of a small tree
LEAST_SHIFT = 0.35  # in sigmas of a match
MOST_WEIGHT = 0.3  # in widths; a new Gaussian starts there
FASTEST_FALL = 0.3  # of a weight, in one estimate
MOST_GAUSSIANS = 150
# For vessels, and for surfaces, where a dent moves many points and a flaw in the mask moves few:
OVER_MEDIAN, OVER_TAIL = (45.0, 35.0), (12.0, 3.0)  # the least score, in multiples
SURE_SHIFTS = 0.5, 4.0  # matches, weighted by phi_b


@dataclass(frozen=True)
class LocalKernel:
    middles: Tensor  # (3, B)
    widths: Tensor  # (B,)
    weights: Tensor  # (B,), the prior's deviation of each coefficient

    @classmethod
    def none(cls, device: torch.device) -> "LocalKernel":
        return cls(*(torch.zeros(shape, device=device) for shape in ((3, 0), 0, 0)))

    def __len__(self) -> int:
        return len(self.widths)

    def only(self, kept: Tensor) -> "LocalKernel":
        return LocalKernel(self.middles[:, kept], self.widths[kept], self.weights[kept])

    def grown(self, pulls: Tensor, width: float, sigma: float, is_surface: bool) -> "LocalKernel":
        """With more Gaussians wherever the `pulls` ask for one: see `_places_to_narrow`."""
        middles = on_device(_places_to_narrow(pulls.cpu().numpy(), width, sigma, is_surface), pulls.device)
        offsets = middles[:, :, None] - self.middles[:, None]
        is_known = ((dots(offsets, offsets) < (0.9 * width) ** 2) & (self.widths < 1.2 * width)).any(1)
        return self.with_more(middles[:, ~is_known][:, : max(0, MOST_GAUSSIANS - len(self))], width)

    def with_more(self, middles: Tensor, width: float) -> "LocalKernel":
        widths = torch.full_like(middles[0], width)
        return LocalKernel(
            torch.cat([self.middles, middles], dim=1),
            torch.cat([self.widths, widths]),
            torch.cat([self.weights, MOST_WEIGHT * widths]),
        )

    def in_waves(self, coefficients: Tensor, waves: Waves) -> Tensor:
        """(3, waves): the field of (3, B) `coefficients` in the basis of the wide kernel."""
        middles, widths = self.middles.cpu().numpy(), self.widths.cpu().numpy()
        x, y, z = (on_device(waves.of_gaussians(axis, middles[axis], widths), coefficients.device) for axis in range(3))
        return ((coefficients[:, None, None] * x[:, None] * y).flatten(0, 2) @ z.T).view(3, -1)


class LocalField:
    """The linear map from (3, B) coefficients to displacements at (3, M) `positions`, and its M-step."""

    def __init__(self, kernel: LocalKernel, positions: Tensor) -> None:
        self.kernel, self._count = kernel, positions.shape[1]
        squares = ranking_distances(kernel.middles, positions).add_(dots(kernel.middles, kernel.middles)[:, None])
        squares /= kernel.widths.square()[:, None]
        self._near = (squares < REACH**2).any(0).nonzero()[:, 0]
        self._positions, self._values = (
            positions[:, self._near],
            squares[:, self._near].clamp_max_(60).mul_(-0.5).exp_(),
        )

    def displacements(self, coefficients: Tensor) -> Tensor:
        return self._everywhere(coefficients @ self._values)

    def gradients(self, coefficients: Tensor) -> Tensor:
        """(3, 3, M): du_i / dx_j."""
        scaled = coefficients / self.kernel.widths.square()
        toward = (scaled[:, None] * self.kernel.middles) @ self._values
        return self._everywhere(toward - (scaled @ self._values)[:, None] * self._positions)

    def variances(self) -> Tensor:
        """(M,): the prior's, at each point."""
        return self._everywhere(self.kernel.weights.square() @ self._values.square())

    def precondition_for(self, springs: Springs) -> None:
        """Factorises I + W Phi D Phi^T W."""
        features, count = self._values * self.kernel.weights[:, None], len(self.kernel)
        blocks = (springs.matrices()[:, None, self._near] * features) @ features.T
        system = blocks.view(3, 3, count, count).transpose(1, 2).reshape(3 * count, -1)
        system.diagonal().mul_(1 + 1e-4).add_(1)  # the first term keeps float32 from failing the factorisation
        self._cholesky = torch.linalg.cholesky_ex(system)[0]

    def solve(self, springs: Springs, coefficients: Tensor, displacements: Tensor) -> tuple[Tensor, Tensor]:
        """The step in the coefficients and in the displacements that best relaxes the springs, the rest held still."""
        weights, forces = self.kernel.weights, springs.forces(springs.targets - displacements)
        downhill = forces[:, self._near] @ self._values.T * weights - coefficients / weights
        direction = self._solved(downhill.view(-1, 1)).view(3, -1)
        motion = self.displacements(direction * weights)
        curvature = direction.square().sum() + (motion * springs.forces(motion)).sum()
        length = (direction * downhill).sum() / curvature.clamp_min(1e-30)
        return direction * weights * length, motion * length

    def reweighted(self, coefficients: Tensor) -> LocalKernel:
        """MacKay's update: w_b^2 = |a_b|^2 over the number of a_b's three components that the data determine."""
        identity = torch.eye(len(self._cholesky), device=coefficients.device)
        undetermined = torch.linalg.solve_triangular(self._cholesky, identity, upper=False).square().sum(0)
        determined = 3 - undetermined.view(3, -1).sum(0)
        weights = (dots(coefficients, coefficients) / determined.clamp_min(0.01)).sqrt()
        weights = torch.minimum(weights.maximum(FASTEST_FALL * self.kernel.weights), MOST_WEIGHT * self.kernel.widths)
        return LocalKernel(self.kernel.middles, self.kernel.widths, weights)

    def _solved(self, right: Tensor) -> Tensor:
        half = torch.linalg.solve_triangular(self._cholesky, right, upper=False)
        return torch.linalg.solve_triangular(self._cholesky.T, half, upper=True)

    def _everywhere(self, values: Tensor) -> Tensor:
        return values.new_zeros(*values.shape[:-1], self._count).index_copy_(-1, self._near, values)


def _places_to_narrow(pulls: np.ndarray, width: float, sigma: float, is_surface: bool) -> np.ndarray:
    """(3, B), the best first: where a Gaussian would raise the marginal likelihood far more than noise lets it.

    Each of (8, M) `pulls` has a position, a force f_j, a stiffness d_j, and 1 if its gap is a sure shift. At w_b = 0
    the gain goes with the score |sum_j phi_b f_j|^2 / sum_j phi_b^2 d_j.
    Neighbouring errors are alike and have heavy tails, so the score is held against its own median and tail.
    """
    low = pulls[:3].min(axis=1, keepdims=True) - width
    cubes = ((pulls[:3] - low) / width + 0.5).astype(int)
    shape = tuple(cubes.max(axis=1) + 2)
    keys = np.ravel_multi_index(tuple(cubes), shape)
    sums = np.stack([np.bincount(keys, row, np.prod(shape)) for row in pulls[3:]]).reshape(5, *shape)
    is_occupied = sums[3] >= 1e-20
    if not is_occupied.any():
        return np.empty((3, 0))
    for axis in (1, 2, 3):
        sums = ndimage.correlate1d(sums, np.exp(-(np.arange(-2, 3) ** 2) / 2), axis, mode="constant")
    squares, held = np.square(sums[:3]).sum(axis=0), sums[3].clip(1e-20)
    noise = np.clip(1 - PLACES_OF_A_PUSH / is_occupied.sum(), 0.5, TAIL)
    median, tail = np.quantile((squares / held)[is_occupied], (0.5, noise))
    least = max(OVER_MEDIAN[is_surface] * median, OVER_TAIL[is_surface] * tail, 1e-18)
    is_sure = (sums[4] > SURE_SHIFTS[is_surface]) & (squares > (LEAST_SHIFT * sigma * held) ** 2)
    scores = squares / held * (is_occupied & is_sure)
    if scores.max() <= least:
        return np.empty((3, 0))
    # A place brings its neighbours along. Every other one is enough, as in a face-centred packing.
    nearby = ndimage.maximum_filter(scores, 3)
    nodes = np.argwhere((nearby > least) & (np.indices(shape).sum(axis=0) % 2 == 0))
    return low + width * nodes[np.argsort(-(nearby + scores / 1000)[tuple(nodes.T)])].T
