"""Applies a transform to a copy of the user's data, for good or for as long as the copy is under it."""

import slicer
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform

from anatreg.scene.handedness import mirrors, reverse_winding
from anatreg.scene.label_images import LABELMAP, Image, make_right_handed, transform_image
from anatreg.scene.nodes import Node
from anatreg.scene.structures import CLOSED_SURFACE
from anatreg.scene.transforms import to_world

REVERSED = "AnatomyRegistration.Reversed"  # the attribute of a copy whose faces are wound for a mirror


def harden(copy: Node) -> None:
    """Unlike Slicer's own hardening, it leaves nothing inside out, left-handed or cropped."""
    if not copy.GetParentTransformNode():
        return
    if copy.IsA("vtkMRMLSegmentationNode") and copy.GetSegmentation().GetSourceRepresentationName() == LABELMAP:
        _harden_labels(copy)
        return
    wind_for_parent(copy)
    copy.HardenTransform()
    copy.RemoveAttribute(REVERSED)
    if copy.IsA("vtkMRMLVolumeNode") and copy.GetImageData():
        copy.SetIJKCoordinateSystemToRightHanded()  # as Slicer does with each file that it loads


def wind_for_parent(copy: Node) -> None:
    """Winds a copy's faces so that they look outward in the world. Call it again when the parent changes."""
    is_mirrored = mirrors(to_world(copy))
    if is_mirrored == bool(copy.GetAttribute(REVERSED)):
        return
    copy.SetAttribute(REVERSED, "yes" if is_mirrored else None)
    if copy.IsA("vtkMRMLModelNode"):
        reverse_winding(copy.GetMesh())
    elif copy.IsA("vtkMRMLSegmentationNode"):
        segmentation = copy.GetSegmentation()
        for segment in map(segmentation.GetSegment, segmentation.GetSegmentIDs()):
            reverse_winding(segment.GetRepresentation(CLOSED_SURFACE))


def move_reference_grid(segmentation: Node, transform: vtkAbstractTransform) -> None:
    """The grid that Segment Editor would paint on."""
    converter, grid = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    parameter = converter.GetReferenceImageGeometryParameterName()
    if geometry := segmentation.GetConversionParameter(parameter):
        converter.DeserializeImageGeometry(geometry, grid, False)
        _move(grid, transform)
        segmentation.SetConversionParameter(parameter, converter.SerializeImageGeometry(grid))


def _harden_labels(node: Node) -> None:
    segmentation, transform = node.GetSegmentation(), to_world(node)
    had_surface = segmentation.ContainsRepresentation(CLOSED_SURFACE)
    segmentation.InvalidateNonSourceRepresentations()
    for layer in range(segmentation.GetNumberOfLayers()):
        _move(segmentation.GetLayerDataObject(layer), transform)
    move_reference_grid(segmentation, transform)
    node.SetAndObserveTransformNodeID(None)
    if had_surface:
        node.CreateClosedSurfaceRepresentation()


def _move(image: Image, transform: vtkAbstractTransform) -> None:
    if image and not image.IsEmpty():
        transform_image(image, transform)
        make_right_handed(image)
