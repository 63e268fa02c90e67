"""From the engine's frame and parameters to the transform that users get, and back."""

from dataclasses import replace

import numpy as np
import torch

from anatreg.devices import on_device
from anatreg.priors import local
from anatreg.priors.waves import AFFINE_TERMS, BORDER, NODES_PER_HALF_WAVE, Box, SplineMap, Waves
from anatreg.solver.state import FADE_MARGIN, Problem, State
from anatreg.solver.workspace import Workspace
from anatreg.transform.folding import unfold
from anatreg.transform.lattice import contract
from anatreg.transform.warp import Spline, Warp, affine_from, apply_affine

STRETCH_LIMITS = 0.2, 5.0  # a hopeless fit must still be invertible


def to_warp(state: State, space: Workspace) -> Warp:
    """From the centres' world to the data's. The parameters hold b, A and the spline s of x + b + A x + s(x)."""
    if len(state.local):
        state = state.with_waves(min(local.WAVELENGTH * float(state.local.widths.min()), state.waves.wavelength))
        state.parameters[:, AFFINE_TERMS:] += state.local.in_waves(state.coefficients, state.waves)
    parameters, waves, to_fixed, to_moving = state.parameters, state.waves, space.to_centres, space.to_data
    terms = parameters[:, :AFFINE_TERMS].cpu().numpy().astype(float)
    left, stretches, right = np.linalg.svd(np.eye(3) + terms[:, 1:])
    left[:, 2] *= np.linalg.det(left @ right)
    linear = left * stretches.clip(*STRETCH_LIMITS) @ right
    matrix = to_moving @ affine_from(linear, terms[:, 0]) @ np.linalg.inv(to_fixed)
    if not waves.bends:
        return Warp(matrix)
    # L x + s(x) = L (x + L^-1 s(x))
    weights = on_device(np.linalg.inv(linear) / waves.spacing[:, None], space.device) @ parameters[:, AFFINE_TERMS:]
    coefficients = unfold(SplineMap(waves, 3, space.device).coefficients(weights))
    unit = np.linalg.norm(to_fixed[:3, 0])
    origin = to_fixed[:3] @ np.append(waves.origin, 1)
    return Warp(matrix, Spline(coefficients.cpu().numpy(), origin, unit * waves.spacing, to_fixed[:3, :3] / unit))


def from_warp(warp: Warp, problem: Problem) -> State:
    """The reverse of `to_warp`. The centres' frame must have the axes of the warp's lattice."""
    spline, space = warp.spline, problem.space
    assert spline
    unit, from_centres = np.linalg.norm(space.to_centres[:3, 0]), np.linalg.inv(space.to_centres)
    spacing, nodes = spline.spacing / unit, np.array(spline.coefficients.shape[:3])
    low = apply_affine(from_centres, spline.origin) + BORDER * spacing
    box = Box(low, (nodes - 1 - 2 * BORDER) * spacing, FADE_MARGIN)
    waves = Waves(box, 2 * NODES_PER_HALF_WAVE * spacing.mean())
    matrices = [on_device(matrix, space.device) for matrix in waves.of_splines(spacing, nodes)]
    matrix = np.linalg.inv(space.to_data) @ warp.affine @ space.to_centres
    weights = contract(on_device(spline.coefficients, space.device), matrices)
    terms = on_device(np.c_[matrix[:3, 3], matrix[:3, :3] - np.eye(3)], space.device)
    parameters = torch.cat([terms, on_device(matrix[:3, :3] * spacing, space.device) @ weights], dim=1)
    return replace(State.at_rest(problem), waves=waves, parameters=parameters, mean=torch.zeros_like(parameters))
