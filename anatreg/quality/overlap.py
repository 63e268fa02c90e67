"""Volumes of closed shapes, and how much of them two share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.rasterise import grid_around, rasterise_surface
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, volume_of
from anatreg.transform.warp import Warp

VOXELS = 1_000_000
VOXELS_FOR_GROWTH, PROBES = 100_000, 3000
CLOSED_GAP = 1e-4  # the length of a closed surface's mean normal, allowing for pinholes


@dataclass(frozen=True)
class Overlap:
    shared: float  # the volume inside both shapes
    total: float  # the sum of their volumes

    @classmethod
    def of(cls, moving: Surface, fixed: Surface, warp: Warp) -> "Overlap":
        """In moving space."""
        (vertices, faces), (fixed_vertices, fixed_faces) = arrays_of(moving), arrays_of(fixed)
        mapped = warp.to_moving(fixed_vertices)
        grid = _grid(np.vstack([vertices, mapped]), VOXELS)
        first, second = (
            sitk.GetArrayFromImage(rasterise_surface(*mesh, grid))
            for mesh in ((vertices, faces), (mapped, fixed_faces))
        )
        voxel = grid.GetSpacing()[0] ** 3
        return cls(
            np.count_nonzero(first & second) * voxel, (np.count_nonzero(first) + np.count_nonzero(second)) * voxel
        )


def dice(overlaps: Sequence[Overlap | None]) -> float | None:
    """Pooled over the parts. None unless all are closed."""
    known = [one for one in overlaps if one]
    if not known or len(known) < len(overlaps):
        return None
    total = sum(one.total for one in known)
    return float(2 * sum(one.shared for one in known) / total) if total else 0.0


def enclosed_volume(surface: Surface | None) -> float | None:
    """None unless the surface is closed."""
    if surface is None:
        return None
    vectors = area_vectors(*(mesh := arrays_of(surface)))
    is_closed = np.linalg.norm(np.einsum("ni->i", vectors)) < CLOSED_GAP * lengths_of(vectors).sum()
    return volume_of(*mesh) if is_closed else None


def growth_of(moving: Surface, warp: Warp) -> float:
    """The factor by which the volume changes on the way to the fixed side: the Jacobian's mean over the inside."""
    vertices, faces = arrays_of(moving)
    mask = rasterise_surface(vertices, faces, _grid(vertices, VOXELS_FOR_GROWTH))
    inside = np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1] * mask.GetSpacing() + mask.GetOrigin()
    probes = np.random.default_rng(0).permutation(inside if len(inside) else vertices)[:PROBES]
    return float(np.mean(1 / np.abs(np.linalg.det(warp.jacobians(warp.to_fixed(probes))))))


def _grid(points: np.ndarray, voxels: int) -> sitk.Image:
    # Column by column is many times as fast as along an axis.
    bounds = np.array([(column.min(), column.max()) for column in points.T]).T
    return grid_around(bounds, (np.ptp(bounds, axis=0).prod() / voxels) ** (1 / 3))
