"""Run a trained network on two surfaces."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from anatreg.network.base import ShapeNetwork
from anatreg.network.clouds import CANDIDATES, Clouds, UnitFrame, farthest_points
from anatreg.network.weights import read_weights
from anatreg.points import Orientation, OrientedPoints

GENERAL_WEIGHTS = Path(__file__).with_name("general.pt")


def load_network(weights: Path | None, device: torch.device) -> ShapeNetwork:
    """The network in a weight file, or the shipped one. A file is read again only if it has changed."""
    path = Path(weights or GENERAL_WEIGHTS)
    return _cached_network(path.absolute(), path.stat().st_mtime_ns if path.exists() else None, device)


@lru_cache(maxsize=4)
def _cached_network(path: Path, modified: int | None, device: torch.device) -> ShapeNetwork:
    return read_weights(path).network.to(device)


def predict_displacements(
    network: ShapeNetwork, moving: OrientedPoints, fixed: OrientedPoints, *, roughly: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """(K, 3) of the moving points, evenly spread, and (K, 3) where they go. The two must be rigidly pre-aligned."""
    frame, device = UnitFrame.of(moving), next(network.parameters()).device
    count = network.rough_points if roughly else network.points
    (moving_cloud, chosen), (fixed_cloud, _) = (_cloud(frame.enter(side), count) for side in (moving, fixed))
    with torch.no_grad():
        moved = network(moving_cloud.to(device), fixed_cloud.to(device))[-1, 0]
    distinct = min(len(moving), count)
    return moving.positions[chosen[:distinct]], frame.leave(moved[:distinct].cpu().numpy())


def _cloud(shape: OrientedPoints, count: int) -> tuple[Clouds, np.ndarray]:
    """A batch of one, sampled as in training, and the indices of its points. Too few points are repeated."""
    candidates = np.random.default_rng(0).permutation(len(shape))[: CANDIDATES * count]
    spread = farthest_points(torch.tensor(shape.positions[None, candidates]), min(count, len(candidates)))
    chosen = np.resize(candidates[spread[0].numpy()], count)
    positions, normals = (torch.tensor(part[None, chosen]).float() for part in (shape.positions, shape.directions))
    return Clouds(positions, normals, torch.tensor([shape.orientation is Orientation.NORMAL])), chosen
