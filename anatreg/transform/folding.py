"""Keeps a spline from folding.

A map that is the identity far away and has a positive Jacobian determinant everywhere is one to one.
"""

from functools import lru_cache
from itertools import count

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import CPU
from anatreg.threads import one_thread
from anatreg.transform.lattice import ZERO_LAYERS, expand, spline_slopes, spline_weights
from anatreg.transform.warp import Warp

# Floors on the determinant, by samples per node spacing. They leave room for what lies between the samples.
FLOORS = {1: 0.15, 2: 0.1}
CLEARLY_SAFE = 0.4
AIM_ABOVE_FLOOR = 0.12
ROUNDS_BEFORE_SHRINKING = 60
BLUR_PASSES = 2
EASED, EASING_ROUNDS = 0.16, 100


def unfold(coefficients: Tensor) -> Tensor:
    """Changes (A, B, C, 3) coefficients, in node spacings, as little as it takes to lift the determinant off zero."""
    if _is_gentle(coefficients):
        return coefficients
    for refinement, floor in FLOORS.items():
        step = torch.zeros_like(coefficients)
        for attempt in count():
            found = determinants(coefficients, refinement)
            least = float(found.min())
            if least > CLEARLY_SAFE:
                return coefficients
            if not least < floor:
                break
            if attempt < ROUNDS_BEFORE_SHRINKING:
                step = 0.6 * step + _lift(coefficients, found, refinement, floor + AIM_ABOVE_FLOOR)
                coefficients = coefficients + step
            else:
                coefficients = 0.9 * coefficients  # only a hopeless fit gets here; it ends at the identity at worst
        # Most fits need no lift between the nodes, and a look around the low ones shows that.
        low = torch.nonzero(~(found > CLEARLY_SAFE)) // refinement
        if determinants(coefficients[_region_around(low)], 2).min() >= FLOORS[2]:
            break
    return coefficients


def eased(coefficients: Tensor) -> Tensor:
    """Smooths, in place, the nodes where host coefficients fold. It does most of `unfold`'s work far sooner."""
    values, shape = coefficients.numpy().reshape(-1, 3), coefficients.shape[:3]
    offsets = np.indices((3, 3, 3)).reshape(3, -1).T - 1
    around = offsets @ [shape[1] * shape[2], shape[2], 1]
    beside, across = around[np.abs(offsets).sum(axis=1) <= 1], (4 - 3 * np.abs(offsets)) / 6
    slopes = (offsets / 2 * across.prod(axis=1, keepdims=True) / across).astype(np.float32)  # of the spline at a node
    is_free = np.pad(np.ones(np.subtract(shape, 2 * ZERO_LAYERS), bool), ZERO_LAYERS).ravel()
    nodes = np.flatnonzero(np.pad((determinants(coefficients) < EASED).numpy(), (1, 2)))
    for _ in range(EASING_ROUNDS):
        nodes = nodes[is_free[nodes]]
        folds = nodes[np.linalg.det(np.eye(3) + slopes.T @ values[nodes[:, None] + around]) < EASED]
        if not len(folds):
            break
        nodes = np.unique(folds[:, None] + beside)
        nodes = nodes[is_free[nodes]]
        values[nodes] += 0.7 * (values[nodes[:, None] + beside].mean(axis=1) - values[nodes])
        nodes = np.unique(nodes[:, None] + beside)
    return coefficients


def _is_gentle(coefficients: Tensor) -> bool:
    """A quick proof that nothing is near folding. No slope of a B-spline exceeds the differences of its coefficients.

    If r is the spectral radius of the matrix of these bounds, the determinant is at least (1 - r)^3 everywhere.
    """
    channels = coefficients.movedim(-1, 0).contiguous()
    bounds = torch.stack([channels.diff(dim=axis).abs_().flatten(1).amax(1) for axis in (1, 2, 3)]).cpu().numpy()
    return bool(np.isfinite(bounds).all() and (1 - np.abs(np.linalg.eigvals(bounds)).max()) ** 3 > FLOORS[1])


def _region_around(nodes: Tensor) -> tuple[slice, ...]:
    """The coefficients that act at and near (N, 3) `nodes`, counted as `determinants` does."""
    first, last = (nodes.amin(0) - BLUR_PASSES).clamp_min(0).tolist(), (nodes.amax(0) + 4 + BLUR_PASSES).tolist()
    return tuple(slice(a, b) for a, b in zip(first, last, strict=True))


def _lift(coefficients: Tensor, found: Tensor, refinement: int, aim: float) -> Tensor:
    """A smooth Newton step on the squared shortfall of the determinant, worked out around the low places only."""
    region = _region_around(torch.nonzero(found < aim) // refinement)
    with torch.inference_mode(False), torch.enable_grad():
        near = coefficients[region].clone().requires_grad_()
        shortfall = (aim - determinants(near, refinement)).clamp_min(0).square().sum() / 2
        downhill = -torch.autograd.grad(shortfall, near)[0]
    blur = [_blur(size, coefficients)[rows, rows] for size, rows in zip(coefficients.shape, region, strict=False)]
    direction = expand(downhill.movedim(-1, 0), blur)
    step = torch.zeros_like(coefficients)
    step[region] = direction * (shortfall.detach() / (direction * downhill).sum().clamp_min(1e-12))
    return step / step.abs().max().clamp_min(1)


@one_thread()
def determinant_range(warp: Warp) -> tuple[float, float]:
    """The least and the greatest change of volume of `warp.to_moving`, at the spline's nodes."""
    scale = abs(float(np.linalg.det(warp.affine[:3, :3])))  # a mirror is no fold
    if warp.spline is None:
        return scale, scale
    least, most = determinants(torch.as_tensor(warp.spline.coefficients, dtype=torch.float32)).aminmax()
    return scale * float(least), scale * float(most)


def determinants(coefficients: Tensor, refinement: int = 1) -> Tensor:
    """The Jacobian determinant of x + s(x), `refinement` times per node spacing, from node 1 to node -3."""
    samplers = (_samplers(size, refinement, coefficients.device) for size in coefficients.shape[:3])
    values, slopes = zip(*samplers, strict=True)
    channels = coefficients.movedim(-1, 0).contiguous()
    entries = []
    for axis in range(3):
        matrices = [slopes[other] if other == axis else values[other] for other in range(3)]
        entries += [expand(channel[None], matrices)[..., 0] for channel in channels]
    a, b, c, d, e, f, g, h, i = entries
    a, e, i = a + 1, e + 1, i + 1
    return a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g)


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # `_lift` differentiates through them
def _samplers(size: int, refinement: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Matrices from one axis's coefficients to the spline's values and slopes."""
    samples = torch.arange((size - 3) * refinement, device=CPU)
    nodes = (samples // refinement)[:, None] + torch.arange(4, device=CPU)
    fraction = (samples % refinement) / refinement
    empty = fraction.new_zeros(len(samples), size)
    values, slopes = (empty.scatter(1, nodes, basis(fraction)).to(device) for basis in (spline_weights, spline_slopes))
    return values, slopes


def _blur(size: int, like: Tensor) -> Tensor:
    """A binomial filter that leaves the outer layers at zero."""
    nodes = torch.arange(size, device=like.device)
    inner = (nodes >= ZERO_LAYERS) & (nodes < size - ZERO_LAYERS)
    once = (2 - (nodes[:, None] - nodes).abs()).clamp_min(0) / 4 * inner[:, None] * inner
    return torch.linalg.matrix_power(once, BLUR_PASSES)
