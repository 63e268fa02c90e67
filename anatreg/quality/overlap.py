"""Dice's coefficient of closed shapes."""

from collections.abc import Callable, Sequence

import numpy as np
import SimpleITK as sitk

from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.rasterise import grid_around, rasterise_surface
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of

VOXELS = 1_000_000
CLOSED_GAP = 1e-4  # the length of a closed surface's mean normal, allowing for pinholes


def is_closed(surface: Surface) -> bool:
    vectors = area_vectors(*arrays_of(surface))
    return bool(np.linalg.norm(np.einsum("ni->i", vectors)) < CLOSED_GAP * lengths_of(vectors).sum())


def dice(moving: Sequence[Surface], fixed: Sequence[Surface], to_moving: Callable[[np.ndarray], np.ndarray]) -> float:
    """In moving space, pooled over the parts."""
    shared = total = 0.0
    for moving_part, fixed_part in zip(moving, fixed, strict=True):
        (vertices, faces), (fixed_vertices, fixed_faces) = arrays_of(moving_part), arrays_of(fixed_part)
        mapped = to_moving(fixed_vertices)
        # Column by column is many times as fast as along an axis.
        bounds = np.array([(column.min(), column.max()) for column in np.vstack([vertices, mapped]).T]).T
        voxel = (np.ptp(bounds, axis=0).prod() / VOXELS) ** (1 / 3)
        grid = grid_around(bounds, voxel)
        first, second = (
            sitk.GetArrayFromImage(rasterise_surface(*mesh, grid))
            for mesh in ((vertices, faces), (mapped, fixed_faces))
        )
        shared += 2 * np.count_nonzero(first & second) * voxel**3
        total += (np.count_nonzero(first) + np.count_nonzero(second)) * voxel**3
    return float(shared / total) if total else 0.0
