"""The space that a carried structure sweeps, such as a tumour in a breath."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.rasterise import grid_around, mask_on, rasterise_surface
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import arrays_of
from anatreg.transform.warp import Warp

VOXELS_ACROSS = 100  # the longest side of the envelope


def swept(structure: Structure, warps: Sequence[Warp], cyclic: bool) -> sitk.Image:
    """A mask. From one frame to the next, each point moves in a straight line."""
    vertices, faces = arrays_of(surface_of(structure))
    if not len(faces):
        raise InputError(f"{structure.name} is neither a mask nor a surface, so it sweeps no volume.")
    places = [warp.to_fixed(vertices) for warp in warps]
    everywhere = np.vstack(places)
    voxel = np.ptp(everywhere, axis=0).max() / VOXELS_ACROSS
    grid = grid_around(everywhere, voxel)
    inside = np.zeros(grid.GetSize()[::-1], bool)
    for start, end in pairwise([*places, places[0 if cyclic else -1]]):
        steps = max(1, int(np.ceil(lengths_of(end - start).max() / (2 * voxel))))
        for share in np.arange(steps) / steps:
            inside |= sitk.GetArrayFromImage(rasterise_surface(start + share * (end - start), faces, grid)) > 0
    return mask_on(grid, inside)
