"""Run a trained network on two surfaces."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import CPU, on_device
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
    frame, count = UnitFrame.of(moving), network.rough_points if roughly else network.points
    (moving_cloud, sources), (fixed_cloud, _) = (_cloud(side, frame, count) for side in (moving, fixed))
    moved = run_network(network, moving_cloud, fixed_cloud, roughly)
    return sources, frame.leave(moved[0, : len(sources)].cpu().numpy())


@torch.inference_mode()
def run_network(network: ShapeNetwork, moving: Clouds, fixed: Clouds, roughly: bool = False) -> Tensor:
    """(1, N, 3): the answer for one pair, on the network's device."""
    device = next(network.parameters()).device
    return network(moving.to(device), fixed.to(device), roughly)[-1]


def _cloud(shape: OrientedPoints, frame: UnitFrame, count: int) -> tuple[Clouds, np.ndarray]:
    """A batch of one, sampled as in training, and its distinct points as given. Too few points are repeated."""
    candidates = shape.only(np.random.default_rng(0).permutation(len(shape))[: CANDIDATES * count])
    entered = frame.enter(candidates)
    spread = farthest_points(on_device(entered.positions[None], CPU), min(count, len(candidates)))[0].numpy()
    chosen = np.resize(spread, count)
    positions, normals = (on_device(part[None, chosen], CPU) for part in (entered.positions, entered.directions))
    signed = torch.tensor([shape.orientation is Orientation.NORMAL])
    return Clouds(positions, normals, signed), candidates.positions[spread]
