"""Images a centerline graph as a mask."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from anatreg.geometry.arrays import ranges
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.rasterise import grid_around, mask_on, voxel_indices

EDGES_AT_ONCE = 500


def rasterise_tree(tree: VesselGraph, spacing: ArrayLike, direction: ArrayLike | None = None) -> sitk.Image:
    """The voxels whose centres lie in a tapered tube around an edge, on a grid that holds the whole tree."""
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1).T
    grid = grid_around((tree.positions + corners[:, None] * tree.radii[:, None]).reshape(-1, 3), spacing, direction)
    steps, size = np.array(grid.GetSpacing()), grid.GetSize()
    positions = voxel_indices(tree.positions, grid) * steps
    inside = np.zeros(size[::-1], dtype=bool)
    for start in range(0, len(tree.edges), EDGES_AT_ONCE):
        edges = tree.edges[start : start + EDGES_AT_ONCE]
        ends, radii = positions[edges], tree.radii[edges]
        first = np.ceil((ends - radii[..., None]).min(axis=1) / steps).astype(int)
        spans = np.floor((ends + radii[..., None]).max(axis=1) / steps).astype(int) - first + 1
        edge, rank = ranges(np.zeros(len(edges), dtype=int), spans.prod(axis=1))
        rest, i = np.divmod(rank, spans[edge, 0])
        voxels = first[edge] + np.column_stack([i, *np.divmod(rest, spans[edge, 1])[::-1]])

        axes, offsets = (ends[:, 1] - ends[:, 0])[edge], voxels * steps - ends[edge, 0]
        along = (_dot(offsets, axes) / _dot(axes, axes).clip(np.finfo(float).tiny)).clip(0, 1)
        offsets -= along[:, None] * axes
        is_inside = _dot(offsets, offsets) <= ((1 - along) * radii[edge, 0] + along * radii[edge, 1]) ** 2
        inside[tuple(voxels[is_inside].T[::-1])] = True
    return mask_on(grid, inside)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", first, second)
