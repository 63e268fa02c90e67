"""Landmark pairs with their names, so that each one's residual can be listed."""

from dataclasses import dataclass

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
