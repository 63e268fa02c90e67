"""Moves a segmentation's voxels in space."""

from itertools import product

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform, vtkTransform

from anatreg.scene.nodes import Node, array_of, matrix_of

LABELMAP = "Binary labelmap"
Image = Node  # a vtkOrientedImageData


def voxels_of(image: Image) -> np.ndarray:
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def placement_of(image: Image) -> np.ndarray:
    """(4, 4), from voxel indices to RAS."""
    image.GetImageToWorldMatrix(matrix := vtkMatrix4x4())
    return array_of(matrix)


def ijk_to_ras(volume: Node) -> np.ndarray:
    volume.GetIJKToRASMatrix(matrix := vtkMatrix4x4())
    return array_of(matrix)


def transform_image(image: Image, transform: vtkAbstractTransform) -> None:
    """In place. An image with no voxels stands for a grid, which is moved or made to cover the new place.

    Under a warp, Slicer's own function finds the new extent from two corners, which crops an oblique image.
    """
    resampling = slicer.vtkOrientedImageDataResample
    if resampling.IsTransformLinear(transform, vtkTransform()):
        resampling.TransformOrientedImage(image, transform)
        return
    resampling.TransformOrientedImageDataBounds(image, transform, bounds := np.zeros(6))
    placement = placement_of(image)
    corners = np.linalg.solve(placement, np.array([*product(*bounds.reshape(3, 2), [1])]).T)[:3]
    extent = np.column_stack([np.floor(corners.min(axis=1)), np.ceil(corners.max(axis=1))]).astype(int).ravel().tolist()
    if not image.GetPointData().GetScalars():
        image.SetExtent(extent)
        return
    grid, moved = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData()
    grid.SetExtent(extent)
    grid.SetGeometryFromImageToWorldMatrix(matrix_of(placement))
    resampling.ResampleOrientedImageToReferenceOrientedImage(image, grid, moved, False, False, transform)
    image.ShallowCopy(moved)


def make_right_handed(image: Image) -> None:
    """In place, and nothing moves. Slicer builds the surface of a left-handed image inside out."""
    placement = placement_of(image)
    if np.linalg.det(placement) > 0:
        return
    if image.GetPointData().GetScalars():
        voxels_of(image)[:] = voxels_of(image)[::-1]
    *plane, first, last = image.GetExtent()
    image.SetExtent(*plane, -last, -first)
    image.SetGeometryFromImageToWorldMatrix(matrix_of(placement * [1, 1, -1, 1]))
