"""The expected error on a coarse grid: small enough to keep with a result, and quick to look up anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import map_coordinates

from anatreg.errors import InputError
from anatreg.files.grid import Grid, layers_of
from anatreg.files.images import read_image, write_image

if TYPE_CHECKING:
    from anatreg.record import Record

VOXELS = 30_000
MARGIN = 0.2  # of the anatomy's largest side, all round
POINTS_FOR_THE_BOX = 2_000

ExpectedError = Callable[[np.ndarray], np.ndarray]
"""From (N, 3) points of the fixed side to (N,) lengths."""


@dataclass(frozen=True)
class ErrorGrid:
    """On the fixed side. Files hold it in LPS."""

    grid: Grid
    expected: np.ndarray  # (K, J, I)

    @classmethod
    def around(cls, box: np.ndarray, expected_error: ExpectedError) -> "ErrorGrid":
        """`box` holds the anatomy's lowest and highest corner."""
        low, high = box
        margin = MARGIN * (high - low).max()
        sides = high - low + 2 * margin
        spacing = float(sides.prod() / VOXELS) ** (1 / 3)
        grid = Grid(np.ceil(sides / spacing).astype(int) + 1, low - margin, spacing * np.eye(3))
        points = grid.points(np.indices(tuple(grid.size)).T)
        return cls(grid, expected_error(points.reshape(-1, 3)).reshape(points.shape[:3]))

    @classmethod
    def of(cls, result: "Record") -> "ErrorGrid":
        """In LPS, around both sides after registration."""
        moving, fixed = (
            np.vstack([one.points.positions for one in side.members.values()]) for side in (result.moving, result.fixed)
        )
        both = np.vstack([result.warp.to_fixed(moving[:: 1 + len(moving) // POINTS_FOR_THE_BOX]), fixed])
        return cls.around(np.array([both.min(axis=0), both.max(axis=0)]), result.quality.errors.expected)

    @classmethod
    def read(cls, path: Path) -> "ErrorGrid":
        image = read_image(path)
        if image.GetNumberOfComponentsPerPixel() != 1:
            raise InputError(f"{path} has several values in each voxel, so it is not an expected error.")
        return cls(Grid.of(image), layers_of(image)[..., 0].astype(float))

    def write(self, path: Path) -> None:
        write_image(self.grid.image(self.expected.astype(np.float32)), path)

    def expected_error(self, points: np.ndarray) -> np.ndarray:
        """NaN off the grid, where the value at its edge would promise too much."""
        return map_coordinates(self.expected, self.grid.indices(points).T[::-1], order=1, cval=np.nan)
