"""Points given as bare numbers."""

from typing import Any

import numpy as np

from anatreg.errors import InputError
from anatreg.files.limits import check_point_count


def numbers_in(name: str, source: Any) -> np.ndarray:
    """From an array, lists or a torch tensor, which may be on a GPU or need gradients."""
    try:
        values = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
        return values.astype(np.float64, casting="same_kind" if values.dtype.kind == "c" else "unsafe", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers, which this {type(source).__name__} is not.") from error


def point_array(name: str, source: object) -> np.ndarray:
    positions = numbers_in(name, source)
    if positions.ndim != 2 or positions.shape[1] != 3:
        raise InputError(f"{name} must have the shape (N, 3), not {positions.shape}.")
    check_point_count(name, len(positions))
    return positions


def check_finite(name: str, positions: np.ndarray) -> None:
    if not np.isfinite(positions).all():
        raise InputError(f"{name} has NaN or infinite coordinates.")
