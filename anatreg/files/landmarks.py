"""Landmark pairs."""

from os import PathLike

import numpy as np

from anatreg.points import PointPairs
from anatreg.space import to_lps

LandmarkSource = str | PathLike[str] | np.ndarray


def load_landmark_pairs(moving: LandmarkSource | None, fixed: LandmarkSource | None, space: str) -> PointPairs | None:
    if moving is None and fixed is None:
        return None
    return PointPairs(to_lps(moving, space), to_lps(fixed, space))
