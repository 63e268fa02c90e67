"""How much of each side the other one shows, and how closely."""

import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots, every_nth
from anatreg.clouds.neighbours import nearest_of_few, ranking_distances
from anatreg.points import Orientation

VIEW = 0.2  # in radii: further than this from the other side, a point is out of its view
USUAL_UNSEEN = 0.05
USUAL_UNSEEN_IF_CLOSED = 0.3  # two closed surfaces seldom differ in coverage, but often in shape
CLOSED_GAP = 0.02  # the length of the mean normal
PROBES, ENOUGH_TO_SEE = 400, 2000


def unseen_shares(first: Cloud, second: Cloud) -> tuple[float, float]:
    """The share of each that lies out of the other's view, beyond what two whole shapes leave."""
    shares = [_unseen(first, second), _unseen(second, first)]
    gaps = [_mean_normal(cloud) for cloud in (first, second) if cloud.orientation is Orientation.NORMAL]
    one, other, *lengths = torch.stack([*shares, *gaps]).tolist()
    usual = USUAL_UNSEEN_IF_CLOSED if max(lengths, default=1) < CLOSED_GAP else USUAL_UNSEEN
    return max(0, one - usual), max(0, other - usual)


def typical_gap(positions: Tensor, surface: Cloud) -> float:
    """The median distance of (3, N) `positions` from a surface, along its normals."""
    probes = positions[:, every_nth(positions.shape[1], PROBES // 2)]
    nearest = nearest_of_few(probes, surface.positions)
    return float(dots(probes - surface.positions[:, nearest], surface.directions[:, nearest]).abs().median())


def _mean_normal(cloud: Cloud) -> Tensor:
    return (cloud.directions @ cloud.amounts).norm() / cloud.amounts.sum()


def _unseen(cloud: Cloud, others: Cloud) -> Tensor:
    some = every_nth(len(cloud), PROBES)
    probes, amounts = cloud.positions[:, some], cloud.amounts[some]
    least = ranking_distances(probes, others.positions[:, every_nth(len(others), ENOUGH_TO_SEE)]).amin(1)
    return (amounts * (least + dots(probes, probes) > VIEW**2)).sum() / amounts.sum()
