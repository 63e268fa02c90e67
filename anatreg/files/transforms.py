"""The transform as ITK stores it."""

import numpy as np
import SimpleITK as sitk

from anatreg.transform.warp import Warp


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
