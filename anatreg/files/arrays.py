"""Points given as bare numbers."""

import numpy as np

from anatreg.errors import InputError
from anatreg.files.limits import check_point_count


def point_array(name: str, source: object) -> np.ndarray:
    try:
        positions = np.asarray(source, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be (N, 3) numbers, which this {type(source).__name__} is not.") from error
    if positions.ndim != 2 or positions.shape[1] != 3:
        raise InputError(f"{name} must have the shape (N, 3), not {positions.shape}.")
    check_point_count(name, len(positions))
    return positions


def check_finite(name: str, positions: np.ndarray) -> None:
    if not np.isfinite(positions).all():
        raise InputError(f"{name} has NaN or infinite coordinates.")
