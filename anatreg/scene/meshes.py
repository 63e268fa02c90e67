"""What is drawn of a result. Nothing here touches the scene, so it can run on the worker thread."""

from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import (
    vtkAppendPolyData,
    vtkFlyingEdges3D,
    vtkTriangleFilter,
    vtkWindowedSincPolyDataFilter,
)
from vtkmodules.vtkFiltersGeneral import vtkVertexGlyphFilter

from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, vertices_of
from anatreg.scene import arrays
from anatreg.scene.filters import filtered
from anatreg.space import flip_points

if TYPE_CHECKING:
    from anatreg.geometry.anatomy import Anatomy
    from anatreg.quality.measures import Residuals
    from anatreg.result import Result

MOST_VERTICES = {"shape": 30_000, "vessels": 80_000}  # thin vessels vanish from a coarser mesh
CELLS_PER_AREA = 1.5  # how many cells a tilted surface crosses for each cell face of its area


def overlay_meshes(result: "Result") -> tuple[vtkPolyData, vtkPolyData]:
    """The moving and the fixed side in RAS, each with the point arrays that `arrays` names. `result` works in RAS."""
    moving, fixed = (_drawing(side, MOST_VERTICES[result.kind]) for side in (result.moving, result.fixed))
    positions = vertices_of(moving)
    aligned = result.warp.to_fixed(positions)
    _add_residuals(fixed, result.quality.fixed)
    nearest = _add_residuals(moving, result.quality.moving)
    _, stand_ins, shared = np.unique(nearest, return_index=True, return_inverse=True)  # one vertex for each sample
    arrays.put(moving, arrays.EXPECTED_ERROR, result.expected_error(flip_points(aligned[stand_ins]))[shared])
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
    parts = anatomy.surfaces or [part.data for part in anatomy.parts.values()]
    joined = vtkAppendPolyData()
    for data in parts:
        joined.AddInputData(_drawn_part(data, most_vertices // len(parts)))
    joined.Update()
    return joined.GetOutput()


def _drawn_part(data: sitk.Image | vtkPolyData, most_vertices: int) -> vtkPolyData:
    mesh = vtkPolyData()
    mesh.CopyStructure(_boundary(data) if isinstance(data, sitk.Image) else data)
    if mesh.GetNumberOfStrips() or mesh.GetPolys().IsHomogeneous() not in (0, 3):
        mesh = filtered(mesh, vtkTriangleFilter())
    if not mesh.GetNumberOfPolys():
        return mesh if mesh.GetNumberOfLines() else filtered(mesh, vtkVertexGlyphFilter())
    if mesh.GetNumberOfPoints() > 1.5 * most_vertices:
        return _coarser(mesh, most_vertices)
    if isinstance(data, sitk.Image):
        return filtered(
            mesh, vtkWindowedSincPolyDataFilter(number_of_iterations=8, pass_band=0.2, normalize_coordinates=True)
        )
    return mesh


def _boundary(mask: sitk.Image) -> vtkPolyData:
    """Unlike an organ's surface, it keeps small islands: in a vessel tree they are branches."""
    voxels = np.pad(sitk.GetArrayViewFromImage(mask), 1)
    image = vtkImageData(dimensions=voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))
    contour = vtkFlyingEdges3D(compute_normals=False, compute_scalars=False)
    contour.SetValue(0, 0.5)
    indices, faces = arrays_of(filtered(image, contour))
    to_physical = np.reshape(mask.GetDirection(), (3, 3)) * mask.GetSpacing()
    if np.linalg.det(to_physical) < 0:
        faces = faces[:, ::-1]
    return Surface.from_arrays((indices - 1) @ to_physical.T + mask.GetOrigin(), faces)


def _coarser(mesh: vtkPolyData, vertex_count: int) -> vtkPolyData:
    """Merges the vertices in each cell of a grid, which also smooths voxel steps. VTK's decimators take too long."""
    vertices, faces = arrays_of(mesh)
    some_faces = faces[:: 1 + len(faces) // 10_000]
    area = len(faces) * np.linalg.norm(area_vectors(vertices, some_faces), axis=1).mean()
    cell = np.sqrt(CELLS_PER_AREA * area / vertex_count)
    cells = ((vertices - mesh.GetBounds()[::2]) / cell).astype(np.int64) @ [1, 1 << 21, 1 << 42]
    _, merged, counts = np.unique(cells, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(merged, column) / counts for column in vertices.T])
    faces = merged[faces]
    first, second, third = faces.T
    return Surface.from_arrays(means, faces[(first != second) & (second != third) & (third != first)])


def _add_residuals(mesh: vtkPolyData, residuals: "Residuals") -> np.ndarray:
    """Each vertex takes the values of the nearest sample, whose index is returned: the map shows what is measured."""
    nearest = cKDTree(residuals.positions).query(vertices_of(mesh), eps=0.5, workers=-1)[1]
    arrays.put(mesh, arrays.DISTANCE_BEFORE, residuals.before[nearest])
    arrays.put(mesh, arrays.DISTANCE_AFTER, residuals.after[nearest])
    arrays.put(mesh, arrays.MATCHED, residuals.matched[nearest])
    return nearest
