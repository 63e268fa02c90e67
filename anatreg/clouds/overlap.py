"""How much of each side the other one shows, and how closely."""

import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots, every_nth
from anatreg.clouds.neighbours import nearest_of_few, ranking_distances

VIEW = 0.2  # in radii: further than this from the other side, a point is out of its view
PROBES, ENOUGH_TO_SEE = 400, 2000


def unseen_shares(first: Cloud, second: Cloud) -> tuple[float, float]:
    """The share of each that lies out of the other's view."""
    one, other = torch.stack([_unseen(first, second), _unseen(second, first)]).tolist()
    return one, other


def typical_gap(positions: Tensor, surface: Cloud) -> float:
    """The median distance of (3, N) `positions` from a surface, along its normals."""
    probes = positions[:, every_nth(positions.shape[1], PROBES // 2)]
    nearest = nearest_of_few(probes, surface.positions)
    return float(dots(probes - surface.positions[:, nearest], surface.directions[:, nearest]).abs().median())


def _unseen(cloud: Cloud, others: Cloud) -> Tensor:
    some = every_nth(len(cloud), PROBES)
    probes, amounts = cloud.positions[:, some], cloud.amounts[some]
    least = ranking_distances(probes, others.positions[:, every_nth(len(others), ENOUGH_TO_SEE)]).amin(1)
    return (amounts * (least + dots(probes, probes) > VIEW**2)).sum() / amounts.sum()
