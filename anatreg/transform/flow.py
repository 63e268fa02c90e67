"""Carries space along with points that go to their targets, in smooth steps that are too small to fold it."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import grid_sample

from anatreg.devices import CPU, on_device

REACH = 3.0  # in widths
STEPS = 10  # for each width
STEEPEST = 0.6  # the largest difference between neighbouring velocities, in cells
FADING = 0.03  # the density, relative to that inside the points, at which they take half of space along


def flowed(nodes: np.ndarray, points: np.ndarray, targets: np.ndarray, widest: float, narrowest: float) -> np.ndarray:
    """Where (N, 3) `nodes` end up. Each step's velocity is a Gaussian mean of the way that the points have left."""
    places, goals, width = on_device(np.vstack([points, nodes]), CPU), on_device(targets, CPU), widest
    while width >= narrowest:
        for _ in range(STEPS):
            ways = goals - places[: len(goals)]
            if ways.norm(dim=1).max() < width / 4:
                break
            places += _velocities(places, ways, width)
        width /= 2
    return places[len(goals) :].numpy()


def _velocities(places: Tensor, ways: Tensor, width: float) -> Tensor:
    """At (N, 3) `places`, the first of which have these `ways` to go."""
    points = places[: len(ways)].numpy()
    low = points.min(axis=0) - REACH * width
    cubes = np.rint((points - low) / width).astype(int)
    shape = cubes.max(axis=0) + int(REACH) + 1
    keys = np.ravel_multi_index(tuple(cubes.T), tuple(shape))
    sums = np.stack([np.bincount(keys, row, shape.prod()) for row in (*ways.numpy().T, None)], dtype=np.float32)
    sums = ndimage.gaussian_filter(sums.reshape(4, *shape), (0, 1, 1, 1), mode="constant", truncate=2.0)
    field = sums[:3] / (sums[3] + FADING * np.median(sums[3].ravel()[keys]))
    steepest = max(np.abs(np.diff(field, axis=axis)).max() for axis in (1, 2, 3)) / width
    field *= STEEPEST / max(steepest, STEEPEST)
    coordinates = ((places - on_device(low, CPU)) * on_device(2 / (width * (shape - 1)), CPU) - 1).flip(1)
    return grid_sample(on_device(field, CPU)[None], coordinates[None, None, None], align_corners=True).view(3, -1).T
