"""The expected error on a grid, so that it can be seen in the slices and saved with the scene."""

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
MARGIN = 0.2  # of the anatomy's largest side, all round
ROLE = "ExpectedError"


@dataclass(frozen=True)
class ErrorMap:
    """In the fixed side's world RAS."""

    origin: np.ndarray
    spacing: float
    expected: np.ndarray  # (K, J, I), as Slicer orders voxels
    bound_factor: float  # from the expected error to its 90% bound

    @classmethod
    def around(cls, box: np.ndarray, result: "Result") -> "ErrorMap":
        """`box` holds the anatomy's lowest and highest corner, and `result` works in RAS."""
        from anatreg.quality.uncertainty import BOUND_90  # it brings in torch

        low, high = box
        margin = MARGIN * (high - low).max()
        origin, size = low - margin, high - low + 2 * margin
        spacing = float(size.prod() / VOXELS) ** (1 / 3)
        shape = np.ceil(size / spacing).astype(int)[::-1] + 1
        points = origin + spacing * np.moveaxis(np.indices(tuple(shape))[::-1], 0, -1)
        return cls(origin, spacing, result.expected_error(points), BOUND_90)

    @classmethod
    def stored_in(cls, store: Store) -> "ErrorMap | None":
        volume = store.node(ROLE)
        if not (volume and (image := volume.GetImageData())):
            return None
        expected = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        return cls(np.array(volume.GetOrigin()), volume.GetSpacing()[0], expected, store.values()["bound_factor"])

    def store_in(self, store: Store, title: str) -> None:
        image = vtkImageData(dimensions=self.expected.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(self.expected.astype(np.float32).ravel(), deep=True))
        volume = store.helper(ROLE, "vtkMRMLScalarVolumeNode", f"{title} expected error (mm)")
        volume.SetOrigin(self.origin)
        volume.SetSpacing([self.spacing] * 3)
        volume.SetAndObserveImageData(image)
        volume.CreateDefaultDisplayNodes()
        # Most of the grid lies outside the anatomy, so a scale that ends at the median covers all that lies inside.
        store.update(bound_factor=self.bound_factor, error_top=float(np.median(self.expected)))

    def expected_error(self, points: np.ndarray) -> np.ndarray:
        """NaN off the grid, where the value at its edge would promise too much."""
        return map_coordinates(self.expected, ((points - self.origin) / self.spacing).T[::-1], order=1, cval=np.nan)

    def error_bound(self, points: np.ndarray) -> np.ndarray:
        return self.bound_factor * self.expected_error(points)
