"""The transform as ITK stores it."""

import errno
import shutil
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.grid import TIME_STEP
from anatreg.files.images import read_image
from anatreg.files.itk_warp import ItkWarp
from anatreg.files.libraries import calling_itk
from anatreg.files.reading import check_readable, known_extension
from anatreg.files.whole import read_back
from anatreg.transform.lattice import ZERO_LAYERS
from anatreg.transform.warp import Spline, Warp, affine_from

# Any other file is a displacement field.
TRANSFORMS = ".h5", ".hdf", ".hdf5", ".hd5", ".he5", ".tfm", ".txt", ".mat", ".xfm"
ROUNDING = 1e-4  # in node spacings
HDF5_OVERHEAD = 1 << 16  # bytes; about eight times what it needs


def to_itk(warp: Warp) -> sitk.Transform:
    """From fixed to moving points, in LPS. A composite applies its last member first."""
    affine = sitk.AffineTransform(warp.affine[:3, :3].ravel().tolist(), warp.affine[:3, 3].tolist())
    if warp.spline is None:
        return affine
    images = []
    for component in np.moveaxis(warp.spline.displacements, -1, 0):
        image = sitk.GetImageFromArray(np.ascontiguousarray(component.T, dtype=np.float64))
        image.SetOrigin(warp.spline.origin.tolist())
        image.SetSpacing(warp.spline.spacing.tolist())
        image.SetDirection(warp.spline.direction.ravel().tolist())
        images.append(image)
    return sitk.CompositeTransform([affine, sitk.BSplineTransform(images, 3)])


def from_itk(transform: sitk.Transform, name: str = "The transform") -> Warp | ItkWarp:
    """The inverse of `to_itk`. A deformable transform of another form stays in ITK's hands."""
    if transform.GetDimension() != 3:
        raise InputError(f"{name} is a {transform.GetDimension()}D transform, not a 3D one.")
    members = _members(transform)
    not_fields = [one for one in members if not isinstance(one, sitk.DisplacementFieldTransform)]  # too long for tuples
    if not all(np.isfinite(one.GetParameters() + one.GetFixedParameters()).all() for one in not_fields):
        raise InputError(f"{name} has NaN or infinite parameters.")
    if transform.IsLinear():
        return Warp(_matrix(transform, name))
    *outer, inner = members
    if len(outer) == 1 and outer[0].IsLinear() and isinstance(inner, sitk.BSplineTransform) and inner.GetOrder() == 3:
        spline = _spline(inner)
        # Unless the field fades out, ITK jumps to zero at its border, and there is no inverse.
        border = spline.coefficients.copy()
        border[(slice(ZERO_LAYERS, -ZERO_LAYERS),) * 3] = 0
        if np.abs(border).max() < ROUNDING:
            return Warp(_matrix(outer[0], name), spline)
    return ItkWarp(transform)


def read_transform(path: Path) -> Warp | ItkWarp:
    check_readable(path)
    if known_extension(path, TRANSFORMS):
        with calling_itk(path):
            return from_itk(sitk.ReadTransform(str(path)), str(path))
    field = read_image(path)
    if field.GetNumberOfComponentsPerPixel() != 3 or field.HasMetaDataKey(TIME_STEP):
        raise InputError(f"{path} is not a displacement field as ITK stores one, with a vector in each voxel.")
    if not np.isfinite(sitk.GetArrayViewFromImage(field)).all():
        raise InputError(f"{path} has NaN or infinite displacements.")
    return ItkWarp(sitk.DisplacementFieldTransform(sitk.Cast(field, sitk.sitkVectorFloat64)))


def write_transform(warp: Warp, path: Path) -> None:
    transform = to_itk(warp)
    # After a failed write, HDF5 crashes the process at exit.
    if shutil.disk_usage(path.parent).free < 8 * transform.GetNumberOfParameters() + HDF5_OVERHEAD:
        raise OSError(errno.ENOSPC, "The disk is full")
    with read_back(), calling_itk(path):
        sitk.WriteTransform(transform, str(path))
        if sitk.ReadTransform(str(path)).GetParameters() != transform.GetParameters():
            raise RuntimeError("The parameters differ.")


def _members(transform: sitk.Transform) -> list[sitk.Transform]:
    transform = transform.Downcast()
    if not isinstance(transform, sitk.CompositeTransform):
        return [transform]
    return [transform.GetNthTransform(index).Downcast() for index in range(transform.GetNumberOfTransforms())]


def _matrix(linear: sitk.Transform, name: str) -> np.ndarray:
    columns = np.array([linear.TransformVector(axis, (0.0, 0.0, 0.0)) for axis in np.eye(3).tolist()]).T
    if np.linalg.matrix_rank(columns) < 3:
        raise InputError(f"{name} flattens space, so it has no inverse.")
    return affine_from(columns, np.array(linear.TransformPoint((0.0, 0.0, 0.0))))


def _spline(transform: sitk.BSplineTransform) -> Spline:
    grid, *_ = images = transform.GetCoefficientImages()
    spacing, direction = np.array(grid.GetSpacing()), np.reshape(grid.GetDirection(), (3, 3))
    displacements = np.stack([sitk.GetArrayFromImage(image).T for image in images], axis=-1)
    return Spline(displacements @ np.linalg.inv(direction * spacing).T, np.array(grid.GetOrigin()), spacing, direction)
