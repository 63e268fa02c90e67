"""Oriented points: what geometry hands to the registration methods."""

from dataclasses import dataclass
from enum import Enum

import numpy as np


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
    parts: np.ndarray | None = None  # (N,), integers; a point matches only those of the same part

    def __len__(self) -> int:
        return len(self.positions)


@dataclass(frozen=True)
class PointPairs:
    """Places that are known, or guessed, to correspond."""

    moving: np.ndarray  # (N, 3)
    fixed: np.ndarray  # (N, 3)
