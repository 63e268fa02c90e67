"""Much larger versions of a case, written as files, to measure how time and memory grow."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import Case
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.triangles import Surface
from anatreg.points import OrientedPoints
from peers.registering import decimated_meshes

SCATTER = 0.02  # across a vessel, in point spacings, so that new points do not lie exactly in line


def with_more_points(case: Case, factor: int, folder: Path) -> Case:
    """Each point becomes `factor` points along the piece of vessel that it stands for."""
    rng = np.random.default_rng(0)

    def denser(points: OrientedPoints) -> vtkPolyData:
        along = (np.arange(factor) + rng.random((len(points), factor))) / factor - 0.5
        offsets = along[..., None] * points.directions[:, None] + rng.normal(0, SCATTER, (len(points), factor, 3))
        positions = points.positions[:, None] + points.weights[:, None, None] * offsets
        return polyline_model(positions.reshape(-1, 3), np.empty(0))

    return _written(case, (denser(side.points) for side in case.anatomies), folder)


def with_more_vertices(case: Case, count: int, folder: Path) -> Case:
    """Both surfaces with about `count` vertices. Each subdivision makes four times as many."""
    meshes = (_subdivided(*_subdivided(*mesh)) for mesh in decimated_meshes(case, count // 16))
    return _written(case, (Surface.from_arrays(*mesh) for mesh in meshes), folder)


def _subdivided(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ends = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1)).reshape(-1, 2)
    _, first, edges = np.unique(ends @ [len(vertices), 1], return_index=True, return_inverse=True)
    middles = len(vertices) + edges.reshape(-1, 3)
    corners = np.stack([faces, middles, np.roll(middles, 1, axis=1)], axis=-1).reshape(-1, 3)
    return np.vstack([vertices, vertices[ends[first]].mean(axis=1)]), np.vstack([corners, middles])


def _written(case: Case, models: Iterable[vtkPolyData], folder: Path) -> Case:
    paths = folder / "moving.vtp", folder / "fixed.vtp"
    for model, path in zip(models, paths, strict=True):
        writer = vtkXMLPolyDataWriter()
        writer.SetInputData(model)
        writer.SetFileName(str(path))
        writer.SetCompressorTypeToNone()
        writer.Write()
    return replace(case, name=f"{case.name}, enlarged", sources=paths)
