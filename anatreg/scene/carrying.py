"""Copies of the user's data on the other side of a registration."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import slicer
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform, vtkGeneralTransform, vtkTransform

from anatreg.errors import InputError
from anatreg.progress import Progress, part_of, silent
from anatreg.scene.hardening import REVERSED, harden, move_reference_grid, wind_for_parent
from anatreg.scene.label_images import LABELMAP, ijk_to_ras, placement_of
from anatreg.scene.nodes import (
    HELPER,
    Node,
    Scene,
    ancestors_of,
    array_of,
    displays_of,
    matrix_of,
    nodes_of,
    remove,
    savable,
)
from anatreg.scene.resampling import Grid, Resampling
from anatreg.scene.scans import SCAN_OF
from anatreg.scene.structures import CLOSED_SURFACE
from anatreg.scene.transforms import node_to_world, to_world
from anatreg.scene.translation import tr as _
from anatreg.scene.views import release

CARRIED_CLASSES = ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode", "vtkMRMLModelNode", "vtkMRMLMarkupsNode")
ORIGINAL, CARRIED_BY = "AnatomyRegistration.Original", "AnatomyRegistration.CarriedBy"  # a copy's references


def users_data(scene: Scene) -> list[Node]:
    """Every node that could be carried."""
    nodes = [node for node in nodes_of(scene, "vtkMRMLDisplayableNode") if any(map(node.IsA, CARRIED_CLASSES))]
    return [node for node in nodes if not (node.GetHideFromEditors() or node.GetAttribute(HELPER))]


def check_carriable(node: Node, transform: Node) -> None:
    if not (hasattr(node, "IsA") and any(map(node.IsA, CARRIED_CLASSES)) and node.GetScene()):
        raise InputError(_("Only volumes, segmentations, models and markups in the scene can be carried across."))
    if transform in ancestors_of(node) or node.GetNodeReference(CARRIED_BY) is transform:
        raise InputError(_("{name} has already been moved by this registration.").format(name=node.GetName()))


def copies_by(transform: Node | None) -> list[Node]:
    candidates = nodes_of(transform.GetScene(), "vtkMRMLDisplayableNode") if transform else []
    return [node for node in candidates if node.GetNodeReference(CARRIED_BY) is transform]


def is_live(copy: Node) -> bool:
    return bool(carrier := copy.GetNodeReference(CARRIED_BY)) and copy.GetParentTransformNode() is carrier


def put_live(copy: Node, transform: Node, *, afresh: bool) -> None:
    """Puts a live copy under `transform`. With `afresh` it is first taken again from where its original now is."""
    if afresh and (original := copy.GetNodeReference(ORIGINAL)):
        copy.CopyContent(original)
        copy.RemoveAttribute(REVERSED)
        copy.SetAndObserveTransformNodeID(original.GetTransformNodeID())
        harden(copy)  # the result maps world to world
    copy.SetAndObserveTransformNodeID(transform.GetID())
    copy.SetNodeReferenceID(CARRIED_BY, transform.GetID())
    wind_for_parent(copy)


class Crossing:
    """One node on its way. Voxels are resampled by `run`, which touches nothing that is in the scene."""

    def __init__(self, node: Node, transform: Node, *, live: bool, scan: Node | None, on_its_grid: bool) -> None:
        """`scan` is that of the side which the node goes to."""
        self.node, self._transform, self._live, self._scan = node, transform, live, scan
        self._copy = node.CreateNodeInstance()
        self._copy.UnRegister(None)
        self._whole_way = vtkGeneralTransform()
        self._whole_way.Concatenate(node_to_world(transform))
        self._whole_way.Concatenate(to_world(node))
        grid = world_grid(scan) if scan and on_its_grid else None
        self.resamplings = [] if live else list(self._resamplings(grid))

    def add_to_scene(self, images: list[vtkImageData], suffix: str) -> Node:
        """A live copy replaces an earlier live copy of the same node."""
        node, scene = self.node, self.node.GetScene()
        for earlier in copies_by(self._transform) if self._live else ():
            if earlier.GetNodeReference(ORIGINAL) is node and is_live(earlier):
                remove(earlier)
        if images:
            self._fill(images)
        self._copy.SetName(name := scene.GenerateUniqueName(savable(f"{node.GetName()} {suffix}")))
        copy = scene.AddNode(self._copy)
        copy.SetNodeReferenceID(ORIGINAL, node.GetID())
        if self._live:
            put_live(copy, self._transform, afresh=True)
        elif not images:
            copy.CopyContent(node)
            for parent in (node.GetTransformNodeID(), self._transform.GetID()):
                copy.SetAndObserveTransformNodeID(parent)
                harden(copy)
        copy.SetName(name)
        copy.SetNodeReferenceID(CARRIED_BY, self._transform.GetID())
        if self._scan and copy.IsA("vtkMRMLSegmentationNode"):
            copy.SetNodeReferenceID(SCAN_OF, self._scan.GetID())
        copy.CreateDefaultDisplayNodes()
        for display, original in zip(displays_of(copy)[:1], displays_of(node), strict=False):
            display.CopyContent(original)
            release(display)
            display.SetVisibility(True)
            display.SetVisibility2D(True)
        return copy

    def _resamplings(self, grid: Grid | None) -> Iterator[Resampling]:
        """None where moving the image's axes is enough."""
        node, way = self.node, self._whole_way
        is_linear = _linear_part(way) is not None
        if node.IsA("vtkMRMLVolumeNode"):
            image = node.GetImageData()
            if image and image.GetPointData().GetScalars() and (grid or not is_linear):
                self._copy.CopyContent(node, False)
                grid = grid or Grid(ijk_to_ras(node), image.GetExtent()).covering(way).right_handed().from_zero()
                is_labels = bool(node.IsA("vtkMRMLLabelMapVolumeNode"))
                background = 0.0 if is_labels else node.GetImageBackgroundScalarComponentAsDouble(0)
                yield Resampling(image, ijk_to_ras(node), way, grid, is_labels=is_labels, background=background)
        elif _has_voxels(node) and not is_linear:
            self._copy.CopyContent(node)
            for layer in _layers(self._copy):
                grid = Grid(placement_of(layer), layer.GetExtent()).covering(way).right_handed()
                yield Resampling(layer, placement_of(layer), way, grid, is_labels=True)

    def _fill(self, images: list[vtkImageData]) -> None:
        copy, placements = self._copy, [matrix_of(one.grid.placement) for one in self.resamplings]
        if copy.IsA("vtkMRMLVolumeNode"):
            copy.SetIJKToRASMatrix(placements[0])
            copy.SetAndObserveImageData(images[0])
            return
        segmentation = copy.GetSegmentation()
        had_surface = segmentation.ContainsRepresentation(CLOSED_SURFACE)
        segmentation.InvalidateNonSourceRepresentations()
        for layer, image, placement in zip(_layers(copy), images, placements, strict=True):
            layer.SetExtent(image.GetExtent())
            layer.GetPointData().SetScalars(image.GetPointData().GetScalars())
            layer.SetGeometryFromImageToWorldMatrix(placement)
        move_reference_grid(segmentation, self._whole_way)
        if had_surface:
            segmentation.CreateRepresentation(CLOSED_SURFACE)


@dataclass(frozen=True)
class CarryJob:
    transform: Node
    to: str
    crossings: tuple[Crossing, ...]

    def run(self, progress: Progress = silent) -> list[list[vtkImageData]]:
        """The resampled images of each crossing."""
        steps = [one for crossing in self.crossings for one in crossing.resamplings]
        made = {one: one.run(part_of(progress, i / len(steps), (i + 1) / len(steps))) for i, one in enumerate(steps)}
        return [[made[one] for one in crossing.resamplings] for crossing in self.crossings]

    def add_to_scene(self, images: list[list[vtkImageData]]) -> list[Node]:
        for node in (self.transform, *(crossing.node for crossing in self.crossings)):
            if node.GetScene() is None:
                raise InputError(_("{name} was removed from the scene meanwhile.").format(name=node.GetName()))
        return [one.add_to_scene(own, f"on {self.to}") for one, own in zip(self.crossings, images, strict=True)]


def _has_voxels(node: Node) -> bool:
    return node.IsA("vtkMRMLSegmentationNode") and node.GetSegmentation().GetSourceRepresentationName() == LABELMAP


def _layers(node: Node) -> list[vtkImageData]:
    segmentation = node.GetSegmentation()
    layers = map(segmentation.GetLayerDataObject, range(segmentation.GetNumberOfLayers()))
    return [layer for layer in layers if layer and not layer.IsEmpty()]


def _linear_part(transform: vtkAbstractTransform) -> np.ndarray | None:
    is_linear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear := vtkTransform())
    return array_of(linear.GetMatrix()) if is_linear else None


def world_grid(scan: Node) -> Grid | None:
    """None for a scan under a transform that bends it, which has no straight grid in the world."""
    parent = _linear_part(to_world(scan))
    if parent is None or not scan.GetImageData():
        return None
    return Grid(parent @ ijk_to_ras(scan), scan.GetImageData().GetExtent()).right_handed().from_zero()
