"""Masks, meshes and clouds to the surface samples that shape registration works on."""

import SimpleITK as sitk

from anatreg.geometry.flat_cuts import flat_faces, without_own_cuts
from anatreg.geometry.mask_surface import mask_surface
from anatreg.geometry.mesh_surface import mesh_surface
from anatreg.geometry.structure import Structure
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.triangles import Surface
from anatreg.points import OrientedPoints


def surface_of(structure: Structure | Surface) -> Surface:
    """The structure as a `vtkPolyData` of triangles or bare points, in LPS. Its own result passes straight through."""
    data = structure.data if isinstance(structure, Structure) else structure
    if isinstance(data, Surface):
        return data
    return mask_surface(data) if isinstance(data, sitk.Image) else mesh_surface(data)


def sample_surfaces(
    moving: Structure | Surface, fixed: Structure | Surface, count: int
) -> tuple[OrientedPoints, OrientedPoints]:
    """About `count` even samples of each surface, less any flat cut that the other lacks.

    The normals of both point outward, or those of both are unsigned.
    """
    samples, faces = [], []
    for surface in map(surface_of, (moving, fixed)):
        samples.append(sample_surface(surface, count))
        faces.append(flat_faces(samples[-1], surface.slice_thickness))
    if samples[0].orientation != samples[1].orientation:
        samples = [side.unsigned() for side in samples]
    return without_own_cuts(samples[0], faces[0], faces[1]), without_own_cuts(samples[1], faces[1], faces[0])
