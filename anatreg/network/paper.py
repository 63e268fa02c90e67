"""The paper's network.

Shi, Wan and Chen, "An Unsupervised Non-rigid Registration Network for Fast Medical Shape Alignment".
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from anatreg.network.base import ShapeNetwork
from anatreg.network.clouds import Clouds, squared_distances, take
from anatreg.network.pairs import TrainingPairs

ENCODER = (3, 16, 64, 128, 256, 512)
DECODER = (256, 128, 3)


class PaperNetwork(ShapeNetwork):
    """x + MLP([x, L_moving, L_fixed]), where a shape's descriptor L is the maximum of an MLP over its points."""

    name = "paper"
    points = rough_points = 1024

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(*(_layer(inputs, outputs) for inputs, outputs in pairwise(ENCODER)))
        # The first decoder layer is split by its inputs, as the descriptors' part is the same for every point.
        self.from_position = nn.Linear(3, DECODER[0], bias=False)
        self.from_descriptors = nn.Linear(2 * ENCODER[-1], DECODER[0], bias=False)
        output = nn.Linear(*DECODER[1:])
        self.decoder = nn.Sequential(nn.BatchNorm1d(DECODER[0]), nn.ReLU(inplace=True), _layer(*DECODER[:2]), output)
        # Start from nearly no displacement, with three coordinates not drowned by a thousand descriptor values.
        nn.init.normal_(self.from_position.weight, std=1.3)
        nn.init.normal_(output.weight, std=0.0025)
        nn.init.zeros_(output.bias)

    def forward(self, moving: Clouds, fixed: Clouds, roughly: bool = False) -> Tensor:
        return self.displace(moving.positions, self.describe(moving.positions, fixed.positions))[None]

    def describe(self, moving: Tensor, fixed: Tensor) -> Tensor:
        """(B, 1024) from two (B, N, 3) shapes."""
        both = torch.cat([moving, fixed])
        descriptors = self.encoder(both.flatten(0, 1)).unflatten(0, both.shape[:2]).max(dim=1).values
        return torch.cat(descriptors.chunk(2), dim=1)

    def displace(self, points: Tensor, descriptors: Tensor) -> Tensor:
        """Where any (B, K, 3) points go."""
        hidden = self.from_position(points) + self.from_descriptors(descriptors)[:, None]
        return points + self.decoder(hidden.flatten(0, 1)).view_as(points)

    def loss(self, pairs: TrainingPairs) -> Tensor:
        return chamfer_distance(self(pairs.moving, pairs.fixed)[-1], pairs.fixed.positions).mean()


def chamfer_distance(first: Tensor, second: Tensor) -> Tensor:
    """(B,): mean_x min_y |x - y|^2 + mean_y min_x |x - y|^2, for (B, N, 3) and (B, M, 3).

    The paper's formula sums over the points, but its figures are means.
    """
    with torch.no_grad(), torch.autocast(first.device.type, enabled=False):
        distances = squared_distances(first, second)
    there, back = first - take(second, distances.min(2).indices), second - take(first, distances.min(1).indices)
    return there.square().sum(-1).mean(1) + back.square().sum(-1).mean(1)


def _layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))
