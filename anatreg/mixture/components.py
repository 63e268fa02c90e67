"""The M-step of the mixture's own parameters: sigma, nu_j and kappa_j."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from anatreg.mixture.cloud import dots
from anatreg.mixture.clusters import Clusters
from anatreg.mixture.distributions import directional, student_t
from anatreg.mixture.expectation import Matches, Pairs
from anatreg.mixture.settings import Settings
from anatreg.points import Orientation

TRUSTED_KAPPA = 5.0  # from here on, directions are good enough to slide along


@dataclass(frozen=True)
class Components:
    variances: Tensor  # (2,), along and across the centres' directions
    nu: Tensor  # (M,)
    kappa: Tensor  # (M,)
    trust: Tensor  # 0 where directions are noise, as with sparse keypoints, up to 1

    @classmethod
    def of(cls, variances: Tensor, nu: Tensor, kappa: Tensor) -> "Components":
        return cls(variances, nu, kappa, (kappa.mean() / TRUSTED_KAPPA).clamp_max_(1))

    @classmethod
    def initial(cls, count: int, sigma: float, device: torch.device) -> "Components":
        ones = torch.ones(count, device=device)
        return cls.of(ones.new_full((2,), sigma**2), 5 * ones, ones)

    def handed_on(self, old: Clusters, new: Clusters) -> "Components":
        """The parameters for another level's centres, which take their neighbourhood's."""
        values = torch.stack([self.nu, self.kappa, torch.ones_like(self.nu)])
        sums = old.sums(values) + values.mean(1, keepdim=True)
        return Components.of(self.variances, *new.spread(sums[:2] / sums[2]))

    def with_variances(self, matches: Matches, settings: Settings) -> "Components":
        errors, mass = matches.squared_errors, matches.posteriors.sum().clamp_min_(1e-20)
        if not settings.sliding:
            return replace(self, variances=(errors.sum() / (3 * mass)).expand(2))
        variances = errors / mass
        variances[1].mul_(0.5)  # two directions lie across
        return replace(self, variances=variances)

    def with_floors(
        self, sigma: float, sliding_sigma: float, orientation: Orientation, settings: Settings
    ) -> "Components":
        """Annealing. Samples do not correspond along a vessel or a surface, so the variance stays wide there."""
        variances = self.variances.clamp_min(sigma**2)
        if settings.sliding:
            free = variances[0 if orientation is Orientation.TANGENT else 1]
            torch.maximum(variances.amax(), (sliding_sigma * self.trust).square_(), out=free)
        return replace(self, variances=variances)

    def with_shapes(self, pairs: Pairs, matches: Matches, clusters: Clusters, settings: Settings) -> "Components":
        """New nu_j and kappa_j. One component sees few points, so each leans on its neighbourhood, and that on all."""
        device, posteriors = self.nu.device, matches.posteriors
        mass = posteriors.sum(0).clamp_min_(1e-20)
        tails = dots(posteriors, matches.scales.log().sub_(matches.scales))
        tails.addcmul_(mass, student_t(device).log_scale_offset(pairs.nu))
        sums = torch.stack([mass, tails, dots(posteriors, pairs.agreement)])
        nearby = clusters.sums(sums)
        overall = nearby.sum(1, keepdim=True)
        nearby.addcdiv_(overall, overall[0], value=10)
        sums.add_(clusters.spread(nearby / nearby[0]), alpha=settings.shrinkage)
        tails, agreement = sums[1:] / sums[0]
        signed = pairs.data.orientation is Orientation.NORMAL
        return Components.of(
            self.variances,
            student_t(device).degrees_of_freedom(tails) if settings.heavy_tails else self.nu,
            directional(signed, device).concentration(agreement) if settings.directions else self.kappa,
        )
