"""The point arrays of the overlay's models. They hold all that its controls need, so those work in a reopened scene."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals

DISPLACEMENT = "Displacement"
ALIGNED_NORMALS = "AlignedNormals"
DISTANCE_BEFORE = "DistanceBefore"
DISTANCE_AFTER = "DistanceAfter"
MATCHED = "Matched"
EXPECTED_ERROR = "ExpectedError"
COLOUR = "Colour"  # RGBA: Slicer's model writer would take three components for a vector, and flip it to LPS
BAND = "Band"


def put(mesh: vtkPolyData, name: str, values: np.ndarray, dtype: type = np.float32) -> None:
    array = numpy_to_vtk(np.ascontiguousarray(values, dtype), deep=True)
    array.SetName(name)
    mesh.GetPointData().AddArray(array)


def get(mesh: vtkPolyData, name: str) -> np.ndarray:
    return vtk_to_numpy(mesh.GetPointData().GetArray(name))


def points_of(mesh: vtkPolyData) -> np.ndarray:
    return vtk_to_numpy(mesh.GetPoints().GetData())


def set_points(mesh: vtkPolyData, positions: np.ndarray) -> None:
    """Leaves the old points as they are, since another mesh may share them."""
    mesh.SetPoints(vtkPoints(data=numpy_to_vtk(positions.astype(np.float32), deep=True)))


def set_normals(mesh: vtkPolyData, normals: np.ndarray) -> None:
    put(mesh, "Normals", normals)
    mesh.GetPointData().SetActiveNormals("Normals")


def add_normals(mesh: vtkPolyData) -> bool:
    """False for lines and dots, which have none."""
    if mesh.GetNumberOfPolys():
        shaded = vtkPolyDataNormals(splitting=False, consistency=False)(mesh)
        set_normals(mesh, vtk_to_numpy(shaded.GetPointData().GetNormals()))
    return bool(mesh.GetNumberOfPolys())
