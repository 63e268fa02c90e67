"""What is drawn of a result. Nothing here touches the scene, so it can run on the worker thread."""

from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import (
    vtkAppendPolyData,
    vtkQuadricClustering,
    vtkTriangleFilter,
    vtkWindowedSincPolyDataFilter,
)
from vtkmodules.vtkFiltersGeneral import vtkDiscreteFlyingEdges3D, vtkVertexGlyphFilter

from anatreg.geometry.triangles import Surface, arrays_of, vertices_of
from anatreg.scene import arrays
from anatreg.space import flip_points

if TYPE_CHECKING:
    from anatreg.geometry.anatomy import Anatomy
    from anatreg.quality.measures import Residuals
    from anatreg.result import Result

MOST_VERTICES = {"shape": 30_000, "vessels": 150_000}  # thin vessels vanish from a coarser mesh


def overlay_meshes(result: "Result") -> tuple[vtkPolyData, vtkPolyData]:
    """The moving and the fixed side in RAS, each with the point arrays that `arrays` names."""
    moving, fixed = (_drawing(side, MOST_VERTICES[result.kind]) for side in (result.moving, result.fixed))
    positions = vertices_of(moving)
    aligned = result.warp.to_fixed(positions)
    _add_residuals(moving, result.quality.moving)
    _add_residuals(fixed, result.quality.fixed)
    arrays.put(moving, arrays.DISPLACEMENT, flip_points(aligned - positions))
    for mesh in (moving, fixed):
        arrays.set_points(mesh, flip_points(vertices_of(mesh)))
        arrays.add_normals(mesh)
    moved = vtkPolyData()
    moved.CopyStructure(moving)
    arrays.set_points(moved, flip_points(aligned))
    if arrays.add_normals(moved):
        arrays.put(moving, arrays.ALIGNED_NORMALS, vtk_to_numpy(moved.GetPointData().GetNormals()))
    return moving, fixed


def _drawing(anatomy: "Anatomy", most_vertices: int) -> vtkPolyData:
    """All of a side's parts in LPS, as triangles, lines or dots."""
    joined = vtkAppendPolyData()
    for data in anatomy.surfaces or [part.data for part in anatomy.parts.values()]:
        joined.AddInputData(_boundary(data) if isinstance(data, sitk.Image) else data)
    joined.Update()
    mesh = vtkPolyData()
    mesh.CopyStructure(joined.GetOutput())
    if mesh.GetNumberOfStrips() or mesh.GetPolys().GetMaxCellSize() > 3:
        mesh = vtkTriangleFilter()(mesh)
    if not mesh.GetNumberOfPolys():
        return mesh if mesh.GetNumberOfLines() else vtkVertexGlyphFilter()(mesh)
    return _coarser(mesh, most_vertices) if mesh.GetNumberOfPoints() > 1.5 * most_vertices else mesh


def _boundary(mask: sitk.Image) -> vtkPolyData:
    """Unlike an organ's surface, it keeps small islands: in a vessel tree they are branches."""
    voxels = np.pad(sitk.GetArrayViewFromImage(mask), 1)
    image = vtkImageData(dimensions=voxels.shape[::-1], origin=(-1, -1, -1))
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))
    contour = vtkDiscreteFlyingEdges3D(compute_normals=False, compute_scalars=False)
    contour.SetValue(0, 1)
    smooth = vtkWindowedSincPolyDataFilter(number_of_iterations=10, pass_band=0.2, normalize_coordinates=True)
    indices, faces = arrays_of(smooth(contour(image)))
    to_physical = np.reshape(mask.GetDirection(), (3, 3)) * mask.GetSpacing()
    outward = faces if np.linalg.det(to_physical) > 0 else faces[:, ::-1]
    return Surface.from_arrays(indices @ to_physical.T + mask.GetOrigin(), outward)


def _coarser(mesh: vtkPolyData, vertex_count: int) -> vtkPolyData:
    vertices, faces = arrays_of(mesh)
    first, second, third = vertices[faces[:: 1 + len(faces) // 10_000].T]
    area = len(faces) * np.linalg.norm(np.cross(second - first, third - first), axis=1).mean() / 2
    cell = np.sqrt(1.5 * area / vertex_count)  # a tilted surface crosses about 1.5 cells for each cell's face of area
    clustering = vtkQuadricClustering(auto_adjust_number_of_divisions=False)
    clustering.SetNumberOfDivisions(*(np.ptp(vertices, axis=0) / cell + 2).astype(int).tolist())
    return clustering(mesh)


def _add_residuals(mesh: vtkPolyData, residuals: "Residuals") -> None:
    """Each vertex takes the values of the nearest sample, so that the map shows what the table measures."""
    nearest = cKDTree(residuals.positions).query(vertices_of(mesh), workers=-1)[1]
    arrays.put(mesh, arrays.DISTANCE_BEFORE, residuals.before[nearest])
    arrays.put(mesh, arrays.DISTANCE_AFTER, residuals.after[nearest])
    arrays.put(mesh, arrays.MATCHED, residuals.matched[nearest])
