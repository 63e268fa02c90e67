"""HdMMad's adaptive kernel: a narrow one, added in a small box around a patch. Lengths are in radii."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.clusters import Clusters
from anatreg.priors.field import Field
from anatreg.priors.spectrum import Spectrum
from anatreg.priors.waves import AFFINE_TERMS, Box, Waves
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.level import Level
from anatreg.solver.patches import Gaps, Patch
from anatreg.terms.springs import Springs

BOX_SIDE, PATCH_WAVELENGTH = 0.8, 0.25
AMPLITUDE, FALL = 0.35, 1.3  # of a spectrum that is a power of the wavenumber
HELD = 1e-6  # the deviation of the affine terms, which would reach outside the box
FIRST_SIGMA, ITERATIONS = 0.03, 12
PATCH_CLUSTERS = 60
AGAINST_SLIDING = 300.0  # the stiffness that keeps a dented surface from spreading sideways
CONVINCING = 0.7  # centres brought home, less those driven out, for each that was astray


def fit_patch(whole: Level, patch: Patch) -> tuple[Tensor, Waves] | None:
    """The parameters and waves of a field to add to that of `whole`, if one closes the patch's gaps.

    It then moves the centres of `whole`, so that the next patch does not close the same gaps again.
    """
    is_inside = (whole.field.positions - patch.middle[:, None]).abs().amax(0) < BOX_SIDE / 2
    waves = Waves(Box(patch.middle.cpu().numpy() - BOX_SIDE / 2, np.full(3, BOX_SIDE), margin=0), PATCH_WAVELENGTH)
    level = _level_inside(whole, is_inside, waves)
    last_sigma = whole.components.least_sigma()
    for sigma in np.geomspace(max(FIRST_SIGMA, last_sigma), last_sigma, ITERATIONS):
        level.iterate(float(sigma))
    kept, is_matched = is_inside[: len(whole.centres)], Gaps(level, patch.tolerance).is_matched
    gained = (patch.is_astray[kept] & is_matched).sum() - (patch.is_matched[kept] & ~is_matched).sum()
    if gained <= CONVINCING * patch.is_astray[kept].sum():
        return None
    whole.displacements[:, is_inside] += level.displacements
    return level.parameters, waves


def _level_inside(whole: Level, is_inside: Tensor, waves: Waves) -> Level:
    """It starts from where `whole` has taken the centres, but its field is one of their places at rest."""
    count, positions = len(whole.centres), whole.field.positions[:, is_inside]
    centres = replace(whole.centres, positions=whole.positions, directions=whole.pairs.axes).only(is_inside[:count])
    data = whole.data
    if data.parts is not None and centres.parts is not None:
        data = data.only(torch.isin(data.parts, centres.parts))
    deviations = Spectrum.falling(AMPLITUDE / whole.settings.stiffness, FALL).deviations(waves)
    deviations[:AFFINE_TERMS] = HELD
    clusters = Clusters.around(positions[:, every_nth(positions.shape[1], PATCH_CLUSTERS)], positions)
    solver, start = Solver(Field(waves, positions), deviations, clusters), positions.new_zeros(3, len(deviations))
    components = whole.components.only(is_inside[:count])
    level = Level(centres, data, clusters.first(len(centres)), solver, start, components, whole.settings)
    level.sliding_sigma, level.independence = whole.sliding_sigma, whole.independence
    level.rest_stiffness = AGAINST_SLIDING if data.is_surface else 0.0
    if guides := whole.guides:
        parts = guides.targets - whole.displacements[:, count:], guides.axes, guides.along, guides.across
        level.guides = Springs(*(part[..., is_inside[count:]] for part in parts))
    return level
