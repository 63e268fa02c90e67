"""One spline that follows each body's own transform inside it, and shears in the space between them.

A flow f takes that space along without folding it. Near the bodies, what the flow has missed is added:

    s(x) = f(x) + sum_b w_b (T_b(x) - f(x)) / (1 + sum_b w_b) - x,  w_b = (1 - t_b)^2 / t_b,

where t_b is the distance from body b over the `SKIN`.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import cKDTree

from anatreg.points import OrientedPoints
from anatreg.progress import Progress
from anatreg.transform.flow import REACH, flowed
from anatreg.transform.folding import determinants, unfold
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp

NODES = 400_000
WIDTH_PER_RADIUS, WIDTH_PER_SHIFT = 0.3, 0.4  # of the flow's first steps: by the largest body, and the largest shift
SKIN = 3.0  # in node spacings
PROBES = 2000  # of a body
SAFE_DETERMINANT, EASING_ROUNDS = 0.2, 200


def blended(warps: Sequence[Warp], regions: Sequence[Sequence[OrientedPoints]], progress: Progress) -> Spline:
    """Each of `regions` holds the surfaces and vessels of one body, on the fixed side."""
    clouds = [np.vstack([_some(kind).positions for kind in region]) for region in regions]
    points, targets = (
        np.vstack(clouds),
        np.vstack([warp.to_moving(own) for warp, own in zip(warps, clouds, strict=True)]),
    )
    radius = max(np.linalg.norm(own.std(axis=0)) for own in clouds)
    width = max(WIDTH_PER_RADIUS * radius, WIDTH_PER_SHIFT * np.linalg.norm(targets - points, axis=1).max())
    low, size = points.min(axis=0) - REACH * width, np.ptp(points, axis=0) + 2 * REACH * width
    spacing = (size.prod() / NODES) ** (1 / 3)
    shape = np.ceil(size / spacing).astype(int) + 1
    nodes = low + spacing * np.moveaxis(np.indices(shape), 0, -1)
    progress("Joining", 0.0)
    flow = flowed(nodes.reshape(-1, 3), points, targets, width, spacing).reshape(nodes.shape)
    missed, weights = np.zeros_like(nodes), np.ones(shape)
    for number, (warp, region, cloud) in enumerate(zip(warps, regions, clouds, strict=True)):
        progress("Joining", 0.3 + 0.4 * number / len(warps))
        ends = np.array([cloud.min(axis=0), cloud.max(axis=0)]) - low
        first, last = (ends / spacing + [[-SKIN], [SKIN + 1]]).astype(int).clip(0, shape - 1)
        near = np.indices(last - first + 1).reshape(3, -1) + first[:, None]
        ways = (distances_outside(region, nodes[tuple(near)]) / (SKIN * spacing)).clip(1e-4)
        near, own = tuple(near[:, ways < 1]), ((1 - ways) ** 2 / ways)[ways < 1]
        missed[near] += own[:, None] * (warp.to_moving(nodes[near]) - flow[near])
        weights[near] += own
    progress("Joining", 0.7)
    coefficients = unfold(_eased(interpolating((flow + missed / weights[..., None] - nodes) / spacing)))
    return Spline(coefficients.numpy(), low - ZERO_LAYERS * spacing, np.full(3, spacing), np.eye(3))


def distances_outside(region: Sequence[OrientedPoints], points: np.ndarray) -> np.ndarray:
    """How far (N, 3) points lie from these structures: 0 inside an organ."""
    distances = np.full(len(points), np.inf)
    for kind in map(_some, region):
        gaps, nearest = cKDTree(kind.positions).query(points, eps=0.2)
        if kind.has_outside:
            heights = ((points - kind.positions[nearest]) * kind.directions[nearest]).sum(axis=1)
            gaps[heights < -gaps / 2] = 0  # past the edge of an open surface, a point is not behind it
        distances = np.minimum(distances, gaps)
    return distances


def _some(points: OrientedPoints) -> OrientedPoints:
    return points.only(slice(None, None, -(-len(points) // PROBES)))


def _eased(coefficients: torch.Tensor) -> torch.Tensor:
    """Smooths where two bodies run into each other, until they only press."""
    for _ in range(EASING_ROUNDS):
        folds = (determinants(coefficients) < SAFE_DETERMINANT).numpy()
        if not folds.any():
            break
        values = coefficients.numpy()
        near = ndimage.maximum_filter(np.pad(folds, (1, 2)), 3)
        for axis in range(3):
            np.moveaxis(near, axis, 0)[:ZERO_LAYERS] = np.moveaxis(near, axis, 0)[-ZERO_LAYERS:] = False
        values[near] = ndimage.uniform_filter(values, (3, 3, 3, 1))[near]
    return coefficients
