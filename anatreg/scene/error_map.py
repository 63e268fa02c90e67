"""The expected error on a grid, so that it can be seen in the slices and saved with the scene."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from anatreg.files.error_grid import ErrorGrid
from anatreg.files.grid import Grid
from anatreg.scene.nodes import Node
from anatreg.scene.store import Store

if TYPE_CHECKING:
    from anatreg.result import Result

ROLE, BOUND_ROLE = "ExpectedError", "ErrorBound"
COVERED = 90  # per cent of the anatomy


@dataclass(frozen=True)
class ErrorMap:
    """In the fixed side's world RAS."""

    sampled: ErrorGrid
    bound_factor: float  # from the expected error to its 90% bound
    top: float  # of the scale of colours
    bounds: ErrorGrid | None = None  # after a stop at rigid or affine, where no one factor gives them

    @classmethod
    def around(cls, box: np.ndarray, result: "Result", on_surface: np.ndarray) -> "ErrorMap":
        """`box` holds the anatomy's lowest and highest corner, and `result` works in RAS.

        The scale covers the errors `on_surface` and within the anatomy. Around it they grow far larger.
        """
        from anatreg.quality.uncertainty import BOUND_90  # it brings in torch

        bounds = ErrorGrid.around(box, result.error_bound) if result.quality.errors.stopped else None
        within = result.quality.errors.expected(result.quality.targets)
        top = max(float(np.percentile(errors, COVERED)) for errors in (on_surface, within))
        return cls(ErrorGrid.around(box, result.expected_error), BOUND_90, top, bounds)

    @classmethod
    def stored_in(cls, store: Store) -> "ErrorMap | None":
        values, (expected, bounds) = store.values(), (grid_in(store.node(role)) for role in (ROLE, BOUND_ROLE))
        if not expected or (values.get("has_bounds") and not bounds):
            return None
        return cls(expected, values["bound_factor"], values["error_top"], bounds)

    def store_in(self, store: Store, title: str) -> None:
        for role, name, sampled in ((ROLE, "expected error", self.sampled), (BOUND_ROLE, "error bound", self.bounds)):
            if sampled:
                volume = store.helper(role, "vtkMRMLScalarVolumeNode", f"{title} {name} (mm)")
                fill_volume(volume, sampled)
                volume.CreateDefaultDisplayNodes()
        store.update(bound_factor=self.bound_factor, error_top=self.top, has_bounds=bool(self.bounds))

    def expected_error(self, points: np.ndarray) -> np.ndarray:
        return self.sampled.expected_error(points)

    def error_bound(self, points: np.ndarray) -> np.ndarray:
        return self.bounds.expected_error(points) if self.bounds else self.bound_factor * self.expected_error(points)


def grid_in(volume: Node | None) -> ErrorGrid | None:
    if not (volume and (image := volume.GetImageData())):
        return None
    values = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    grid = Grid(np.array(image.GetDimensions()), np.array(volume.GetOrigin()), np.diag(volume.GetSpacing()))
    return ErrorGrid(grid, values)


def fill_volume(volume: Node, sampled: ErrorGrid) -> None:
    image = vtkImageData(dimensions=sampled.expected.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(sampled.expected.astype(np.float32).ravel(), deep=True))
    volume.SetOrigin(sampled.grid.origin)
    volume.SetSpacing(sampled.grid.spacing)
    volume.SetAndObserveImageData(image)
