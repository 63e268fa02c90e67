"""HdMMad's adaptive kernel: narrow where directions match well, wide and stiff where they do not."""

import numpy as np
import torch

from anatreg.devices import on_device
from anatreg.mixture.level import Level
from anatreg.mixture.waves import AFFINE_TERMS, LocalWidth, Waves

SMOOTHING = 0.2  # in radii: the width changes no faster than this
SHORT_FROM = 8.0  # the wavenumber at which half of a wave follows the gain
GAIN_LIMITS = 0.5, 2.0


def local_width(waves: Waves, previous: Level) -> LocalWidth:
    """The variance of the short waves follows kappa, times the short-wave deformation found so far.

    By itself kappa is high where nothing has moved, too, and a narrow kernel there only fits noise.
    """
    field, clusters, kappa = previous.solver.field, previous.clusters, previous.components.kappa
    short = on_device(np.concatenate([np.zeros(AFFINE_TERMS), _short_share(field.waves)]), kappa.device)
    energy = field.displacements(previous.parameters * short)[:, : len(kappa)].square().sum(0)
    need = kappa * (energy + 1e-12)
    x, y, z = (
        ((on_device(nodes, kappa.device)[:, None] - middles).square_() / (-2 * SMOOTHING**2)).clamp_min_(-20).exp_()
        for nodes, middles in zip(waves.node_positions(), clusters.middles, strict=True)
    )
    sums = clusters.sums(torch.stack([need / need.mean(), torch.ones_like(need)])) * (clusters.count / len(need))
    total, count = (sums[:, None, None] * x[:, None] * y) @ z.T + 0.1  # the constant gives 1 away from the anatomy
    return LocalWidth((total / count).sqrt_().clamp_(*GAIN_LIMITS), on_device(_short_share(waves), kappa.device))


def _short_share(waves: Waves) -> np.ndarray:
    return 1 / (1 + np.square(np.square(SHORT_FROM / waves.wavenumbers)))
