"""Where each voxel of a block takes its value from. Evaluating or inverting the transform at every one is too slow."""

import numpy as np
import SimpleITK as sitk

from anatreg.files.carrying.directed_warp import DirectedWarp
from anatreg.files.grid import Grid
from anatreg.files.itk_warp import ItkWarp
from anatreg.transform.subdivision import subdivided
from anatreg.transform.warp import Warp

COARSEST_STRIDE = 16  # voxels between nodes, along the finest axis
# Of the input's finest voxel side. On a cubic spline the next prediction misses by about an eighth of the last. Another
# program's field can have kinks, where it gains far less.
LARGEST_MISS = {Warp: 0.12, ItkWarp: 0.02}
LAST_STEP = 1e-3  # of Newton's method from a prediction, in the spline's node spacings
NOWHERE = -1e9  # an index outside any image, for a voxel that nothing maps to


def source_indices(block: Grid, directed: DirectedWarp, source: Grid) -> np.ndarray:
    """(K, J, I, 3): for each voxel of `block`, its place (i, j, k) among the voxels of `source`."""
    warp = directed.warp
    if isinstance(warp, ItkWarp) and directed.destination == "fixed":
        return source.indices(_at_every_voxel(block, warp.transform))

    def exact(indices: np.ndarray, predicted: np.ndarray | None) -> np.ndarray:
        points = block.points(indices[:, ::-1])
        if predicted is not None and isinstance(warp, Warp) and directed.destination == "moving":
            return source.indices(warp.to_fixed(points, LAST_STEP, source.points(predicted)))
        return np.nan_to_num(source.indices(directed.back(points)), nan=NOWHERE)

    largest_miss = LARGEST_MISS[type(warp)] * source.spacing.min() / source.spacing
    return subdivided(exact, block.size[::-1], _first_strides(block, warp)[::-1], largest_miss)


def _first_strides(block: Grid, warp: Warp | ItkWarp) -> np.ndarray:
    """The first halving is exact everywhere, and fine enough that no bend of a spline lies between its nodes."""
    width = COARSEST_STRIDE * block.spacing.min()
    if isinstance(warp, Warp) and warp.spline:
        width = min(width, 2 * warp.spline.spacing.min())
    return 2 ** np.rint(np.log2(width / block.spacing)).clip(0).astype(int)


def _at_every_voxel(block: Grid, transform: sitk.Transform) -> np.ndarray:
    """Another program's transform can jump at its border, and only ITK evaluates it quickly."""
    geometry = block.size, block.origin, block.spacing, (block.steps / block.spacing).ravel()
    field = sitk.TransformToDisplacementField(transform, sitk.sitkVectorFloat64, *(one.tolist() for one in geometry))
    return block.points(np.indices(block.size.tolist()).T) + sitk.GetArrayViewFromImage(field)
