"""The one place where coordinates change between Slicer's RAS and the LPS of ITK, files and anatreg.

The change is a half turn about the third axis, so it is its own inverse and keeps a surface's outside out.
"""

import numpy as np
from numpy.typing import ArrayLike

from anatreg.errors import InputError

_SIGNS = np.array([-1.0, -1.0, 1.0, 1.0])


def flip_points(points: ArrayLike) -> np.ndarray:
    """Points or vectors (..., 3) from RAS to LPS, or back."""
    return np.asarray(points) * _SIGNS[:3]


def flip_placement(matrix: ArrayLike) -> np.ndarray:
    """A 4 x 4 map of voxel indices into RAS as one into LPS, or back."""
    return _SIGNS[:, None] * np.asarray(matrix)


def to_lps(points: ArrayLike, space: str) -> np.ndarray:
    """A float64 copy in LPS of points given in `space`, "LPS" or "RAS". It takes LPS back to `space` as well."""
    if space.upper() not in ("LPS", "RAS"):
        raise InputError(f"The coordinate system must be 'LPS' or 'RAS', not {space!r}.")
    return flip_points(points) if space.upper() == "RAS" else np.array(points, dtype=np.float64)
