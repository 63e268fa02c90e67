"""Carries space along with points that go to their targets, in smooth steps that are too small to fold it."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import grid_sample

from anatreg.devices import CPU, on_device

REACH = 3.0  # in widths
STEPS = 8  # for each width
STEEPEST = 0.6  # the largest difference between neighbouring velocities, in widths
FADING = 0.5  # the density, relative to that among the points, at which they take half of space along

Pairs = tuple[np.ndarray, np.ndarray]
"""(K, 3) places, and where each should go."""

Pairing = Callable[[np.ndarray], Pairs]
"""From where the points are now."""


class Flow:
    def __init__(self, points: np.ndarray, nodes: np.ndarray) -> None:
        """The (N, 3) `points` lead, and the (..., 3) `nodes` follow."""
        self._places = on_device(np.vstack([points, nodes.reshape(-1, 3)]), CPU)
        self.points, self.nodes = self._places.numpy()[: len(points)], self._places.numpy()[len(points) :]
        self.nodes = self.nodes.reshape(nodes.shape)

    def run(self, pairing: Pairing, widest: float, narrowest: float) -> None:
        """Each step's velocity is a Gaussian mean of the way that is left, over a width that halves."""
        for width in np.geomspace(widest, narrowest, max(1, round(np.log2(widest / narrowest)) + 1)):
            for _ in range(STEPS):
                starts, ends = pairing(self.points)
                if np.abs(ends - starts).max() < width / 5:
                    break
                self._places += _velocities(self._places, starts, ends - starts, width)


def _velocities(places: Tensor, starts: np.ndarray, ways: np.ndarray, width: float) -> Tensor:
    low = starts.min(axis=0) - REACH * width
    cubes = np.rint((starts - low) / width).astype(int)
    shape = cubes.max(axis=0) + int(REACH) + 1
    keys = np.ravel_multi_index(tuple(cubes.T), tuple(shape))
    sums = np.stack([np.bincount(keys, row, shape.prod()) for row in (*ways.T, None)], dtype=np.float32)
    sums = ndimage.gaussian_filter(sums.reshape(4, *shape), (0, 1, 1, 1), mode="constant", truncate=2.0)
    field = sums[:3] / (sums[3] + FADING * np.median(sums[3].ravel()[keys]))
    steepest = max(np.abs(np.diff(field, axis=axis)).max() for axis in (1, 2, 3)) / width
    field *= STEEPEST / max(steepest, STEEPEST)
    coordinates = ((places - on_device(low, CPU)) * on_device(2 / (width * (shape - 1)), CPU) - 1).flip(1)
    return grid_sample(on_device(field, CPU)[None], coordinates[None, None, None], align_corners=True).view(3, -1).T
