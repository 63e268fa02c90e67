"""What a registration gives."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from anatreg.errors import InputError
from anatreg.files.arrays import numbers_in
from anatreg.files.outputs import write_result
from anatreg.maps.maps import Maps, Reference
from anatreg.quality.advice import best_landmark
from anatreg.quality.outlook import outlook_at
from anatreg.record import Record
from anatreg.space import to_lps
from anatreg.transform.warp import affine_from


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
        return self._at(points, self.quality.errors.bound, ())

    def error_covariance(self, points: ArrayLike) -> np.ndarray:
        """(..., 3, 3): the error with its directions. Its trace is the square of `expected_error`."""
        axes = to_lps(np.eye(3), self.space)
        return axes @ self._at(points, self.quality.errors.covariances, (3, 3)) @ axes

    def margin(self, points: ArrayLike) -> float:
        """By how much to grow a carried structure, given by points of its surface, to hold it nine times in ten."""
        return float(self.quality.errors.bound(self._finite("Points", points)).max())

    def summary(self, targets: ArrayLike | Mapping[str, ArrayLike] | None = None) -> str:
        """The verdict and the error, in a line. `targets` are carried points, or several sets of them by name."""
        quality = self.quality
        if targets is None:
            return quality.headline(quality.outlook)
        named = targets if isinstance(targets, Mapping) else {"": targets}
        if not named:
            raise InputError("There are no targets.")
        return quality.headline(
            outlook_at({str(name): self._finite("Targets", named[name]) for name in named}, quality.errors)
        )

    def advised_landmark(self, targets: ArrayLike | None = None, candidates: ArrayLike | None = None) -> np.ndarray:
        """The point of the fixed side at which one more guiding pair would cut the error at the `targets` most.

        It is one of the `candidates`, which by default lie all over the surfaces and vessels of both sides.
        """
        quality = self.quality
        wanted = quality.targets if targets is None else self._finite("Targets", targets)
        offered = quality.errors.outline if candidates is None else self._finite("Candidates", candidates)
        return to_lps(offered[best_landmark(quality.errors, wanted, offered)], self.space)

    @property
    def doubted_place(self) -> np.ndarray | None:
        """The point of the fixed side to look at, unless the verdict is good."""
        return to_lps(doubt.place, self.space) if (doubt := self.quality.doubt) else None

    @property
    def rivals(self) -> list[np.ndarray]:
        """Other poses that fit, the most probable first. Each is a 4 x 4 array for `initial_transform`."""
        axes = affine_from(to_lps(np.eye(3), self.space), np.zeros(3))
        return [axes @ np.linalg.inv(rival.affine) @ axes for rival in self.pose.close_rivals]

    def maps(self, reference: Reference | None = None, *, side: str = "fixed", spacing: float | None = None) -> Maps:
        """Displacement, volume change, strain and expected error on the grid of `reference`, an image of `side`."""
        return Maps.of(self, reference, side, spacing)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the transform, its expected error, a report and a picture. Only `overwrite` replaces earlier ones."""
        write_result(self, Path(folder), overwrite)

    def _finite(self, name: str, points: ArrayLike) -> np.ndarray:
        """(N, 3), in LPS."""
        points = _checked(name, points).reshape(-1, 3)
        if not len(points) or not np.isfinite(points).all():
            raise InputError(f"{name} must hold at least one point, and only finite numbers.")
        return to_lps(points, self.space)

    def _at(
        self, points: ArrayLike, function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
    ) -> np.ndarray:
        """`function` takes (N, 3) in LPS, and gives (N, *shape)."""
        points = _checked("Points", points)
        finite, values = np.isfinite(points).all(axis=-1), np.full(points.shape[:-1] + shape, np.nan)
        if finite.any():
            values[finite] = function(to_lps(points[finite], self.space))
        return values


def _checked(name: str, points: ArrayLike) -> np.ndarray:
    points = numbers_in(name, points)
    if points.shape[-1:] != (3,):
        raise InputError(f"{name} must have the shape (N, 3), not {points.shape}.")
    return points
