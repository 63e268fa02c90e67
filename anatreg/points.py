"""Oriented points: what geometry hands to the registration methods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


class Orientation(Enum):
    """What the direction at a point means."""

    TANGENT = "tangent"  # along a centerline; no sign
    NORMAL = "normal"  # out of a surface
    UNSIGNED_NORMAL = "unsigned normal"  # across a surface whose outside is unknown


@dataclass(frozen=True)
class OrientedPoints:
    """Samples of a centerline or a surface, in LPS and the input's own unit of length."""

    positions: np.ndarray  # (N, 3)
    directions: np.ndarray  # (N, 3), unit length
    weights: np.ndarray  # (N,), the length of vessel or area of surface that each point stands for
    orientation: Orientation
    radii: np.ndarray | None = None  # (N,), where the vessel's width is known
    edges: np.ndarray | None = None  # (E, 2), neighbours along a centerline; None for a bare cloud
    parts: np.ndarray | None = None  # (N,): a point matches only its own part; part ~k is where part k ends
    outward: bool = False  # the normals point out, though they are compared without sign since the other side's do not
    outward_parts: tuple[int, ...] = ()  # where that holds for some parts only

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def has_outside(self) -> bool:
        if self.outward or self.orientation is Orientation.NORMAL:
            return True
        parts = parts_of(self) if self.outward_parts else None
        return parts is not None and bool(np.isin(np.maximum(parts, ~parts), self.outward_parts).all())

    def unsigned(self) -> "OrientedPoints":
        """A surface whose normals are to be compared without their sign."""
        return replace(self, orientation=Orientation.UNSIGNED_NORMAL, outward=self.has_outside)

    @property
    def centre(self) -> np.ndarray:
        return np.average(self.positions, axis=0, weights=self.weights)

    @property
    def opening(self) -> float:
        """The length of the mean outward normal: 0 for a closed surface, and 1 for a flat one."""
        return float(np.linalg.norm(np.average(self.directions, axis=0, weights=self.weights)))

    def only(self, kept: np.ndarray | slice) -> "OrientedPoints":
        """The points that `kept` picks, without connectivity."""
        radii, parts = (None if values is None else values[kept] for values in (self.radii, self.parts))
        arrays = self.positions[kept], self.directions[kept], self.weights[kept]
        return OrientedPoints(*arrays, self.orientation, radii, None, parts, self.outward, self.outward_parts)

    def keeping(self, kept: np.ndarray) -> "OrientedPoints":
        """The points where `kept` is true, with the edges among them."""
        edges = None if self.edges is None else (np.cumsum(kept) - 1)[self.edges[kept[self.edges].all(axis=1)]]
        return replace(self.only(kept), edges=edges)


Structures = tuple[OrientedPoints, ...]
"""One side: its surfaces, its vessels, or both in that order. No part's number is in both."""


def joined(parts: Mapping[int, OrientedPoints]) -> OrientedPoints:
    """One cloud from several of the same orientation, each marked with its key."""
    clouds = list(parts.values())
    starts = np.cumsum([0, *map(len, clouds)])
    radii = [cloud.radii for cloud in clouds if cloud.radii is not None]
    edges = [cloud.edges + start for cloud, start in zip(clouds, starts, strict=False) if cloud.edges is not None]
    outward = tuple(part for part, cloud in parts.items() if part >= 0 and cloud.has_outside)
    return OrientedPoints(
        np.vstack([cloud.positions for cloud in clouds]),
        np.vstack([cloud.directions for cloud in clouds]),
        np.concatenate([cloud.weights for cloud in clouds]),
        clouds[0].orientation,
        np.concatenate(radii) if len(radii) == len(clouds) else None,
        np.vstack(edges) if edges else None,
        np.repeat(list(parts), np.diff(starts)),
        len(outward) == sum(part >= 0 for part in parts),
        outward,
    )


def in_order(first: Item, second: Item, is_kept: bool) -> tuple[Item, Item]:
    """The two as they are, or else swapped."""
    return (first, second) if is_kept else (second, first)


def parts_of(points: OrientedPoints) -> np.ndarray:
    return np.zeros(len(points), int) if points.parts is None else points.parts


def main_points(points: OrientedPoints) -> OrientedPoints:
    """The points less any rims and cut faces."""
    return points if points.parts is None or points.parts.min() >= 0 else points.only(points.parts >= 0)


@dataclass(frozen=True)
class PointPairs:
    """Places that are known, or guessed, to correspond."""

    moving: np.ndarray  # (N, 3)
    fixed: np.ndarray  # (N, 3)
    names: tuple[str, ...] = ()

    def name(self, index: int) -> str:
        return self.names[index] if self.names else str(index + 1)

    def only(self, indices: np.ndarray) -> "PointPairs":
        return PointPairs(self.moving[indices], self.fixed[indices], tuple(map(self.name, indices)))
