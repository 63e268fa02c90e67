"""Keeps the outside of data out under a mirror. Slicer moves the points, and leaves the faces and voxels in order."""

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import (
    VTK_HEXAHEDRON,
    VTK_PYRAMID,
    VTK_QUAD,
    VTK_QUADRATIC_TETRA,
    VTK_TETRA,
    VTK_TRIANGLE,
    VTK_WEDGE,
    vtkCellArray,
    vtkDataSet,
    vtkPolyData,
    vtkUnstructuredGrid,
)
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform
from vtkmodules.vtkFiltersCore import vtkReverseSense, vtkTriangleFilter

from anatreg.scene.filters import filtered

MIRRORED_CORNERS = {
    VTK_TRIANGLE: (0, 2, 1),
    VTK_QUAD: (0, 3, 2, 1),
    VTK_TETRA: (0, 2, 1, 3),
    VTK_PYRAMID: (0, 3, 2, 1, 4),
    VTK_WEDGE: (0, 2, 1, 3, 5, 4),
    VTK_HEXAHEDRON: (0, 3, 2, 1, 4, 7, 6, 5),
    VTK_QUADRATIC_TETRA: (0, 2, 1, 3, 6, 5, 4, 7, 9, 8),
}


def mirrors(transform: vtkAbstractTransform) -> bool:
    """A transform that does not fold mirrors everywhere or nowhere, so one place tells."""
    origin, *tips = np.array([transform.TransformDoublePoint(point) for point in np.eye(4, 3, -1).tolist()])
    return bool(np.linalg.det(tips - origin) < 0)


def reversed_faces(mesh: vtkPolyData) -> vtkCellArray:
    faces = vtkPolyData(points=mesh.GetPoints(), polys=mesh.GetPolys())
    return filtered(faces, vtkReverseSense()).GetPolys()


def reverse_winding(mesh: vtkDataSet) -> None:
    """In place. Lines keep their direction, and normals stay, since a transform already mirrors those."""
    if isinstance(mesh, vtkPolyData):
        if mesh.GetNumberOfStrips():  # a strip with an even number of points is wound alike from either end
            mesh.ShallowCopy(filtered(mesh, vtkTriangleFilter()))
        if mesh.GetNumberOfPolys():
            mesh.SetPolys(reversed_faces(mesh))
            mesh.DeleteCells()  # the lookup table of the old ones
    elif isinstance(mesh, vtkUnstructuredGrid) and mesh.GetNumberOfCells():
        _reverse_cells(mesh)


def _reverse_cells(grid: vtkUnstructuredGrid) -> None:
    cells = grid.GetCells()
    corners, starts = vtk_to_numpy(cells.GetConnectivityArray()), vtk_to_numpy(cells.GetOffsetsArray())[:-1]
    types = np.fromiter(map(grid.GetCellType, range(len(starts))), int)  # VTK 9.5 and 9.6 name the array differently
    for cell_type, order in MIRRORED_CORNERS.items():
        first = starts[types == cell_type, None]
        corners[first + np.arange(len(order))] = corners[first + order]
    cells.Modified()
    grid.Modified()
