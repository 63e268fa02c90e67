"""Segments and labels to checked masks in world LPS. The nodes are only read."""

from collections.abc import Iterable, Sequence

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from anatreg.errors import InputError
from anatreg.files.masks import mask_of
from anatreg.scene.label_images import LABELMAP, Image, placement_of, transform_image, voxels_of
from anatreg.scene.nodes import Node
from anatreg.scene.transforms import to_world
from anatreg.space import flip_placement


def mask_from_label_map(name: str, node: Node, labels: Sequence[float]) -> sitk.Image:
    layer, grid, placement = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData(), vtkMatrix4x4()
    layer.ShallowCopy(node.GetImageData())
    grid.SetExtent(layer.GetExtent())
    node.GetIJKToRASMatrix(placement)
    for image in (layer, grid):
        image.SetGeometryFromImageToWorldMatrix(placement)
    return _mask(name, node, grid, [(layer, label) for label in labels])


def mask_from_segments(name: str, node: Node, identifiers: Sequence[str]) -> sitk.Image:
    segmentation = node.GetSegmentation()
    if not segmentation.ContainsRepresentation(LABELMAP):  # converting the original would change it
        segmentation = slicer.vtkSegmentation()
        segmentation.DeepCopy(node.GetSegmentation())
        segmentation.CreateRepresentation(LABELMAP)
    layers = [
        (one.GetRepresentation(LABELMAP), one.GetLabelValue()) for one in map(segmentation.GetSegment, identifiers)
    ]
    filled = [(layer, label) for layer, label in layers if layer and not layer.IsEmpty()]
    if not filled:
        raise InputError(f"{name} is empty.")
    return _mask(name, node, _grid_with_border(segmentation, identifiers), filled)


def _grid_with_border(segmentation: Node, identifiers: Sequence[str]) -> Image:
    """One voxel more than the segments, except at the edge of the scan, where a vessel does not end but leaves.

    Slicer crops each segment tightly, so only the reference geometry still knows where that edge is.
    """
    converter, chosen = slicer.vtkSegmentationConverter, vtkStringArray()
    for identifier in identifiers:
        chosen.InsertNextValue(identifier)

    def grid_of(mode: int) -> Image:
        grid = slicer.vtkOrientedImageData()
        converter.DeserializeImageGeometry(segmentation.DetermineCommonLabelmapGeometry(mode, chosen), grid, False)
        return grid

    padded = grid_of(segmentation.EXTENT_UNION_OF_SEGMENTS_PADDED)
    if segmentation.GetConversionParameter(converter.GetReferenceImageGeometryParameterName()):
        extent, outward = np.array(padded.GetExtent()), np.tile([-1, 1], 3)
        is_past_edge = extent == grid_of(segmentation.EXTENT_REFERENCE_GEOMETRY).GetExtent() + outward
        padded.SetExtent((extent - outward * is_past_edge).tolist())
    return padded


def _mask(name: str, node: Node, grid: Image, layers: Iterable[tuple[Image, float]]) -> sitk.Image:
    """Fills `grid` with 1 wherever a layer has its label. Slicer's own merging takes several times as long."""
    resampling, inside = slicer.vtkOrientedImageDataResample, np.zeros(grid.GetDimensions()[::-1], bool)
    for layer, label in layers:
        if not resampling.DoGeometriesMatch(layer, grid):
            original, layer = layer, slicer.vtkOrientedImageData()
            resampling.ResampleOrientedImageToReferenceOrientedImage(original, grid, layer)
        start = np.subtract(layer.GetExtent()[::2], grid.GetExtent()[::2])[::-1]
        window = inside[
            tuple(slice(first, first + size) for first, size in zip(start, voxels_of(layer).shape, strict=True))
        ]
        for target, plane in zip(window, voxels_of(layer), strict=True):  # by slice, as most of a scan is empty
            if plane.any():
                target |= plane == label
    grid.GetPointData().SetScalars(numpy_to_vtk(inside.view(np.uint8).ravel()))
    if node.GetParentTransformNode():
        transform_image(grid, to_world(node))

    placement = flip_placement(placement_of(grid))[:3]
    spacing = np.linalg.norm(placement[:, :3], axis=0)
    image = sitk.GetImageFromArray(voxels_of(grid))
    image.SetOrigin((placement @ [*grid.GetExtent()[::2], 1]).tolist())
    image.SetSpacing(spacing.tolist())
    image.SetDirection((placement[:, :3] / spacing).ravel().tolist())
    return mask_of(name, image, None)
