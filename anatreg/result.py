"""What a registration gives."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from anatreg.errors import InputError
from anatreg.files.arrays import numbers_in
from anatreg.files.outputs import write_result
from anatreg.maps.maps import Maps, Reference
from anatreg.quality.uncertainty import BOUND_90
from anatreg.record import Record
from anatreg.space import to_lps


class Result(Record):
    """Its methods take and give points in `space`. A point that is NaN or infinite gives NaN."""

    def to_fixed(self, points: ArrayLike) -> np.ndarray:
        """Where points (..., 3) of the moving anatomy lie in the fixed one."""
        return to_lps(self._at(points, self.warp.to_fixed, (3,)), self.space)

    def to_moving(self, points: ArrayLike) -> np.ndarray:
        """Where points (..., 3) of the fixed anatomy lie in the moving one."""
        return to_lps(self._at(points, self.warp.to_moving, (3,)), self.space)

    def expected_error(self, points: ArrayLike) -> np.ndarray:
        """How far off to expect the transform at points (..., 3) of the fixed anatomy, such as a carried tumour."""
        return self._at(points, self.quality.errors.expected, ())

    def error_bound(self, points: ArrayLike) -> np.ndarray:
        """The error that nine points in ten stay below."""
        return BOUND_90 * self.expected_error(points)

    def maps(self, reference: Reference | None = None, *, side: str = "fixed", spacing: float | None = None) -> Maps:
        """Displacement, volume change, strain and expected error on the grid of `reference`, an image of `side`."""
        return Maps.of(self, reference, side, spacing)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the transform, its expected error, a report and a picture. Only `overwrite` replaces earlier ones."""
        write_result(self, Path(folder), overwrite)

    def _at(
        self, points: ArrayLike, function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
    ) -> np.ndarray:
        """`function` takes (N, 3) in LPS, and gives (N, *shape)."""
        points = numbers_in("Points", points)
        if points.shape[-1:] != (3,):
            raise InputError(f"Points must have the shape (N, 3), not {points.shape}.")
        finite, values = np.isfinite(points).all(axis=-1), np.full(points.shape[:-1] + shape, np.nan)
        if finite.any():
            values[finite] = function(to_lps(points[finite], self.space))
        return values
