"""The E-step, over each centre's nearest data only. Tensors are (K, M): K neighbours of M centres."""

from dataclasses import dataclass

import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots
from anatreg.clouds.groups import Groups
from anatreg.points import Orientation
from anatreg.terms.distributions import directional, student_t
from anatreg.terms.settings import Settings

SAME_CURVE_COSINE = 0.7


class Neighbours:
    """The data nearest to each centre."""

    def __init__(self, data: Cloud, nearest: Tensor) -> None:
        self.data, self.by_datum = data, Groups(nearest.flatten(), len(data))
        values = torch.cat([data.positions, data.directions, data.weights.log()[None]])
        gathered = values.index_select(1, self.by_datum.members).view(7, *nearest.shape)
        self.positions, self.directions, self.log_weights = gathered[:3], gathered[3:6], gathered[6]


class Pairs:
    """Each centre with its neighbours, and all that stays fixed for a few iterations."""

    def __init__(
        self, centres: Cloud, supply: Tensor, neighbours: Neighbours, nu: Tensor, kappa: Tensor, curvature: Tensor
    ) -> None:
        """`centres` are already moved and turned. `curvature`, 0 to 1, is how far to trust directions to show bends."""
        self.data, self.by_datum, self.supply, self.nu = neighbours.data, neighbours.by_datum, supply, nu
        self.axes, axes = centres.directions, centres.directions[:, None]
        cosines = dots(neighbours.directions, axes)
        density = directional(self.data.orientation is Orientation.NORMAL, nu.device)
        self.agreement = density.agreement(cosines)
        own_weights = supply.log().add_(student_t(nu.device).log_constant(nu)).sub_(density.log_normaliser(kappa))
        self.log_weights = (neighbours.log_weights + own_weights).addcmul_(self.agreement, kappa)
        self.nu_and_three = nu + 3
        # Neighbours on a bend lie to its inner side and would pull the centre in. Lift them onto its tangent:
        # the gap is half of the distance along times the turn in direction.
        directions = neighbours.directions if density.signed else neighbours.directions * cosines.sign()
        halves = (cosines if density.signed else cosines.abs()).gt(SAME_CURVE_COSINE) * (0.5 * curvature)
        turns, offsets = directions - axes, neighbours.positions - centres.positions[:, None]
        if not self.data.is_surface:
            self.data_positions = neighbours.positions.addcmul(turns, dots(offsets, axes).mul_(halves), value=-1)
        else:
            self.data_positions = neighbours.positions.addcmul(axes, dots(offsets, turns).mul_(halves))

    def keep_to_common_view(self, positions: Tensor, reach: Tensor) -> None:
        """Leaves out points of either side that lie past the other's edge, so that the two ends do not attract."""
        offsets = self.data_positions - positions[:, None]
        squares, on_axis = dots(offsets, offsets), dots(offsets, self.axes[:, None]).square_()
        sideways = squares - on_axis if self.data.is_surface else on_axis
        are_abreast = (sideways < (squares - sideways).mul_(0.25).add_(reach.square())).float()
        in_view = self.by_datum.sums(are_abreast.view(-1))[self.by_datum.members].view_as(squares) * are_abreast.amax(0)
        self.log_weights = self.log_weights.masked_fill(in_view == 0, -torch.inf)


@dataclass(frozen=True)
class Matches:
    posteriors: Tensor  # P
    scales: Tensor  # U
    mass: Tensor  # (M,): sum_i P_ij
    pull: Tensor  # (M,): d_j = sum_i P_ij U_ij
    mean_offsets: Tensor  # (3, M): of x_i - T mu_j, weighted by P U
    squared_errors: Tensor  # (2, M): sum_i P U |x_i - T mu_j|^2, along and across the centres' directions


def expect(pairs: Pairs, positions: Tensor, variances: Tensor, settings: Settings) -> Matches:
    """The posteriors for centres now at `positions`, with (2, M or 1) `variances` along and across their directions.

    P_ij is proportional to pi_j S W, and U_ij = (nu_j + 3) / (nu_j + q_ij), for the squared Mahalanobis distance q_ij.
    """
    offsets = pairs.data_positions - positions[:, None]
    squares = offsets.new_empty(2, *offsets.shape[1:])
    along, across = squares
    torch.sum(offsets * pairs.axes[:, None], 0, out=along).square_()
    torch.sum(offsets.square(), 0, out=across).sub_(along).clamp_min_(0)
    distances = (along / variances[0]).addcdiv_(across, variances[1])
    if settings.heavy_tails:
        stretch = distances.add_(pairs.nu)
        scales = pairs.nu_and_three / stretch
        log_density = pairs.log_weights.addcmul(stretch.div_(pairs.nu).log_(), pairs.nu_and_three, value=-0.5)
    else:
        scales, log_density = torch.ones_like(distances), pairs.log_weights.add(distances, alpha=-0.5)
    # The floor keeps denormal numbers, which are very slow on a CPU, out of what follows.
    posteriors = _balance(log_density.clamp_min_(-40).exp_(), pairs, settings)
    weights = posteriors * scales
    pull = weights.sum(0).clamp_min_(1e-20)
    mean_offsets = offsets.mul_(weights).sum(1).div_(pull)
    return Matches(
        posteriors, scales, posteriors.sum(0).clamp_min_(1e-20), pull, mean_offsets, squares.mul_(weights).sum(1)
    )


def _balance(density: Tensor, pairs: Pairs, settings: Settings) -> Tensor:
    """Scales rows and columns in turn, so that each point on either side is explained once, or else left unmatched.

    With no rounds, only the data's sums are fixed, which is plain EM.
    """
    supply, demand, by_datum = pairs.supply, pairs.data.weights, pairs.by_datum
    unmatched = (demand * (density.sum() / supply.sum() * settings.data_slack)).clamp_min_(1e-30)
    boost = None
    for _ in range(max(1, settings.balancing_rounds)):
        claims = by_datum.sums((density if boost is None else density * boost).view(-1)).add_(unmatched)
        posteriors = (demand / claims).index_select(0, by_datum.members).view_as(density).mul_(density)
        if settings.balancing_rounds:
            boost = supply / posteriors.sum(0).add_(supply, alpha=settings.centre_slack)
    return posteriors if boost is None else posteriors.mul_(boost)
