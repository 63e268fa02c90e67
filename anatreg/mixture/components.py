"""The M-step of the mixture's own parameters: sigma, nu_j and kappa_j."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from anatreg.mixture.cloud import Clusters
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

    @classmethod
    def initial(cls, count: int, sigma: float, device: torch.device) -> "Components":
        ones = torch.ones(count, device=device)
        return cls(ones.new_full((2,), sigma**2), 5 * ones, ones)

    @property
    def trust(self) -> Tensor:
        """0 where directions are noise, as with sparse keypoints, up to 1."""
        return (self.kappa.mean() / TRUSTED_KAPPA).clamp_max(1)

    def handed_on(self, old: Clusters, new: Clusters) -> "Components":
        """The parameters for another level's centres, which take their neighbourhood's."""
        values = torch.stack([self.nu, self.kappa])
        means = (old.sums(values) + values.mean(1, keepdim=True)) / (old.sums(torch.ones_like(self.nu)) + 1)
        return Components(self.variances, *means[:, new.members])

    def with_variances(self, matches: Matches, settings: Settings) -> "Components":
        errors, mass = matches.squared_errors, matches.mass.sum() + 1e-20
        if not settings.sliding:
            return replace(self, variances=(errors.sum() / (3 * mass)).expand(2))
        return replace(self, variances=torch.stack([errors[0], errors[1] / 2]) / mass)

    def with_floors(
        self, sigma: float, sliding_sigma: float, orientation: Orientation, settings: Settings
    ) -> "Components":
        """Annealing. Samples do not correspond along a vessel or a surface, so the variance stays wide there."""
        variances = self.variances.clamp_min(sigma**2)
        if settings.sliding:
            free = 0 if orientation is Orientation.TANGENT else 1
            variances[free] = torch.maximum(variances.max(), (sliding_sigma * self.trust).square())
        return replace(self, variances=variances)

    def with_shapes(self, pairs: Pairs, matches: Matches, clusters: Clusters, settings: Settings) -> "Components":
        """New nu_j and kappa_j. One component sees few points, so each leans on its neighbourhood, and that on all."""
        device, posteriors, mass = self.nu.device, matches.posteriors, matches.mass + 1e-20
        tails = (posteriors * (matches.scales.log() - matches.scales)).sum(0)
        sums = torch.stack(
            [mass, tails + mass * student_t(device).log_scale_offset(pairs.nu), (posteriors * pairs.agreement).sum(0)]
        )
        nearby = clusters.sums(sums) + 10 * sums.sum(1, keepdim=True) / mass.sum()
        sums += settings.shrinkage * (nearby / nearby[0])[:, clusters.members]
        signed = pairs.data.orientation is Orientation.NORMAL
        return replace(
            self,
            nu=student_t(device).degrees_of_freedom(sums[1] / sums[0]) if settings.heavy_tails else self.nu,
            kappa=directional(signed, device).concentration(sums[2] / sums[0]) if settings.directions else self.kappa,
        )
