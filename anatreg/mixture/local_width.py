"""HdMMad's adaptive kernel: narrow where directions match well, wide and stiff where they do not."""

import torch
from torch import Tensor

from anatreg.mixture.field import AFFINE_TERMS, LocalWidth, Waves
from anatreg.mixture.level import Level

SMOOTHING = 0.2  # in radii: the width changes no faster than this
SHORT_FROM = 8.0  # the wavenumber at which half of a wave follows the gain
GAIN_LIMITS = 0.5, 2.0


def local_width(waves: Waves, previous: Level) -> LocalWidth:
    """The variance of the short waves follows kappa, times the short-wave deformation found so far.

    By itself kappa is high where nothing has moved, too, and a narrow kernel there only fits noise.
    """
    field, clusters, kappa = previous.solver.field, previous.clusters, previous.components.kappa
    short = torch.nn.functional.pad(_short_share(field.waves), (AFFINE_TERMS, 0))
    energy = field.displacements(previous.parameters * short)[:, : len(kappa)].square().sum(0)
    need = kappa * (energy + 1e-12)
    x, y, z = (
        (-((nodes[:, None] - middles) / SMOOTHING).square() / 2).clamp_min(-20).exp()
        for nodes, middles in zip(waves.node_positions(), clusters.positions, strict=True)
    )
    sums = clusters.sums(torch.stack([need / need.mean(), torch.ones_like(need)])) * (x.shape[1] / len(need))
    total, count = (sums[:, None, None] * x[:, None] * y) @ z.T + 0.1  # the constant gives 1 away from the anatomy
    return LocalWidth((total / count).sqrt().clamp(*GAIN_LIMITS), _short_share(waves))


def _short_share(waves: Waves) -> Tensor:
    return 1 / (1 + (SHORT_FROM / waves.wavenumbers) ** 4)
