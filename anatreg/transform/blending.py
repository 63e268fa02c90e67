"""One spline that follows each body's own transform inside it, and shears in the space between them.

    s(x) = sum_b w_b (T_b(x) - x) / (1 + sum_b w_b),  w_b = (1 - t_b)^2 / t_b,

where t_b is the distance from body b over its reach. So s changes evenly across a gap, and is zero out of all reach.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import cKDTree

from anatreg.points import OrientedPoints
from anatreg.progress import Progress
from anatreg.transform.folding import determinants, unfold
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp

NODES = 400_000
REACH, REACH_PER_SHIFT = 0.8, 3.0  # in radii of the body, and in its largest displacement
PROBES = 300
SAFE_DETERMINANT = 0.2


def blended(warps: Sequence[Warp], regions: Sequence[Sequence[OrientedPoints]], progress: Progress) -> Spline:
    """Each of `regions` holds the surfaces and vessels of one body, on the fixed side."""
    clouds = [np.vstack([kind.positions for kind in region]) for region in regions]
    reaches = [_reach(warp, cloud[:: -(-len(cloud) // PROBES)]) for warp, cloud in zip(warps, clouds, strict=True)]
    boxes = np.array(
        [[own.min(axis=0) - reach, own.max(axis=0) + reach] for own, reach in zip(clouds, reaches, strict=True)]
    )
    low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    spacing = (np.prod(high - low) / NODES) ** (1 / 3)
    shape = np.ceil((high - low) / spacing).astype(int) + 1
    sums, weights = np.zeros((*shape, 3), np.float32), np.ones(shape, np.float32)
    for number, (warp, region, reach, box) in enumerate(zip(warps, regions, reaches, boxes, strict=True)):
        progress("Joining", number / len(warps) / 2)
        first, last = ((box - low) / spacing).astype(int)
        nodes = np.indices(last - first + 1).reshape(3, -1).T + first
        ways = distances_outside(region, low + spacing * nodes, reach).clip(1e-4 * reach) / reach
        nodes, ways = nodes[ways < 1], ways[ways < 1]
        places, own = low + spacing * nodes, (1 - ways) ** 2 / ways
        sums[tuple(nodes.T)] += own[:, None] * (warp.to_moving(places) - places) / spacing
        weights[tuple(nodes.T)] += own
    progress("Joining", 0.5)
    coefficients = unfold(_eased(interpolating(sums / weights[..., None])))
    return Spline(coefficients.numpy(), low - ZERO_LAYERS * spacing, np.full(3, spacing), np.eye(3))


def distances_outside(region: Sequence[OrientedPoints], points: np.ndarray, most: float = np.inf) -> np.ndarray:
    """How far (N, 3) points lie from these structures: 0 inside an organ, and at least `most` past that distance."""
    distances = np.full(len(points), np.inf)
    for kind in region:
        kind = kind.only(slice(None, None, -(-len(kind) // 2000)))
        gaps, nearest = cKDTree(kind.positions).query(points, eps=0.2)
        if kind.has_outside:
            heights = ((points - kind.positions[nearest]) * kind.directions[nearest]).sum(axis=1)
            # Past the edge of an open surface, a point is not behind it.
            gaps = np.where(np.abs(heights) > gaps / 2, np.where(heights < 0, 0, gaps), gaps)
        distances = np.minimum(distances, gaps)
    return distances


def _reach(warp: Warp, probes: np.ndarray) -> float:
    shifts = np.linalg.norm(warp.to_moving(probes) - probes, axis=1)
    return max(REACH * float(np.linalg.norm(probes.std(axis=0))), REACH_PER_SHIFT * float(shifts.max()))


def _eased(coefficients: torch.Tensor) -> torch.Tensor:
    """Smooths where two bodies run into each other, until they only press."""
    for _ in range(200):
        folds = (determinants(coefficients) < SAFE_DETERMINANT).numpy()
        if not folds.any():
            break
        values = coefficients.numpy()
        near = ndimage.maximum_filter(np.pad(folds, (1, 2)), 3)
        for axis in range(3):
            np.moveaxis(near, axis, 0)[:ZERO_LAYERS] = np.moveaxis(near, axis, 0)[-ZERO_LAYERS:] = False
        values[near] = ndimage.uniform_filter(values, (3, 3, 3, 1))[near]
    return coefficients
