"""Surfaces to masks, on a grid of any orientation."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import sparse

from anatreg.geometry.arrays import piece_numbers, ranges, sums_of_each

RAYS_AT_ONCE = 1_000_000
_NUDGE = np.array([1e-6, 2**0.5 * 1e-6, 3**0.5 * 1e-6])  # in voxels; keeps rays off vertices and edges


def grid_around(points: np.ndarray, spacing: ArrayLike, direction: ArrayLike | None = None) -> sitk.Image:
    """An empty mask that holds `points` with a voxel to spare. The columns of `direction` are its axes."""
    axes = np.eye(3) if direction is None else np.reshape(np.asarray(direction, dtype=float), (3, 3))
    steps = np.broadcast_to(np.asarray(spacing, dtype=float), 3)
    along = points @ np.linalg.inv(axes).T
    grid = sitk.Image((np.ceil(np.ptp(along, axis=0) / steps).astype(int) + 3).tolist(), sitk.sitkUInt8)
    grid.SetSpacing(steps.tolist())
    grid.SetDirection(axes.ravel().tolist())
    grid.SetOrigin((axes @ (along.min(axis=0) - steps)).tolist())
    return grid


def voxel_indices(points: np.ndarray, grid: sitk.Image) -> np.ndarray:
    """The continuous (i, j, k) of physical points."""
    return (points - grid.GetOrigin()) @ np.linalg.inv(np.reshape(grid.GetDirection(), (3, 3)) * grid.GetSpacing()).T


def mask_on(grid: sitk.Image, inside: np.ndarray) -> sitk.Image:
    """A boolean array as a mask in the place of `grid`."""
    mask = sitk.GetImageFromArray(inside.view(np.uint8).reshape(grid.GetSize()[::-1]))
    mask.CopyInformation(grid)
    return mask


def capped(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Closes each hole with a fan around the middle of its rim. The faces of each piece must be wound alike."""
    size = (len(vertices), len(vertices))
    sides = sparse.csr_matrix((np.ones(faces.size, np.int8), (faces.ravel(), faces[:, [1, 2, 0]].ravel())), size)
    unpaired = ((sides - sides.T) > 0).tocoo()
    starts, ends = unpaired.row, unpaired.col
    if not len(starts):
        return vertices, faces
    holes = np.unique(piece_numbers(np.column_stack([starts, ends]), len(vertices))[starts], return_inverse=True)[1]
    middles = sums_of_each(holes, vertices[starts]) / np.bincount(holes)[:, None]
    fans = np.column_stack([ends, starts, len(vertices) + holes])
    return np.vstack([vertices, middles]), np.vstack([faces, fans])


def rasterise_surface(vertices: np.ndarray, faces: np.ndarray, grid: sitk.Image) -> sitk.Image:
    """The voxels of `grid` whose centres the surface winds around. Holes are capped; overlapping pieces are joined."""
    vertices, faces = capped(vertices, faces)
    indices, size = voxel_indices(vertices, grid) + _NUDGE, np.array(grid.GetSize())
    next_rays = np.ceil(indices[:, 1:].T).clip(0, size[1:, None]).astype(np.int32).take(faces.T, axis=1)
    first = next_rays.min(axis=1)
    spans = next_rays.max(axis=1) - first
    met = np.flatnonzero(spans.all(axis=0))  # on a fine mesh, most faces lie between the rays
    faces, first, spans = faces[met], first.T[met].astype(int), spans.T[met].astype(int)
    batches = np.split(np.arange(len(faces)), np.flatnonzero(np.diff(spans.prod(axis=1).cumsum() // RAYS_AT_ONCE)))
    # One more column takes the crossings beyond the grid.
    turns = np.zeros((size[2], size[1], size[0] + 1), dtype=np.int8)
    for batch in batches:
        which, rank = ranges(np.zeros_like(batch), spans[batch].prod(axis=1))
        face = batch[which]
        rays = first[face] + np.column_stack(np.divmod(rank, spans[face, 1]))
        is_hit, depths, signs = _crossings(indices[faces[face]], rays)
        np.add.at(turns, (*rays[is_hit].T[::-1], np.ceil(depths).clip(0, size[0]).astype(int)), signs)
    return mask_on(grid, np.cumsum(turns, axis=2, out=turns)[..., :-1] != 0)


def _crossings(corners: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rays along i, through (j, k), hit their triangle (R, 3, 3); at what i; and whether going in or out."""
    j, k = corners[..., 1] - rays[:, :1], corners[..., 2] - rays[:, 1:]
    shares = j[:, [1, 2, 0]] * k[:, [2, 0, 1]] - j[:, [2, 0, 1]] * k[:, [1, 2, 0]]
    is_hit = (shares > 0).all(axis=1) | (shares < 0).all(axis=1)
    totals = shares[is_hit].sum(axis=1)
    return is_hit, (shares[is_hit] * corners[is_hit, :, 0]).sum(axis=1) / totals, np.sign(totals).astype(np.int8)
