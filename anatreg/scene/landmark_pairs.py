"""Landmark pairs with their names, so that each one's residual can be listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anatreg.errors import InputError
from anatreg.files.landmarks import pair_landmarks
from anatreg.scene.nodes import Node
from anatreg.scene.structures import landmarks_of
from anatreg.scene.translation import tr as _
from anatreg.space import flip_points


@dataclass(frozen=True)
class LandmarkPair:
    """In world RAS and mm."""

    name: str
    moving: list[float]
    fixed: list[float]
    use: str  # "check" only measures; "guide" and "correction" pull the fit
    residual: float | None = None  # from where the result takes the moving point, to the fixed one
    left_out: float | None = None  # for one that pulls the fit: the same, as estimated for a fit without it
    disagrees: bool = False  # with the anatomy and the other pairs


def landmark_pairs(moving: Node | np.ndarray | None, fixed: Node | np.ndarray | None, use: str) -> list[LandmarkPair]:
    if (moving is None) != (fixed is None):
        raise InputError(_("Landmarks must be given for both sides, or for neither."))
    if moving is None:
        return []
    first = landmarks_of(moving, "moving")
    paired = pair_landmarks(first, landmarks_of(fixed, "fixed"))
    names = {tuple(place): first.labels[index] or str(index + 1) for index, place in enumerate(first.positions)}
    columns = paired.moving, flip_points(paired.moving).tolist(), flip_points(paired.fixed).tolist()
    return [LandmarkPair(names[tuple(key)], start, end, use) for key, start, end in zip(*columns, strict=True)]


def landmark_arrays(pairs: Sequence[LandmarkPair]) -> dict[str, Any]:
    """As the arguments that give these pairs."""
    return {
        f"{side}_landmarks": np.array([getattr(pair, side) for pair in pairs]) if pairs else None
        for side in ("moving", "fixed")
    }


def twin_of(pair: LandmarkPair, others: Sequence[LandmarkPair]) -> LandmarkPair | None:
    """The one with the same use and places."""
    places = [pair.moving, pair.fixed]
    same = (one for one in others if one.use == pair.use and np.allclose([one.moving, one.fixed], places, atol=0.01))
    return next(same, None)
