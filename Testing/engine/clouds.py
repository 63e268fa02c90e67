"""Small generated inputs with known truth."""

from functools import cache

import numpy as np
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.triangles import Surface, arrays_of, without_unused
from anatreg.phantoms.vessels import vessel_tree

TREE = vessel_tree(1, tips=40)


def same(points):
    return points


def tree(place=same, kept=None):
    graph = TREE if kept is None else TREE.keep(kept)
    return polyline_model(place(graph.positions), graph.edges)


@cache
def _lump():
    vertices, faces = arrays_of(vtkSphereSource(radius=1, theta_resolution=60, phi_resolution=45)())
    x, y, z = vertices.T
    bumps = 1 + 0.25 * x * y + 0.2 * np.sin(3 * z + 2 * x + 1) + 0.12 * np.cos(5 * y + 2 * z) + 0.08 * np.sin(7 * x)
    return vertices * bumps[:, None] * [70, 50, 38], faces


LUMP = _lump()[0]
INSIDE_LUMP = LUMP[::9] * 0.6


def lump(place=same, kept=None):
    vertices, faces = _lump()
    return Surface.from_arrays(*without_unused(place(vertices), faces if kept is None else faces[kept[faces].all(1)]))


def error(result, moving_points, fixed_points):
    return np.linalg.norm(result.to_fixed(moving_points) - fixed_points, axis=1).mean()
