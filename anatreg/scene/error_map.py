"""The expected error on a grid, so that it can be seen in the slices and saved with the scene."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from anatreg.files.error_grid import ErrorGrid
from anatreg.files.grid import Grid
from anatreg.scene.store import Store

if TYPE_CHECKING:
    from anatreg.result import Result

ROLE = "ExpectedError"


@dataclass(frozen=True)
class ErrorMap:
    """In the fixed side's world RAS."""

    sampled: ErrorGrid
    bound_factor: float  # from the expected error to its 90% bound

    @classmethod
    def around(cls, box: np.ndarray, result: "Result") -> "ErrorMap":
        """`box` holds the anatomy's lowest and highest corner, and `result` works in RAS."""
        from anatreg.quality.uncertainty import BOUND_90  # it brings in torch

        return cls(ErrorGrid.around(box, result.expected_error), BOUND_90)

    @classmethod
    def stored_in(cls, store: Store) -> "ErrorMap | None":
        volume = store.node(ROLE)
        if not (volume and (image := volume.GetImageData())):
            return None
        expected = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        grid = Grid(np.array(image.GetDimensions()), np.array(volume.GetOrigin()), np.diag(volume.GetSpacing()))
        return cls(ErrorGrid(grid, expected), store.values()["bound_factor"])

    def store_in(self, store: Store, title: str) -> None:
        grid, expected = self.sampled.grid, self.sampled.expected
        image = vtkImageData(dimensions=expected.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(expected.astype(np.float32).ravel(), deep=True))
        volume = store.helper(ROLE, "vtkMRMLScalarVolumeNode", f"{title} expected error (mm)")
        volume.SetOrigin(grid.origin)
        volume.SetSpacing(grid.spacing)
        volume.SetAndObserveImageData(image)
        volume.CreateDefaultDisplayNodes()
        # Most of the grid lies outside the anatomy, so a scale that ends at the median covers all that lies inside.
        store.update(bound_factor=self.bound_factor, error_top=float(np.median(expected)))

    def expected_error(self, points: np.ndarray) -> np.ndarray:
        return self.sampled.expected_error(points)

    def error_bound(self, points: np.ndarray) -> np.ndarray:
        return self.bound_factor * self.expected_error(points)
