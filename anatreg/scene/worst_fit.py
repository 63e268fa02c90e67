"""Where the moved structure lies farthest from the fixed one."""

import numpy as np
from scipy.spatial import cKDTree
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.scene import arrays

SAMPLES, NEIGHBOURS = 2000, 20  # so a region is a hundredth of the structure, and one stray vertex does not count


def worst_fit(moving: vtkPolyData, fixed: vtkPolyData, *, is_fixed_smaller: bool) -> np.ndarray:
    """(3,), in the fixed side's RAS, from the overlay's meshes.

    Only the smaller side is searched, since what a partial view does not show is no misfit.
    """
    mesh = fixed if is_fixed_smaller else moving
    points = arrays.points_of(mesh) + (0 if is_fixed_smaller else arrays.get(mesh, arrays.DISPLACEMENT))
    step = 1 + len(points) // SAMPLES
    points, distances = points[::step], arrays.get(mesh, arrays.DISTANCE_AFTER)[::step]
    regions = cKDTree(points).query(points, min(NEIGHBOURS, len(points)))[1].reshape(len(points), -1)
    return points[distances[regions].mean(axis=1).argmax()].astype(float)
