"""The mesh that is carried to every subject."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkQuadricDecimation
from vtkmodules.vtkFiltersModeling import vtkAdaptiveSubdivisionFilter

from anatreg.files.models import add_array
from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.mesh_surface import mesh_surface
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, without_unused
from anatreg.geometry.vertex_normals import vertex_normals_and_areas
from anatreg.space import to_lps

STRUCTURE_ARRAY = "structure"
FACES = 30_000  # shared among the structures by area
FEWEST_FACES = 2_000  # of one structure
LONGEST_EDGE = 2.0  # relative to that of an even mesh


@dataclass(frozen=True)
class Template:
    """All structures as one mesh, in LPS."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    parts: np.ndarray  # (V,): the place of each vertex's structure in `names`
    names: tuple[str, ...]

    @classmethod
    def from_surfaces(cls, surfaces: Mapping[str, Surface]) -> "Template":
        areas = np.array([lengths_of(area_vectors(*arrays_of(one))).sum() for one in surfaces.values()])
        counts = np.maximum(FACES * areas / areas.sum(), FEWEST_FACES)
        vertices, faces = zip(*map(_remeshed, surfaces.values(), areas, counts), strict=True)
        sizes = list(map(len, vertices))
        joined = np.vstack([one + start for one, start in zip(faces, np.cumsum([0, *sizes]), strict=False)])
        return cls(np.vstack(vertices), joined, np.repeat(np.arange(len(sizes)), sizes), tuple(surfaces))

    @cached_property
    def areas(self) -> np.ndarray:
        return vertex_normals_and_areas(self.vertices, self.faces)[1]

    @cached_property
    def neighbour_mean(self) -> csr_array:
        """(V, V): takes values at the vertices to their means over the faces around each."""
        rows, columns = self.faces.repeat(3, axis=1).ravel(), np.tile(self.faces, 3).ravel()
        return csr_array((1 / np.bincount(rows)[rows], (rows, columns)))

    def model(self, vertices: np.ndarray | None = None, space: str = "LPS") -> vtkPolyData:
        """As a mesh, at other `vertices` if given. Among several structures, a point array numbers them from 1."""
        model = vtkPolyData()
        model.ShallowCopy(
            Surface.from_arrays(to_lps(self.vertices if vertices is None else vertices, space), self.faces)
        )
        if len(self.names) > 1:
            add_array(model, STRUCTURE_ARRAY, self.parts.astype(np.int32) + 1)
        return model

    def surfaces(self) -> dict[str, Surface]:
        """Each structure by itself."""
        owners = self.parts[self.faces[:, 0]]
        pieces = (without_unused(self.vertices, self.faces[owners == part]) for part in range(len(self.names)))
        return {name: mesh_surface(Surface.from_arrays(*one)) for name, one in zip(self.names, pieces, strict=True)}


def even_edge(area: float, faces: float) -> float:
    """The side of equilateral triangles that cover the area."""
    return float(np.sqrt(4 * area / faces / np.sqrt(3)))


def _remeshed(surface: Surface, area: float, count: float) -> tuple[np.ndarray, np.ndarray]:
    """About `count` faces. None is large, since where this subject is flat the others are not."""
    if surface.GetNumberOfPolys() > count:
        reduction = 1 - count / surface.GetNumberOfPolys()
        surface = vtkQuadricDecimation(target_reduction=reduction, volume_preservation=True, regularize=True)(surface)
    longest = LONGEST_EDGE * even_edge(area, count)
    splitting = vtkAdaptiveSubdivisionFilter(maximum_edge_length=longest, maximum_triangle_area=area)
    return without_unused(*arrays_of(splitting(surface)))
