"""Resamples an image across a transform, in either direction, block by block."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.carrying.directed_warp import DirectedWarp
from anatreg.files.carrying.sources import source_indices
from anatreg.files.grid import Grid, layers_of
from anatreg.progress import Progress, silent
from anatreg.threads import usual_threads
from anatreg.transform.interpolation import are_inside, linear_values, nearest_values

BLOCK = 97  # voxels along a side, which the nodes of every lattice in `sources` span exactly
MOST_THREADS = 8  # each holds about 0.1 GB
OUTLINE_SAMPLES = 24  # along each side of the input, to find where it goes


def carried_grid(source: Grid, directed: DirectedWarp) -> Grid:
    """The source's own voxels, over a box that holds all of it once it has crossed."""
    shares = np.indices((OUTLINE_SAMPLES,) * 3).reshape(3, -1).T / (OUTLINE_SAMPLES - 1)
    samples = source.points(shares * source.size - 0.5)
    indices = source.indices(directed.forth(samples, strict=False))
    if np.isnan(indices).all():
        raise InputError("The transform has no inverse where the image lies: give a --reference image.")
    first, last = np.ceil(np.nanmin(indices, axis=0)), np.floor(np.nanmax(indices, axis=0))
    return source.part(first, np.maximum(last - first + 1, 1).astype(int))


def resample(
    image: sitk.Image, directed: DirectedWarp, grid: Grid, nearest: bool, progress: Progress = silent
) -> sitk.Image:
    """In the image's own type. What it does not cover gets 0, or its darkest value if that is lower, as air in CT."""
    voxels, source = layers_of(image), Grid.of(image)
    result = np.full((*grid.size[::-1], voxels.shape[3]), min(np.nanmin(voxels), 0), voxels.dtype)

    def fill(start: tuple[int, ...]) -> None:
        places = source_indices(grid.part(np.array(start), np.minimum(BLOCK, grid.size - start)), directed, source)
        if (is_inside := are_inside(voxels, places)).any():
            values = (nearest_values if nearest else linear_values)(voxels, places)
            region = tuple(slice(first, first + BLOCK) for first in start[::-1])
            np.copyto(result[region], values, where=is_inside[..., None])

    starts = list(itertools.product(*(range(0, count, BLOCK) for count in grid.size)))
    with ThreadPoolExecutor(min(usual_threads(), MOST_THREADS)) as pool:
        for done, _ in enumerate(pool.map(fill, starts)):
            progress("Resampling", done / len(starts))
    return grid.image(result)
