"""HdMMad's adaptive kernel: narrow where directions match well, wide and stiff where they do not."""

import torch
from torch import Tensor

from anatreg.mixture.cloud import Clusters
from anatreg.mixture.field import LocalWidth, Waves

REACH = 0.2  # of the anatomy's radius: the width changes no faster than this
SHORT_FROM = 8.0  # the wavenumber at which half of a wave follows the gain
POW=.5

def width_from_kappa(waves: Waves, kappa: Tensor, clusters: Clusters) -> LocalWidth:
    """Short waves scale with the square root of kappa over its mean, smoothed over neighbourhoods."""
    x, y, z = (
        (-((nodes[:, None] - middles) / REACH).square() / 2).clamp_min(-20).exp()
        for nodes, middles in zip(waves.node_positions(), clusters.positions, strict=True)
    )
    sums = clusters.sums(torch.stack([kappa / kappa.mean(), torch.ones_like(kappa)])) * (x.shape[1] / len(kappa))
    # The constant makes the gain 1 away from the anatomy.
    total, count = (sums[:, None, None] * x[:, None] * y) @ z.T + 0.1
    return LocalWidth((total / count).pow(POW).clamp(0.5, 2), 1 / (1 + (SHORT_FROM / waves.wavenumbers) ** 4))
