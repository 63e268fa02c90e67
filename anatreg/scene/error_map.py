"""The expected error and its 90% bound on a grid, so that they outlast the session that computed them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import map_coordinates
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from anatreg.scene.store import Store

if TYPE_CHECKING:
    from anatreg.result import Result

VOXELS = 30_000
MARGIN = 0.25  # of the anatomy's largest side, all round
VOLUMES = {"ExpectedError": "expected error (mm)", "ErrorBound": "90% error bound (mm)"}


@dataclass(frozen=True)
class ErrorMap:
    """In the fixed side's world RAS."""

    origin: np.ndarray
    spacing: float
    expected: np.ndarray  # (K, J, I), as Slicer orders voxels
    bound: np.ndarray

    @classmethod
    def around(cls, positions: np.ndarray, result: "Result") -> "ErrorMap":
        """`result` works in RAS."""
        margin = MARGIN * np.ptp(positions, axis=0).max()
        origin, size = positions.min(axis=0) - margin, np.ptp(positions, axis=0) + 2 * margin
        spacing = float(size.prod() / VOXELS) ** (1 / 3)
        shape = np.ceil(size / spacing).astype(int)[::-1] + 1
        points = origin + spacing * np.indices(tuple(shape)).reshape(3, -1).T[:, ::-1]
        if not hasattr(result, "expected_error"):
            return cls(origin, spacing, np.full(shape, np.nan), np.full(shape, np.nan))
        return cls(origin, spacing, *(at(points).reshape(shape) for at in (result.expected_error, result.error_bound)))

    @classmethod
    def stored_in(cls, store: Store) -> "ErrorMap | None":
        volumes = [store.node(role) for role in VOLUMES]
        images = [volume.GetImageData() for volume in volumes if volume and volume.GetImageData()]
        if not (volumes[0] and len(images) == len(VOLUMES)):
            return None
        grids = [vtk_to_numpy(one.GetPointData().GetScalars()).reshape(one.GetDimensions()[::-1]) for one in images]
        return cls(np.array(volumes[0].GetOrigin()), volumes[0].GetSpacing()[0], *grids)

    def store_in(self, store: Store, title: str) -> None:
        for (role, name), values in zip(VOLUMES.items(), (self.expected, self.bound), strict=True):
            image = vtkImageData(dimensions=values.shape[::-1])
            image.GetPointData().SetScalars(numpy_to_vtk(values.astype(np.float32).ravel(), deep=True))
            volume = store.helper(role, "vtkMRMLScalarVolumeNode", f"{title} {name}")
            volume.SetOrigin(self.origin)
            volume.SetSpacing([self.spacing] * 3)
            volume.SetAndObserveImageData(image)
            volume.CreateDefaultDisplayNodes()

    @property
    def top(self) -> float:
        """Where a colour scale may end: the median over the anatomy's box, about half of which lies outside it."""
        margin = round(max(self.expected.shape) * MARGIN / (1 + 2 * MARGIN))
        inner = tuple(slice(min(margin, side // 2), max(side - margin, side // 2 + 1)) for side in self.expected.shape)
        return float(np.median(self.expected[inner]))

    def expected_error(self, points: np.ndarray) -> np.ndarray:
        return self._sample(self.expected, points)

    def error_bound(self, points: np.ndarray) -> np.ndarray:
        return self._sample(self.bound, points)

    def _sample(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """NaN off the grid, where the value at its edge would promise too much."""
        return map_coordinates(values, ((points - self.origin) / self.spacing).T[::-1], order=1, cval=np.nan)
