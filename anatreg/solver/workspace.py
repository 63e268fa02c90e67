"""The space that a fit works in: the larger side's principal frame, with its radius as the unit."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, columns
from anatreg.clouds.framed import Framed
from anatreg.points import OrientedPoints, in_order, main_points
from anatreg.pose.hypotheses import Hypothesis
from anatreg.transform.warp import affine_from, apply_affine


@dataclass(frozen=True)
class CloudPair:
    """The structures of one kind, vessels or surfaces."""

    centres: Cloud
    data: Cloud
    spacings: np.ndarray  # (P,), between the samples of each structure's sparser side
    are_curves: bool  # samples of centerlines, rather than bare points


@dataclass(frozen=True)
class Workspace:
    """The field takes the centres to the data."""

    pairs: tuple[CloudPair, ...]
    to_centres: np.ndarray  # (4, 4), into the world of the side that gives the centres
    to_data: np.ndarray
    is_whole: bool
    small_gives_centres: bool

    @classmethod
    def of(cls, small: Framed, large: Framed, pose: Hypothesis, small_gives_centres: bool) -> "Workspace":
        if not pose.is_whole:  # where a view ends is not anatomy
            small, large = small.without_ends(), large.without_ends()
        to_large = large.to_world
        to_small = np.linalg.inv(pose.matrix) @ to_large
        placing = np.linalg.inv(to_small) @ small.to_world
        pairs = []
        for own, other in zip(small.kinds, large.kinds, strict=True):
            spacings = np.maximum(own.spacings * np.linalg.norm(placing[:3, 0]), other.spacings)
            centres, data = in_order(own.cloud.moved(placing), other.cloud, small_gives_centres)
            pairs.append(CloudPair(centres, data, spacings, own.is_curves or other.is_curves))
        to_centres, to_data = in_order(to_small, to_large, small_gives_centres)
        return cls(tuple(pairs), to_centres, to_data, pose.is_whole, small_gives_centres)

    @property
    def device(self) -> torch.device:
        return self.pairs[0].centres.positions.device

    def turned_to(self, axes: np.ndarray) -> "Workspace":
        """In a frame with these (3, 3) axes of the centres' world."""
        turn = affine_from(self.to_centres[:3, :3].T @ axes / np.linalg.norm(self.to_centres[:3, 0]), np.zeros(3))
        pairs = tuple(
            replace(one, centres=one.centres.moved(turn.T), data=one.data.moved(turn.T)) for one in self.pairs
        )
        return replace(self, pairs=pairs, to_centres=self.to_centres @ turn, to_data=self.to_data @ turn)

    def cloud_of(self, points: OrientedPoints, to_world: np.ndarray) -> Cloud:
        """Other points of one side. `to_world` is `to_centres` or `to_data`."""
        unit = float(np.linalg.norm(to_world[:3, 0]))
        points = points if self.is_whole else main_points(points)
        return Cloud.of(points, self.device, to_world[:3, 3], unit, to_world[:3, :3] / unit)

    def enter(self, pairs: tuple[np.ndarray, np.ndarray]) -> tuple[Tensor, Tensor]:
        """From (N, 3) points of the smaller and the larger side, to (3, N) points of the field and their shifts."""
        of_centres, of_data = in_order(*pairs, self.small_gives_centres)
        starts = apply_affine(np.linalg.inv(self.to_centres), of_centres)
        ends = apply_affine(np.linalg.inv(self.to_data), of_data)
        return columns(starts, self.device), columns(ends - starts, self.device)
