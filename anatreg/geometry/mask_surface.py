"""The smooth boundary of a mask."""

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter
from vtkmodules.vtkFiltersGeneral import vtkDiscreteFlyingEdges3D

from anatreg.geometry.clouds import quick_tree
from anatreg.geometry.repeated_slices import without_repeats
from anatreg.geometry.triangles import Surface, arrays_of, pieces_of, vertices_of, without_unused
from anatreg.threads import threads_for

SPECK_AREA = 0.01  # of the largest piece; smaller islands and holes are segmentation noise
WIDEST_TERRACE = 8.0  # in slice thicknesses; a wider step is a flat face, not a sampled slope
PASS_BAND = 0.05


def mask_surface(mask: sitk.Image) -> Surface:
    """The boundary of a mask that is not empty, in its physical space, with outward faces."""
    voxels, corner = _cropped(sitk.GetArrayViewFromImage(mask))
    spacing = np.array(mask.GetSpacing())
    voxels, places = without_repeats(voxels)
    drawn_spacing = spacing * [np.diff(own).mean() for own in places[::-1]]
    indices, faces = _without_specks(*_voxel_boundary(voxels))
    indices = _smoothed(_without_terraces(indices, drawn_spacing), faces)
    indices = np.column_stack(
        [np.interp(indices[:, k], np.arange(len(own)), own) for k, own in enumerate(places[::-1])]
    )
    to_physical = np.reshape(mask.GetDirection(), (3, 3)) * spacing
    if np.linalg.det(to_physical) < 0:
        faces = faces[:, ::-1]
    surface = Surface.from_arrays((indices + corner) @ to_physical.T + mask.GetOrigin(), faces)
    surface.outward, surface.slice_thickness = True, float(drawn_spacing.max())
    return surface


def _cropped(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The filled box with an empty border, and the (i, j, k) index of its first voxel."""
    footprint = voxels.max(axis=0)
    filled = [np.flatnonzero(line) for line in (voxels.max(axis=(1, 2)), footprint.max(axis=1), footprint.max(axis=0))]
    box = tuple(slice(line[0], line[-1] + 1) for line in filled)
    return np.pad(voxels[box], 1), np.array([line[0] - 1 for line in reversed(filled)])


def _voxel_boundary(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mesh in voxel indices. Each vertex lies halfway between a filled voxel and an empty one."""
    image = vtkImageData()
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))
    contour = vtkDiscreteFlyingEdges3D(compute_normals=False, compute_gradients=False, compute_scalars=False)
    contour.SetInputData(image)
    contour.SetValue(0, 1)
    contour.Update()
    return arrays_of(contour.GetOutput())


def _without_specks(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pieces = pieces_of(faces)
    sizes = np.bincount(pieces)
    is_large = sizes >= SPECK_AREA * sizes.max()
    return (vertices, faces) if is_large.all() else without_unused(vertices, faces.compress(is_large[pieces], axis=0))


def _without_terraces(indices: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Turn each step between two slices into a ramp from one slice's outline to the next.

    A vertex between slices, at in-plane distances a and b from the outlines below and above, goes
    to a / (a + b) of the way up. Smoothing alone cannot do this: on thick slices a step is many voxels wide.
    """
    axis = 2 - int(np.argmax(spacing[::-1]))
    reach = WIDEST_TERRACE * spacing[axis]
    between = indices[:, axis] != np.floor(indices[:, axis])
    # Slices are set so far apart that a search never leaves its own.
    stretch = np.where(np.arange(3) == axis, 4 * reach, spacing)
    outlines = quick_tree(indices.compress(~between, axis=0) * stretch)
    on_steps, half_slice = indices.compress(between, axis=0), np.eye(3)[axis] / 2
    queries = np.vstack([on_steps - half_slice, on_steps + half_slice]) * stretch
    distances = outlines.query(queries, distance_upper_bound=2 * reach, workers=threads_for(queries))[0]
    below, above = distances.clip(max=2 * reach).reshape(2, -1)
    width = below + above
    ramped = indices.copy()
    ramped[between, axis] += (below / width - 0.5) * np.exp(-((width / reach) ** 4))
    return ramped


def _smoothed(indices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Low-pass filter the mesh, but keep each vertex within its voxel, so that thin parts do not waste away."""
    smooth = vtkWindowedSincPolyDataFilter(pass_band=PASS_BAND, normalize_coordinates=True, boundary_smoothing=False)
    smooth.SetInputData(Surface.from_arrays(indices, faces))
    smooth.Update()
    return indices + (vertices_of(smooth.GetOutput()) - indices).clip(-0.5, 0.5)
