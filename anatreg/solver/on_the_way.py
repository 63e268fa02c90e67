"""The fit of a frame that lies part of the way to a key frame. Lengths are in radii of the anatomy.

A heartbeat or a breath is mostly one deformation that grows and fades. So the field is taken to be

    u = a u_key + d,

where the share a comes from the frames' moments, and d is a small correction.
"""

from dataclasses import replace

import numpy as np
import torch

from anatreg.devices import on_device
from anatreg.points import Structures, main_points
from anatreg.pose.bodies import Body
from anatreg.pose.start import placed
from anatreg.priors.waves import AFFINE_TERMS
from anatreg.progress import Progress, part_of
from anatreg.solver.adoption import beats_chance
from anatreg.solver.correction import A_MOVEMENT, Expected
from anatreg.solver.resuming import (
    after_the_last_level,
    corrected,
    gap_growth,
    have_same_parts,
    squared_gaps_of,
    with_inputs,
)
from anatreg.solver.settled import FittedBody, Settled
from anatreg.transform.warp import Warp

# The key has the turn and the change of size already. What is left is small, but may be rough.
A_DEPARTURE = Expected(amplitude=0.06, fall=1.0, wavelength=0.35, strain=0.02)
FINE_ENOUGH, AS_CLOSE = 0.01, 1.15  # a gap that smoothing in time would exceed, and a factor on the key's gaps


def fitted_on_the_way(key: FittedBody, body: Body, placing: np.ndarray, progress: Progress) -> Warp | None:
    """The moving sides of both lie where the inverse of `placing` (4, 4) put them. None if no close fit was found."""
    progress("Correcting", 0.0)
    kinds = (*key.body.moving, *key.body.fixed), (*body.moving, *body.fixed)
    if key.origin is None or len(kinds[0]) != len(kinds[1]) or not all(map(have_same_parts, *kinds)):
        return None
    if (now := with_inputs(key.origin, body)) is None:
        return None
    still = np.linalg.inv(placing)  # the warp of a frame that has not moved
    start = moments(tuple(placed(kind, still) for kind in body.fixed))
    way, gone = moments(key.body.moving) - start, moments(body.moving) - start
    share = float(gone @ way / max(way @ way, 1e-30))
    now = _scaled(now, share, placing if key.origin.is_backward else still)
    has_vessels = not now.matched[-1].centres.is_surface  # they show the motion so exactly that EM is worth its time
    if (found := corrected(now, None, None, A_MOVEMENT if has_vessels else A_DEPARTURE)) is None:
        return None
    now, _, gaps = found
    if has_vessels or gap_growth(gaps, squared_gaps_of(key.origin.settled), FINE_ENOUGH) > AS_CLOSE:
        now = after_the_last_level(now, False, part_of(progress, 0.3, 0.95))
    return now.to_warp(key.origin.is_backward, part_of(progress, 0.95, 1.0)) if beats_chance(now) else None


def moments(side: Structures) -> np.ndarray:
    """The centre and the root of the covariance of each kind of structure, which are all lengths."""
    values = []
    for kind in map(main_points, side):
        variances, axes = np.linalg.eigh(np.cov(kind.positions.T, aweights=kind.weights))
        spread = axes * np.sqrt(variances.clip(0)) @ axes.T
        values += [np.average(kind.positions, axis=0, weights=kind.weights), spread.ravel()]
    return np.concatenate(values)


def _scaled(fitted: Settled, share: float, still: np.ndarray) -> Settled:
    """That share of the way from `still` (4, 4), between the two sides' worlds, to the fitted field."""
    state, problem, space = fitted.state, fitted.problem, fitted.problem.space
    matrix, at_rest = np.linalg.inv(space.to_data) @ still @ space.to_centres, torch.zeros_like(state.parameters)
    at_rest[:, :AFFINE_TERMS] = on_device(np.c_[matrix[:3, 3], matrix[:3, :3] - np.eye(3)], space.device)
    parameters = at_rest.lerp(state.parameters, share)
    scaled = replace(state, parameters=parameters, mean=parameters, coefficients=share * state.coefficients)
    if elastic := problem.elastic:
        problem = replace(problem, elastic=replace(elastic, rest=scaled.displacements(elastic.nodes)))
    return replace(fitted, problem=problem, state=scaled)
