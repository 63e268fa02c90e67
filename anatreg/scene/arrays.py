"""The point arrays of the overlay's models. They hold all that its controls need, so those work in a reopened scene."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import reference, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData, vtkStaticCellLocator
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals

from anatreg.scene.filters import filtered

DISPLACEMENT = "Displacement"
ALIGNED_NORMALS = "AlignedNormals"
DISTANCE_BEFORE = "DistanceBefore"
DISTANCE_AFTER = "DistanceAfter"
MATCHED = "Matched"
EXPECTED_ERROR = "ExpectedError"
STRUCTURE = "Structure"  # its place among the report's structures
BAND = "Band"  # the entry of the colour table on show


def put(mesh: vtkPolyData, name: str, values: np.ndarray) -> None:
    array = numpy_to_vtk(np.ascontiguousarray(values, np.float32), deep=True)
    array.SetName(name)
    mesh.GetPointData().AddArray(array)


def get(mesh: vtkPolyData, name: str) -> np.ndarray:
    return vtk_to_numpy(mesh.GetPointData().GetArray(name))


def copy_of(mesh: vtkPolyData) -> vtkPolyData:
    """It shares the arrays, but can be given others."""
    (copy := vtkPolyData()).ShallowCopy(mesh)
    return copy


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
        shaded = filtered(mesh, vtkPolyDataNormals(splitting=False, consistency=False))
        set_normals(mesh, vtk_to_numpy(shaded.GetPointData().GetNormals()))
    return bool(mesh.GetNumberOfPolys())


def box_of(mesh: vtkPolyData) -> np.ndarray:
    """(2, 3): the lowest and the highest corner."""
    return np.reshape(mesh.GetBounds(), (3, 2)).T


def size_of(mesh: vtkPolyData) -> float:
    return float(np.ptp(box_of(mesh), axis=0).max())


def distance_to(mesh: vtkPolyData, point: np.ndarray) -> float:
    locator, nearest = vtkStaticCellLocator(data_set=mesh), np.zeros(3)
    locator.BuildLocator()
    locator.FindClosestPoint(point, nearest, reference(0), reference(0), reference(0.0))
    return float(np.linalg.norm(nearest - point))


def aligned_box(moving: vtkPolyData, fixed: vtkPolyData) -> np.ndarray:
    """The box around both sides after registration."""
    aligned = (points_of(moving) + get(moving, DISPLACEMENT)).T
    corners = np.vstack([box_of(fixed), [axis.min() for axis in aligned], [axis.max() for axis in aligned]])
    return np.array([corners.min(axis=0), corners.max(axis=0)])
