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


def ellipsoid(radii, place=same):
    vertices, faces = arrays_of(vtkSphereSource(radius=1, theta_resolution=60, phi_resolution=45)())
    return Surface.from_arrays(place(vertices * radii), faces)


def wiggled(points, height, seed):
    """With a segmentation's small errors, which are alike in neighbouring places."""
    rng = np.random.default_rng(seed)
    return points + height * np.sin(points @ rng.normal(size=(3, 12)) / 2 + np.arange(12)) @ rng.normal(size=(12, 3))


def single_vessel(heights, place=same, seed=0):
    """Straight along the third axis, but for its noise."""
    points = wiggled(np.outer(heights, [0, 0, 1.0]), 0.1, seed)
    return polyline_model(place(points), np.c_[: len(points) - 1, 1 : len(points)])


def coverage(result, moving_points, fixed_points):
    carried = result.to_fixed(moving_points)
    return np.mean(np.linalg.norm(carried - fixed_points, axis=1) < result.error_bound(carried))
