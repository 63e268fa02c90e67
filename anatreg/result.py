"""What a registration gives."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from anatreg.errors import InputError
from anatreg.files.outputs import write_result
from anatreg.geometry.anatomy import Anatomy
from anatreg.options import Options
from anatreg.points import PointPairs
from anatreg.quality.measures import Quality, measure
from anatreg.quality.uncertainty import BOUND_90
from anatreg.space import to_lps
from anatreg.transform.warp import Warp


@dataclass(frozen=True, eq=False)
class Result:
    kind: str  # "vessels" or "shape"
    moving: Anatomy = field(repr=False)  # these three are in LPS whatever `space` is
    fixed: Anatomy = field(repr=False)
    warp: Warp = field(repr=False)
    options: Options
    device: str
    seconds: dict[str, float]  # by stage
    landmarks: PointPairs | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()  # what the user should be told about the run
    space: str = "LPS"
    initial_affine: np.ndarray | None = field(default=None, repr=False)  # from fixed to moving points, in LPS

    def to_fixed(self, points: ArrayLike) -> np.ndarray:
        """Where points (..., 3) of the moving anatomy lie in the fixed one."""
        return self._leave(self.warp.to_fixed(self._enter(points)), points)

    def to_moving(self, points: ArrayLike) -> np.ndarray:
        """Where points (..., 3) of the fixed anatomy lie in the moving one."""
        return self._leave(self.warp.to_moving(self._enter(points)), points)

    def expected_error(self, points: ArrayLike) -> np.ndarray:
        """How far off to expect the transform at points (..., 3) of the fixed anatomy, such as a carried tumour."""
        return self.quality.errors.expected(self._enter(points)).reshape(np.shape(points)[:-1])

    def error_bound(self, points: ArrayLike) -> np.ndarray:
        """The error that nine points in ten stay below."""
        return BOUND_90 * self.expected_error(points)

    @cached_property
    def quality(self) -> Quality:
        """Measured on first use, through the same transform that is saved."""
        start = time.perf_counter()
        quality = measure(self.moving, self.fixed, self.warp, self.landmarks)
        self.seconds["quality"] = time.perf_counter() - start
        return quality

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes transform.h5, report.json and overlay.png. An earlier result is replaced only with `overwrite`."""
        write_result(self, Path(folder), overwrite)

    def _enter(self, points: ArrayLike) -> np.ndarray:
        if np.shape(points)[-1:] != (3,):
            raise InputError(f"Points must have the shape (N, 3), not {np.shape(points)}.")
        return to_lps(points, self.space).reshape(-1, 3)

    def _leave(self, mapped: np.ndarray, given: ArrayLike) -> np.ndarray:
        return to_lps(mapped, self.space).reshape(np.shape(given))
