"""A surface does not show how it slid. Where the inputs share a frame, the least motion is the best guess."""

import math

from torch import Tensor

from anatreg.clouds.cloud import dots
from anatreg.priors.spectrum import Spectrum

# Lengths are in radii of the anatomy.
SAME_FRAME = 0.4  # a pose that moves the surface further shows that the inputs' frames are unrelated
REST_STIFFNESS = 4.0  # of one centre, so that the prior keeps its weight against few data as against many
ROUGH = 0.015  # amplitude of waves a little shorter than a radius
CLEARLY_PARTIAL = 0.05  # unseen share


def rest_stiffness(as_given: Tensor, unseen: float, spectrum: Spectrum) -> float:
    """How hard to pull each centre toward `as_given` (3, M), the displacements that undo the pose.

    They say nothing if the pose moved the inputs far, and a partial surface would be dragged along the whole one.
    Under a smooth deformation the surface's own features settle the sliding, and no guess is needed.
    """
    doubt = (float(dots(as_given, as_given).sqrt_().mean()) / SAME_FRAME) ** 4 + (unseen / CLEARLY_PARTIAL) ** 2
    roughness = min(1.0, math.exp(spectrum.log_amplitudes[3]) / ROUGH)
    return REST_STIFFNESS * math.exp(-doubt) * roughness**2 if doubt < 10 else 0.0
