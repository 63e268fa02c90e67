"""The M-step of the mixture's own parameters: sigma, nu_j and kappa_j."""

import torch
from torch import Tensor

from anatreg.clouds.cloud import dots
from anatreg.clouds.clusters import Clusters
from anatreg.clouds.groups import Groups
from anatreg.terms.distributions import directional, student_t
from anatreg.terms.expectation import Matches, Pairs
from anatreg.terms.settings import Settings

TRUSTED_KAPPA = 5.0  # from here on, directions are good enough to slide along
SHARED_POINTS = 5.0


class Components:
    """Its tensors are updated in place."""

    def __init__(self, variances: Tensor, nu: Tensor, kappa: Tensor, signed: bool) -> None:
        self.variances = variances  # (2, P), along and across the centres' directions, for each structure
        self.nu, self.kappa = nu, kappa  # (M,)
        self.trust = _trust(kappa)  # 0 where directions are noise, as with sparse keypoints, up to 1
        self.positional, self.directional = student_t(nu.device), directional(signed, nu.device)

    @classmethod
    def initial(cls, count: int, sigmas: Tensor, signed: bool, nu: float = 5, kappa: float = 1) -> "Components":
        ones = sigmas.new_ones(count)
        return cls(sigmas.square().repeat(2, 1), nu * ones, kappa * ones, signed)

    def handed_on(self, old: Clusters, new: Clusters) -> "Components":
        """The parameters for another level's centres, which take their neighbourhood's."""
        values = torch.stack([self.nu, self.kappa, torch.ones_like(self.nu)])
        sums = old.sums(values) + values.mean(1, keepdim=True)
        nu, kappa = new.spread(sums[:2] / sums[2])
        return Components(self.variances.clone(), nu, kappa, self.directional.signed)

    def update_variances(self, matches: Matches, parts: Groups, settings: Settings) -> None:
        """sigma^2 = sum P U |x - T mu|^2 / (3 sum P) in each structure. One of few points leans on the others."""
        sums = parts.sums(torch.cat([matches.squared_errors, matches.mass[None]]))
        if parts.count > 1:
            overall = sums.sum(1, keepdim=True)
            sums.addcdiv_(overall, overall[2], value=SHARED_POINTS)
        if settings.sliding:
            torch.div(sums[:2], sums[2], out=self.variances)[1].mul_(0.5)  # two directions lie across
        else:
            self.variances.copy_(sums[:2].sum(0) / (3 * sums[2]))

    def raise_variances(self, least: Tensor, sliding_sigmas: Tensor, free: int | None) -> None:
        """Annealing. Samples do not correspond along a vessel or a surface, so the `free` variance stays wide."""
        self.variances.clamp_min_(least)
        if free is not None:
            torch.maximum(self.variances.amax(0), (sliding_sigmas * self.trust).square_(), out=self.variances[free])

    def update_shapes(self, pairs: Pairs, matches: Matches, clusters: Clusters, settings: Settings) -> None:
        """New nu_j and kappa_j. One component sees few points, so each leans on its neighbourhood, and that on all."""
        posteriors, mass = matches.posteriors, matches.mass
        tails = dots(posteriors, matches.scales.log().sub_(matches.scales))
        tails.addcmul_(mass, self.positional.log_scale_offset(self.nu))
        sums = torch.stack([mass, tails, dots(posteriors, pairs.agreement)])
        nearby = clusters.sums(sums)
        overall = nearby.sum(1, keepdim=True)
        nearby.addcdiv_(overall, overall[0], value=10)
        sums.add_(clusters.spread(nearby / nearby[0]), alpha=settings.shrinkage)
        tails, agreement = sums[1:] / sums[0]
        if settings.heavy_tails:
            self.nu.copy_(self.positional.degrees_of_freedom(tails))
        if settings.directions:
            self.kappa.copy_(self.directional.concentration(agreement))
            self.trust.copy_(_trust(self.kappa))


def _trust(kappa: Tensor) -> Tensor:
    return (kappa.mean() / TRUSTED_KAPPA).clamp_max_(1)
