"""Triangle surfaces, as VTK data and as arrays."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from anatreg.geometry.arrays import piece_numbers

FACES_AT_ONCE = 20_000  # keeps temporaries in the cache


class Surface(vtkPolyData):
    """Clean triangles, or bare points, with what was learned while making them."""

    outward = False  # the faces are wound so that their normals point out of the anatomy
    slice_thickness = 0.0  # of the mask that it came from

    @classmethod
    def from_arrays(cls, vertices: np.ndarray, faces: np.ndarray) -> "Surface":
        """Copy (V, 3) positions and (F, 3) indices. With no faces, the result is a bare cloud."""
        surface, points, cells = cls(), vtkPoints(), vtkCellArray()
        points.SetData(numpy_to_vtk(np.ascontiguousarray(vertices, dtype=float), deep=True))
        cells.SetData(3, numpy_to_vtkIdTypeArray(faces.astype(np.int64).ravel(), deep=True))
        surface.SetPoints(points)
        surface.SetPolys(cells)
        return surface


def vertices_of(mesh: vtkPolyData) -> np.ndarray:
    """A (V, 3) copy of the points."""
    return vtk_to_numpy(mesh.GetPoints().GetData()).astype(float)


def arrays_of(triangles: vtkPolyData) -> tuple[np.ndarray, np.ndarray]:
    """The (V, 3) vertices and (F, 3) faces of a mesh that holds only triangles."""
    return vertices_of(triangles), vtk_to_numpy(triangles.GetPolys().GetConnectivityArray()).reshape(-1, 3)


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3): each face's normal times its area."""
    vectors = np.empty(faces.shape)
    for start in range(0, len(faces), FACES_AT_ONCE):
        first, second, third = vertices.take(faces[start : start + FACES_AT_ONCE].T, axis=0)
        vectors[start : start + FACES_AT_ONCE] = np.cross(second - first, third - first) / 2
    return vectors


def volume_of(vertices: np.ndarray, faces: np.ndarray) -> float:
    """Inside a closed mesh whose faces are wound alike."""
    return abs(float(np.einsum("fi,fi", area_vectors(vertices, faces), vertices[faces[:, 0]] - vertices[0]))) / 3


def pieces_of(faces: np.ndarray) -> np.ndarray:
    """(F,): the number, from 0, of the connected piece that each face belongs to."""
    links = np.array([faces[:, 0].repeat(2), faces[:, 1:].ravel()], dtype=np.int32).T
    return _renumbered(piece_numbers(links, faces.max() + 1)[faces[:, 0]])[1]


def without_unused(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same mesh, less the vertices that no face uses."""
    used, faces = _renumbered(faces)
    return vertices.take(used, axis=0), faces


def _renumbered(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, in linear time."""
    used = np.bincount(numbers.ravel()) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[numbers]
