"""Voxels through a transform onto a grid. It works on copies and in short steps, so it can run on a thread."""

import time
from dataclasses import dataclass

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform, vtkGeneralTransform
from vtkmodules.vtkImagingCore import vtkImageReslice

from anatreg.progress import Progress
from anatreg.scene.transforms import through

STEP_SECONDS = 0.01  # VTK holds Python's lock for the whole of a step, and the window waits for it
LATTICE = 7  # points along each edge of an image, to find where it lands


@dataclass(frozen=True)
class Grid:
    placement: np.ndarray  # (4, 4), from voxel indices to RAS
    extent: tuple[int, ...]

    def covering(self, transform: vtkAbstractTransform) -> "Grid":
        """With the same voxels, but lying over the place that `transform` takes this grid to."""
        low, high = np.reshape(self.extent, (3, 2)).T
        steps = np.indices((LATTICE,) * 3).reshape(3, -1).T / (LATTICE - 1)
        linear, origin = self.placement[:3, :3], self.placement[:3, 3]
        moved = through(transform, (low - 0.5 + steps * (high - low + 1)) @ linear.T + origin)
        indices = np.linalg.solve(linear, (moved - origin).T)
        extent = np.column_stack([np.floor(indices.min(axis=1)), np.ceil(indices.max(axis=1))])
        return Grid(self.placement, tuple(extent.astype(int).ravel().tolist()))

    def from_zero(self) -> "Grid":
        """The same grid as a volume needs it."""
        low, high = np.reshape(self.extent, (3, 2)).T
        placement = self.placement.copy()
        placement[:, 3] = self.placement @ [*low, 1]
        return Grid(placement, tuple(int(end) for last in high - low for end in (0, last)))

    def right_handed(self) -> "Grid":
        """Slicer builds the surface of a left-handed image inside out."""
        if np.linalg.det(self.placement) > 0:
            return self
        *plane, first, last = self.extent
        return Grid(self.placement * [1, 1, -1, 1], (*plane, -last, -first))


class Resampling:
    def __init__(
        self,
        image: vtkImageData,
        placement: np.ndarray,
        transform: vtkAbstractTransform,
        grid: Grid,
        *,
        is_labels: bool,
        background: float = 0.0,
    ) -> None:
        """`placement` takes the image's indices to RAS, and `transform` takes those to the grid's RAS."""
        self.grid, self._image = grid, vtkImageData(extent=image.GetExtent())
        self._image.GetPointData().SetScalars(image.GetPointData().GetScalars())
        own = vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.DeepCopyTransform(own, transform.GetInverse())
        indices = vtkGeneralTransform()
        indices.PostMultiply()
        for step in (grid.placement.ravel().tolist(), own, np.linalg.inv(placement).ravel().tolist()):
            indices.Concatenate(step)
        self._reslice = vtkImageReslice(reslice_transform=indices, background_level=background)
        self._reslice.SetInputData(self._image)
        self._reslice.SetOutputOrigin(0, 0, 0)
        self._reslice.SetOutputSpacing(1, 1, 1)
        if not is_labels:
            self._reslice.SetInterpolationModeToLinear()

    def run(self, progress: Progress) -> vtkImageData:
        image, scalars = vtkImageData(extent=self.grid.extent), self._image.GetPointData().GetScalars()
        width, height, depth = image.GetDimensions()
        voxels = np.empty((depth * height, width * scalars.GetNumberOfComponents()), vtk_to_numpy(scalars).dtype)
        done, rows = 0, 8
        while done < len(voxels):
            progress("Carrying", done / len(voxels))
            start = time.perf_counter()
            piece = self._rows(done // height, done % height, rows).reshape(-1, voxels.shape[1])
            voxels[done : done + len(piece)] = piece
            done += len(piece)
            rows = int(np.clip(len(piece) * STEP_SECONDS / (time.perf_counter() - start + 1e-6), 1, 2 * rows))
        array = numpy_to_vtk(voxels.reshape(-1, scalars.GetNumberOfComponents()), array_type=scalars.GetDataType())
        image.GetPointData().SetScalars(array)
        return image

    def _rows(self, plane: int, row: int, count: int) -> np.ndarray:
        """Up to `count` rows from that one on: some whole planes, or a part of one."""
        left, right, bottom, top, first, last = self.grid.extent
        planes = count // (top - bottom + 1) if row == 0 else 0
        rows = bottom + row, min(bottom + row + count - 1, top)
        self._reslice.SetOutputExtent(left, right, *rows, first + plane, min(first + plane + max(planes - 1, 0), last))
        self._reslice.UpdateWholeExtent()
        return vtk_to_numpy(self._reslice.GetOutput().GetPointData().GetScalars())
