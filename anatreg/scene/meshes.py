"""What is drawn of a result. Nothing here touches the scene, so it can run on the worker thread."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    vtkTubeFilter,
    vtkWindowedSincPolyDataFilter,
)
from vtkmodules.vtkFiltersGeneral import vtkVertexGlyphFilter

from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, vertices_of
from anatreg.options import ORGAN, VESSELS
from anatreg.scene import arrays
from anatreg.scene.filters import filtered
from anatreg.space import flip_points

if TYPE_CHECKING:
    from anatreg.geometry.anatomy import Anatomy
    from anatreg.quality.matching import Residuals
    from anatreg.result import Result

MOST_VERTICES = {ORGAN: 30_000, VESSELS: 80_000}  # of each kind together; thin vessels vanish from a coarser mesh
FEWEST_VERTICES = 2_000  # of one structure among many
BEAD_RADIUS = 0.004  # of the anatomy's size
CELLS_PER_AREA = 1.5  # how many cells a tilted surface crosses for each cell face of its area
OCTAHEDRON = np.vstack([np.eye(3), -np.eye(3)])
OCTAHEDRON_FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])


@dataclass(frozen=True)
class Drawing:
    """What stays the same from one fit of a side to the next."""

    anatomy: "Anatomy"
    mesh: vtkPolyData  # in RAS
    vertices: np.ndarray  # in LPS

    @classmethod
    def of(cls, anatomy: "Anatomy") -> "Drawing":
        vertices = vertices_of(mesh := _drawing(anatomy))
        arrays.set_points(mesh, flip_points(vertices))
        arrays.add_normals(mesh)
        return cls(anatomy, mesh, vertices)


def drawings_of(result: "Result", known: Sequence[Drawing]) -> list[Drawing]:
    """The moving and the fixed side."""
    sides = result.moving, result.fixed
    return [next((one for one in known if one.anatomy is side), None) or Drawing.of(side) for side in sides]


def overlay_meshes(
    result: "Result", drawings: Sequence[Drawing], aligned: np.ndarray
) -> tuple[vtkPolyData, vtkPolyData]:
    """The moving and the fixed side in RAS, each with the point arrays that `arrays` names.

    `result` works in RAS. `aligned` is where it takes the moving drawing's vertices, in LPS.
    """
    (moving, fixed), positions = (arrays.copy_of(one.mesh) for one in drawings), drawings[0].vertices
    residuals = [_residuals_of(result, number) for number in range(len(result.moving.members))]
    _add_residuals(fixed, drawings[1].vertices, [pair[1] for pair in residuals])
    nearest = _add_residuals(moving, positions, [pair[0] for pair in residuals])
    _, stand_ins, shared = np.unique(nearest, return_index=True, return_inverse=True)  # one vertex for each sample
    arrays.put(moving, arrays.EXPECTED_ERROR, result.expected_error(flip_points(aligned[stand_ins]))[shared])
    arrays.put(moving, arrays.DISPLACEMENT, flip_points(aligned - positions))
    moved = vtkPolyData()
    moved.CopyStructure(moving)
    arrays.set_points(moved, flip_points(aligned))
    if arrays.add_normals(moved):
        arrays.put(moving, arrays.ALIGNED_NORMALS, vtk_to_numpy(moved.GetPointData().GetNormals()))
    return moving, fixed


def _drawing(anatomy: "Anatomy") -> vtkPolyData:
    """All of a side's structures in LPS, as triangles, lines or dots, with the number of each."""
    members, parts = list(anatomy.members.values()), []
    for member in members:
        share = MOST_VERTICES[member.kind] // sum(other.kind == member.kind for other in members)
        data = member.surface if member.kind == ORGAN and member.surface is not None else member.source.data
        parts.append(_drawn_part(data, max(share, FEWEST_VERTICES)))
    if any(part.GetNumberOfPolys() for part in parts):
        radius = BEAD_RADIUS * max(map(arrays.size_of, parts))
        parts = [part if part.GetNumberOfPolys() else _solid(part, radius) for part in parts]
    joined = vtkAppendPolyData()
    for number, part in enumerate(parts):
        arrays.put(part, arrays.STRUCTURE, np.full(part.GetNumberOfPoints(), number))
        joined.AddInputData(part)
    joined.Update()
    return joined.GetOutput()


def _solid(mesh: vtkPolyData, radius: float) -> vtkPolyData:
    """Lines as tubes and dots as beads. In one model with shaded surfaces they have no normal, and come out black."""
    if mesh.GetNumberOfLines():
        tubes = filtered(filtered(mesh, vtkTubeFilter(radius=radius, number_of_sides=4)), vtkTriangleFilter())
        if tubes.GetNumberOfPolys():
            return Surface.from_arrays(*arrays_of(tubes))
    centres = vertices_of(mesh)[:: 1 + mesh.GetNumberOfPoints() * len(OCTAHEDRON) // MOST_VERTICES[ORGAN]]
    faces = len(OCTAHEDRON) * np.arange(len(centres))[:, None, None] + OCTAHEDRON_FACES
    return Surface.from_arrays((centres[:, None] + radius * OCTAHEDRON).reshape(-1, 3), faces.reshape(-1, 3))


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


def _residuals_of(result: "Result", number: int) -> list["Residuals"]:
    """Of one structure, moving and fixed. The fit's own have none for a structure that is only measured."""
    from anatreg.quality.structures import matching_of  # it brings in torch

    sides = result.quality.moving, result.quality.fixed
    if all((side.parts == number).any() for side in sides):
        return [type(side)(*(values[side.parts == number] for values in vars(side).values())) for side in sides]
    moving, fixed = (list(side.members.values())[number] for side in (result.moving, result.fixed))
    return matching_of(moving, fixed, result.warp).residuals


def _add_residuals(mesh: vtkPolyData, vertices: np.ndarray, structures: list["Residuals"]) -> np.ndarray:
    """Each vertex takes the values of its structure's nearest sample, so that the map shows what is measured.

    Returns that sample's index among those of all structures.
    """
    numbers = arrays.get(mesh, arrays.STRUCTURE)
    nearest, first = np.zeros(len(vertices), int), 0
    for number, own in enumerate(structures):
        is_own = numbers == number
        nearest[is_own] = first + cKDTree(own.positions).query(vertices[is_own], eps=0.5, workers=-1)[1]
        first += len(own.positions)
    residuals = structures[0].joined(structures)
    arrays.put(mesh, arrays.DISTANCE_BEFORE, residuals.before[nearest])
    arrays.put(mesh, arrays.DISTANCE_AFTER, residuals.after[nearest])
    arrays.put(mesh, arrays.MATCHED, residuals.matched[nearest])
    return nearest
