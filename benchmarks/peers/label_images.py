"""A case's masks as the images that voxel-based peers take, and the overlap that a transform gives them."""

from functools import lru_cache

import numpy as np
import SimpleITK as sitk
from cases import Case

from anatreg.files.grid import Grid
from anatreg.geometry.anatomy import Parts

MARGIN = 6  # voxels, since SyN holds an image's border still


def blank_around(parts: Parts, most_voxels: int) -> sitk.Image:
    """The masks' own voxels over all of them, or coarser ones if a side would have more than `most_voxels`."""
    first, *_ = grids = [Grid.of(part.data) for part in parts.values()]
    corners = np.vstack(
        [first.indices(one.points(np.indices((2, 2, 2)).T.reshape(-1, 3) * (one.size - 1))) for one in grids]
    )
    extent = np.ptp(corners, axis=0)
    strides = ((extent * first.spacing).max() / most_voxels / first.spacing).clip(1)
    size = np.ceil(extent / strides).astype(int) + 1 + 2 * MARGIN
    grid = Grid(size, first.points(corners.min(axis=0) - MARGIN * strides), first.steps * strides)
    return grid.image(np.zeros(size[::-1], np.uint8))


def label_map(parts: Parts, most_voxels: int) -> sitk.Image:
    """Where structures overlap, as a liver and its veins do, the smaller one wins."""
    labels = blank_around(parts, most_voxels)
    masks = sorted(enumerate((part.data for part in parts.values()), 1), key=lambda pair: -_count(pair[1]))
    for label, mask in masks:
        labels = sitk.MaskNegated(labels, sitk.Resample(mask, labels, interpolator=sitk.sitkNearestNeighbor), label)
    return labels


@lru_cache(2)
def distance_maps(case: Case, side: int, most_voxels: int) -> list[sitk.Image]:
    """One for each structure, in mm and negative inside, with the boundary between two voxels."""
    blank, maps = blank_around(case.inputs[side], most_voxels), []
    for part in case.inputs[side].values():
        mask = sitk.Resample(part.data, blank, interpolator=sitk.sitkNearestNeighbor)
        outside, inside = (
            sitk.Clamp(sitk.SignedMaurerDistanceMap(one, False, False, True), lowerBound=0) for one in (mask, 1 - mask)
        )
        maps.append(outside - inside)
    return maps


def missing_overlap(case: Case, transform: sitk.Transform) -> float:
    """One less the mean Dice, after resampling the moving labels onto the fixed grid by the nearest voxel."""
    moving, fixed = map(sitk.ReadImage, case.sources)
    ours = sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform, sitk.sitkNearestNeighbor))
    theirs = sitk.GetArrayViewFromImage(fixed)
    masks = ((ours == label, theirs == label) for label in np.unique(theirs)[1:])
    return 1 - float(np.mean([2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in masks]))


def _count(mask: sitk.Image) -> int:
    return np.count_nonzero(sitk.GetArrayViewFromImage(mask))
