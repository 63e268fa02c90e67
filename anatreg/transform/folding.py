"""Keeps a spline from folding.

A map that is the identity far away and has a positive Jacobian determinant everywhere is one to one.
"""

from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool3d

from anatreg.transform.lattice import expand, spline_slopes, spline_weights
from anatreg.transform.warp import Warp

# Floors on the determinant, by samples per node spacing. They leave room for what lies between the samples.
FLOORS = {1: 0.15, 2: 0.1}
CLEARLY_SAFE = 0.45
ROUNDS_BEFORE_SHRINKING = 30


def unfold(coefficients: Tensor) -> Tensor:
    """Smooths (A, B, C, 3) coefficients, in node spacings, just where the map comes close to folding."""
    if determinants(coefficients).min() > CLEARLY_SAFE:
        return coefficients
    blur = [_blur(size, coefficients) for size in coefficients.shape[:3]]
    for refinement, floor in FLOORS.items():
        for attempt in count():
            squeezed = determinants(coefficients, refinement) < floor
            if not squeezed.any():
                break
            near = max_pool3d(squeezed[None].float(), refinement, ceil_mode=True)
            near = torch.nn.functional.pad(near, [1, 2] * 3)
            share = (8 * expand(expand(near, blur).movedim(-1, 0), blur)).clamp_max(1)
            # More passes each round, so that a broad fold does not take hundreds.
            for _ in range(1 + attempt):
                coefficients = torch.lerp(coefficients, expand(coefficients.movedim(-1, 0), blur), share)
            if attempt >= ROUNDS_BEFORE_SHRINKING:
                coefficients = 0.8 * coefficients
    return coefficients


def determinant_range(warp: Warp) -> tuple[float, float]:
    """The least and the greatest change of volume of `warp.to_moving`, at the spline's nodes."""
    scale = float(np.linalg.det(warp.affine[:3, :3]))
    if warp.spline is None:
        return scale, scale
    least, most = determinants(torch.as_tensor(warp.spline.coefficients, dtype=torch.float32)).aminmax()
    return scale * float(least), scale * float(most)


def determinants(coefficients: Tensor, refinement: int = 1) -> Tensor:
    """The Jacobian determinant of x + s(x), `refinement` times per node spacing, from node 1 to node -3."""
    values, slopes = zip(*(_samplers(size, refinement, coefficients) for size in coefficients.shape[:3]), strict=True)
    channels = coefficients.movedim(-1, 0).contiguous()
    columns = []
    for axis in range(3):
        matrices = [slopes[other] if other == axis else values[other] for other in range(3)]
        column = [expand(channel[None], matrices)[..., 0] for channel in channels]
        column[axis] += 1
        columns.append(column)
    (a, b, c), (d, e, f), (g, h, i) = columns
    return a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g)


def _samplers(size: int, refinement: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Matrices from one axis's coefficients to the spline's values and slopes."""
    samples = torch.arange((size - 3) * refinement, device=like.device)
    nodes = (samples // refinement)[:, None] + torch.arange(4, device=like.device)
    fraction = (samples % refinement) / refinement
    empty = like.new_zeros(len(samples), size)
    return empty.scatter(1, nodes, spline_weights(fraction)), empty.scatter(1, nodes, spline_slopes(fraction))


def _blur(size: int, like: Tensor) -> Tensor:
    """[1 2 1] / 4, keeping the three outer layers at zero."""
    nodes = torch.arange(size, device=like.device)
    inner = (nodes > 2) & (nodes < size - 3)
    return (2 - (nodes[:, None] - nodes).abs()).clamp_min(0) / 4 * inner[:, None]
