"""A new mesh for the template, around what most subjects hold.

Moving vertices cannot rid a mesh of the islands, tunnels and flaps of the subject that it came from. So each subject is
carried back to the template, and votes on which voxels are inside.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

from anatreg.atlas.template import Template, even_edge
from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.mask_surface import mask_surface
from anatreg.geometry.rasterise import capped, grid_around, mask_on, rasterise_surface
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, volume_of
from anatreg.result import Result

VOXELS_PER_EDGE = 2
MOST_VOXELS = 8_000_000
THINNEST_WALL = 3  # voxels, on average. Thinner ones, such as a skull's, would not overlap from subject to subject
MARGIN = 0.05  # of the structure's longest side
SMALL_HOLES = 0.005  # of the area
BLUR = 0.7  # voxels


def voting_grids(template: Template) -> dict[str, sitk.Image]:
    """For the structures that are closed and solid enough. The others keep their mesh."""
    grids = {}
    for part, (name, surface) in enumerate(template.surfaces().items()):
        own = template.parts == part
        area, low, high = template.areas[own].sum(), template.vertices[own].min(0), template.vertices[own].max(0)
        box = np.array([low, high]) + MARGIN * (high - low).max() * np.array([[-1], [1]])
        edge = even_edge(area, surface.GetNumberOfPolys())
        spacing = max(edge / VOXELS_PER_EDGE, (np.ptp(box, axis=0).prod() / MOST_VOXELS) ** (1 / 3))
        if 2 * _solid_volume(surface) / area > THINNEST_WALL * spacing:
            grids[name] = grid_around(box, spacing)
    return grids


def votes_of(result: Result, template: Template) -> dict[str, np.ndarray]:
    """One bit a voxel, for each structure that is closed in this subject."""
    votes = {}
    for name, grid in voting_grids(template).items():
        if (surface := result.fixed.members[name].surface) is not None and _solid_volume(surface):
            vertices, faces = arrays_of(surface)
            inside = rasterise_surface(result.warp.to_moving(vertices), faces, grid)
            votes[_key(template, name)] = np.packbits(sitk.GetArrayViewFromImage(inside))
    return votes


def voted_surfaces(template: Template, subjects: Sequence[Mapping[str, np.ndarray]]) -> dict[str, Surface]:
    surfaces = {}
    for name, grid in voting_grids(template).items():
        if votes := [one[_key(template, name)] for one in subjects if _key(template, name) in one]:
            share = sum(np.unpackbits(one, count=grid.GetNumberOfPixels()) / np.float32(len(votes)) for one in votes)
            if (inside := gaussian_filter(np.reshape(share, grid.GetSize()[::-1]), BLUR) > 0.5).any():
                surfaces[name] = mask_surface(mask_on(grid, inside))
    return surfaces


def _solid_volume(surface: Surface) -> float:
    """0 for bare points, and for a surface with openings, such as a tube, which a vote would close."""
    if not surface.GetNumberOfPolys():
        return 0.0
    vertices, faces = capped(*arrays_of(surface))
    areas = lengths_of(area_vectors(vertices, faces))
    return volume_of(vertices, faces) if areas[surface.GetNumberOfPolys() :].sum() < SMALL_HOLES * areas.sum() else 0.0


def _key(template: Template, name: str) -> str:
    return f"inside_{template.names.index(name)}"
