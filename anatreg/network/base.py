"""What training and inference need from an architecture."""

from typing import ClassVar

from torch import Tensor, nn

from anatreg.network.clouds import Clouds
from anatreg.network.pairs import TrainingPairs


class ShapeNetwork(nn.Module):
    """Predicts where the points of one surface go on another."""

    name: ClassVar[str]  # in weight files and on the command line
    points: ClassVar[int]  # read from each side when predicting
    rough_points: ClassVar[int]  # enough for a guess that will be refined

    def forward(self, moving: Clouds, fixed: Clouds, roughly: bool = False) -> Tensor:
        """(S, B, N, 3): the moving points after each of S steps. The last is the answer."""
        raise NotImplementedError

    def loss(self, pairs: TrainingPairs) -> Tensor:
        """The number that training lowers."""
        raise NotImplementedError
