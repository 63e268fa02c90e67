"""Maps on a grid, a slice at a time, so that memory does not grow with the number of slices.

The transform is smooth over its spline's cells, which span many voxels. So it is evaluated at every few voxels, and
cubic polynomials fill in the rest.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from anatreg.files.grid import Grid
from anatreg.maps.names import DISPLACEMENT
from anatreg.maps.values import Deformation

SAMPLES_PER_CELL = 3  # at least, along each side
WIDEST_STRIDE = 8  # in voxels
TAPS = 4


def slices_of(deformation: Deformation, grid: Grid, names: Sequence[str]) -> Iterator[dict[str, np.ndarray]]:
    """For each K, the float32 maps by name: (J, I, 3) for the displacement, and (J, I) for the others."""
    strides = _strides(deformation, grid)
    along_i, along_j, along_k = map(_interpolation, grid.size, strides)
    nodes = np.indices((along_i.shape[1], along_j.shape[1], 1)).reshape(3, -1).T

    @lru_cache(TAPS)
    def layer(number: int) -> dict[str, np.ndarray]:
        values = deformation.values(grid.points((nodes + np.array([-1, -1, number - 1])) * strides), names)
        return {name: _enlarged(one, along_i, along_j) for name, one in values.items()}

    for k in range(grid.size[2]):
        row = slice(*along_k.indptr[k : k + 2])
        (weight, first), *rest = zip(along_k.data[row], map(layer, along_k.indices[row]), strict=True)
        maps = {name: weight * first[name] for name in names}
        for weight, other in rest:
            for name in names:
                maps[name] += weight * other[name]
        yield {name: one if name == DISPLACEMENT else one[..., 0] for name, one in maps.items()}


def _strides(deformation: Deformation, grid: Grid) -> np.ndarray:
    warp = deformation.warp
    cell = warp.spline.spacing.min() if warp.spline else np.inf
    if deformation.side == "moving":
        cell *= np.linalg.norm(warp.affine[:3, :3], -2)
    return np.clip(cell / SAMPLES_PER_CELL / grid.spacing, 1, WIDEST_STRIDE).astype(int)


def _interpolation(count: int, stride: int) -> csr_array:
    """From nodes at the voxels -stride, 0, stride, ... to `count` voxels, by Lagrange's cubic through four nodes."""
    cells, steps = np.divmod(np.arange(count), stride)
    t = steps / stride
    weights = np.column_stack(
        [-t * (t - 1) * (t - 2), 3 * (t + 1) * (t - 1) * (t - 2), -3 * (t + 1) * t * (t - 2), (t + 1) * t * (t - 1)]
    )
    columns = cells[:, None] + np.arange(TAPS)
    matrix = csr_array((np.float32(weights / 6).ravel(), columns.ravel(), TAPS * np.arange(count + 1)))
    matrix.eliminate_zeros()  # or an unknown error beside a node would make its own value NaN
    return matrix


def _enlarged(values: np.ndarray, along_i: csr_array, along_j: csr_array) -> np.ndarray:
    """From one layer's nodes, with J the faster axis, to (J, I, components)."""
    (count_i, nodes_i), (count_j, nodes_j) = along_i.shape, along_j.shape
    wide = (along_i @ values.astype(np.float32).reshape(nodes_i, -1)).reshape(count_i, nodes_j, -1)
    return (along_j @ wide.transpose(1, 0, 2).reshape(nodes_j, -1)).reshape(count_j, count_i, -1)
