"""The E-step, over each centre's nearest data only. Tensors are (K, M): K neighbours of M centres."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from anatreg.mixture.cloud import Cloud
from anatreg.mixture.distributions import directional, student_t
from anatreg.mixture.settings import Settings
from anatreg.points import Orientation

SAME_CURVE_COSINE = 0.7


class Pairs:
    """Each centre with its nearest data, and all that stays fixed until the next search."""

    def __init__(
        self, centres: Cloud, data: Cloud, nearest: Tensor, nu: Tensor, kappa: Tensor, curvature: Tensor
    ) -> None:
        """`centres` are already moved and turned. `curvature`, 0 to 1, is how far to trust directions to show bends."""
        self.centres, self.data, self.nu, self.nearest = centres, data, nu, nearest.flatten()
        axes = centres.directions[:, None]
        self.data_positions, directions = (
            values.index_select(1, self.nearest).view(3, *nearest.shape) for values in (data.positions, data.directions)
        )
        cosines = _dot(directions, axes)
        density = directional(data.orientation is Orientation.NORMAL, nu.device)
        self.agreement = density.agreement(cosines)
        self.log_weights = torch.addcmul(
            data.weights.log().index_select(0, self.nearest).view_as(nearest)
            + (centres.weights.log() + student_t(nu.device).log_constant(nu) - density.log_normaliser(kappa)),
            self.agreement,
            kappa,
        )
        # Neighbours on a bend lie to its inner side and would pull the centre in. Lift them onto its tangent:
        # the gap is half of the distance along times the turn in direction.
        signs = 1 if density.signed else cosines.sign()
        turns = (directions * signs - axes) * (0.5 * curvature * (cosines * signs > SAME_CURVE_COSINE))
        offsets = self.data_positions - centres.positions[:, None]
        if data.orientation is Orientation.TANGENT:
            self.data_positions.addcmul_(turns, _dot(offsets, axes), value=-1)
        else:
            self.data_positions.addcmul_(axes, _dot(offsets, turns))


@dataclass(frozen=True)
class Matches:
    offsets: Tensor  # (3, K, M), x_i - T mu_j
    along_squared: Tensor  # the part of |offset|^2 along the centre's direction
    across_squared: Tensor
    posteriors: Tensor  # P
    scales: Tensor  # U

    @cached_property
    def mass(self) -> Tensor:
        """(M,): sum_i P_ij."""
        return self.posteriors.sum(0)

    @cached_property
    def weights(self) -> Tensor:
        return self.posteriors * self.scales

    @cached_property
    def pull(self) -> Tensor:
        """(M,): d_j = sum_i P_ij U_ij."""
        return self.weights.sum(0) + 1e-20

    @cached_property
    def mean_offsets(self) -> Tensor:
        """(3, M)."""
        return (self.offsets * self.weights).sum(1) / self.pull

    @cached_property
    def squared_errors(self) -> Tensor:
        """(2,): sum P U |offset|^2, along and across."""
        weights = self.weights.flatten()
        return torch.stack([weights @ self.along_squared.flatten(), weights @ self.across_squared.flatten()])


def expect(pairs: Pairs, positions: Tensor, variances: Tensor, settings: Settings) -> Matches:
    """The posteriors for centres now at `positions`, with `variances` along and across their directions."""
    offsets = pairs.data_positions - positions[:, None]
    along = _dot(offsets, pairs.centres.directions[:, None]).square_()
    across = _dot(offsets, offsets).sub_(along).clamp_min_(0)
    distances = torch.addcmul(along / variances[0], across, 1 / variances[1])
    if settings.heavy_tails:
        nu = pairs.nu
        stretch = distances.div_(nu).add_(1)
        scales, log_density = (1 + 3 / nu) / stretch, torch.addcmul(pairs.log_weights, stretch.log(), -(nu + 3) / 2)
    else:
        scales, log_density = torch.ones_like(distances), pairs.log_weights - distances / 2
    # The floor keeps denormal numbers, which are very slow on a CPU, out of what follows.
    return Matches(offsets, along, across, _balance(log_density.clamp_min_(-40).exp_(), pairs, settings), scales)


def _balance(density: Tensor, pairs: Pairs, settings: Settings) -> Tensor:
    """Scales rows and columns in turn, so that each point on either side is explained once, or else left unmatched.

    With no rounds, only the data's sums are fixed, which is plain EM.
    """
    supply, demand = pairs.centres.weights, pairs.data.weights
    unmatched = settings.data_slack * demand * (density.sum() / supply.sum()) + 1e-30

    boost = torch.ones_like(supply)
    for _ in range(max(1, settings.balancing_rounds)):
        claims = unmatched.index_add(0, pairs.nearest, (density * boost).flatten())
        posteriors = (demand / claims).index_select(0, pairs.nearest).view_as(density).mul_(density)
        if settings.balancing_rounds:
            boost = supply / (posteriors.sum(0) + settings.centre_slack * supply)
    return posteriors.mul_(boost)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first[0] * second[0]).addcmul_(first[1], second[1]).addcmul_(first[2], second[2])
