"""Resamples an image across a transform, in either direction.

The inverse takes several Newton steps a point, too many for every voxel. So the map is found on a lattice, which is
refined block by block until interpolating it is as good as exact.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import map_coordinates

from anatreg.errors import InputError
from anatreg.files.carrying.crossing import Crossing
from anatreg.files.grid import Grid, layers_of
from anatreg.files.itk_warp import ItkWarp
from anatreg.progress import Progress, silent

BLOCK = 64  # voxels along a side
COARSEST_STRIDE = 8  # voxels between lattice nodes
TOLERANCE = 0.02  # of the input's finest voxel side
NOWHERE = 1e9  # a shift that leaves any image, for a voxel that nothing maps to
OUTLINE_SAMPLES = 24  # along each side of the input, to find where it goes


def grid_around(source: Grid, crossing: Crossing) -> Grid:
    """The source's own voxels, over a box that holds all of it once it has crossed."""
    samples = source.points(_lattice([np.linspace(-0.5, n - 0.5, OUTLINE_SAMPLES) for n in source.size]))
    indices = source.indices(crossing.forth(samples, strict=False))
    if np.isnan(indices).all():
        raise InputError("The transform has no inverse where the image lies: give a --reference image.")
    first, last = np.ceil(np.nanmin(indices, axis=0)), np.floor(np.nanmax(indices, axis=0))
    return source.part(first, np.maximum(last - first + 1, 1).astype(int))


def resample(
    image: sitk.Image, crossing: Crossing, grid: Grid, nearest: bool, progress: Progress = silent
) -> sitk.Image:
    """In the image's own type. What it does not cover gets 0, or its darkest value if that is lower, as air in CT."""
    voxels = layers_of(image)
    outside = min(float(np.nanmin(voxels)), 0.0)
    # ITK would cut off the fraction of an interpolated integer, not round it.
    exact_type = sitk.sitkVectorFloat64 if voxels.shape[3] > 1 else sitk.sitkFloat64
    how = (sitk.sitkNearestNeighbor, outside) if nearest else (sitk.sitkLinear, outside, exact_type)
    result = np.empty((*grid.size[::-1], *voxels.shape[3:]), voxels.dtype)
    starts = list(itertools.product(*(range(0, count, BLOCK) for count in grid.size)))
    for done, start in enumerate(starts):
        progress("Resampling", done / len(starts))
        block = grid.part(np.array(start), np.minimum(BLOCK, grid.size - start))
        field = _way_back(block, crossing, TOLERANCE * min(image.GetSpacing()))
        reference = block.image(np.zeros(block.size[::-1], np.uint8))
        values = sitk.GetArrayFromImage(sitk.Resample(image, reference, field, *how)).reshape(*block.size[::-1], -1)
        region = tuple(slice(first, first + BLOCK) for first in start[::-1])
        result[region] = values if nearest or voxels.dtype.kind == "f" else np.rint(values)
    return grid.image(result)


def _way_back(block: Grid, crossing: Crossing, tolerance: float) -> sitk.Transform:
    """From places in the block to where their values come from."""
    if isinstance(crossing.warp, ItkWarp) and crossing.destination == "fixed":
        return crossing.warp.transform
    step = COARSEST_STRIDE
    while True:
        strides = np.maximum(step * block.spacing.min() // block.spacing, 1).astype(int)
        counts = -((1 - block.size) // strides) + 1
        lattice = Grid(counts, block.origin, block.steps * strides)
        nodes = lattice.points(_lattice([np.arange(count) for count in counts]))
        shifts = (crossing.back(nodes) - nodes).reshape(*counts, 3)
        if step == 1 or _interpolation_error(shifts, lattice, strides, crossing) < tolerance:
            return sitk.DisplacementFieldTransform(
                lattice.image(np.nan_to_num(shifts, nan=NOWHERE).transpose(2, 1, 0, 3))
            )
        step //= 2


def _interpolation_error(shifts: np.ndarray, lattice: Grid, strides: np.ndarray, crossing: Crossing) -> float:
    """At the voxels furthest from the nodes."""
    halves = strides // 2 / strides
    middles = _lattice(
        [np.arange(n - 1) + half if n > 1 else [0] for n, half in zip(lattice.size, halves, strict=True)]
    )
    guesses = np.column_stack([map_coordinates(shifts[..., axis], middles.T, order=1) for axis in range(3)])
    points = lattice.points(middles)
    return float(np.linalg.norm(points + guesses - crossing.back(points), axis=1).max())


def _lattice(axes: Sequence[np.ndarray | list[int]]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
