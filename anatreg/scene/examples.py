"""The generated examples, as nodes. They need no network and no torch."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk

from anatreg import colours
from anatreg.phantoms.organ import organ_pair
from anatreg.phantoms.vessels import vessel_pair
from anatreg.scene.label_images import LABELMAP
from anatreg.scene.nodes import Node, Scene, displays_of, matrix_of, nodes_of
from anatreg.space import flip_placement, flip_points

PHANTOMS = {"vessels": (vessel_pair, "Vessels"), "shape": (organ_pair, "Liver")}
LANDMARKS, TARGETS = 30, 3
EXAMPLE = "AnatomyRegistration.Example"  # the attribute of its nodes


@dataclass(frozen=True)
class Example:
    moving: Node
    fixed: Node
    moving_landmarks: Node  # true pairs, hidden
    fixed_landmarks: Node
    targets: Node  # on the moving side, to carry across


def add_example(scene: Scene, kind: str) -> Example:
    """Hides any earlier example, since the liver would cover the vessels."""
    for node in nodes_of(scene, "vtkMRMLDisplayableNode"):
        for display in displays_of(node) if node.GetAttribute(EXAMPLE) else ():
            display.SetVisibility(False)
    make, anatomy = PHANTOMS[kind]
    pair = make()
    moving_points, fixed_points = flip_points(pair.moving_landmarks), flip_points(pair.fixed_landmarks)
    example = Example(
        add_segmentation(scene, f"{anatomy} at planning", {anatomy: pair.moving}, colours.MOVING),
        add_segmentation(scene, f"{anatomy} today", {anatomy: pair.fixed}, colours.FIXED),
        add_points(scene, "Landmarks at planning", moving_points[:LANDMARKS], "L"),
        add_points(scene, "Landmarks today", fixed_points[:LANDMARKS], "L"),
        add_points(scene, "Targets at planning", moving_points[-TARGETS:], "Target "),
    )
    for node in vars(example).values():
        node.SetAttribute(EXAMPLE, kind)
    for side in (example.moving, example.fixed):
        side.GetDisplayNode().SetVisibility2DFill(False)  # orange over blue would turn olive
    for landmarks in (example.moving_landmarks, example.fixed_landmarks):
        landmarks.GetDisplayNode().SetVisibility(False)
    example.targets.GetDisplayNode().SetSelectedColor(1, 1, 1)
    return example


def add_segmentation(scene: Scene, name: str, masks: dict[str, sitk.Image], colour: tuple[int, int, int]) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    for segment_name, mask in masks.items():
        placement = np.eye(4)
        placement[:3, :3] = np.reshape(mask.GetDirection(), (3, 3)) * mask.GetSpacing()
        placement[:3, 3] = mask.GetOrigin()
        labels = slicer.vtkOrientedImageData()
        labels.SetDimensions(mask.GetSize())
        labels.GetPointData().SetScalars(numpy_to_vtk(sitk.GetArrayViewFromImage(mask).ravel(), deep=True))
        labels.SetGeometryFromImageToWorldMatrix(matrix_of(flip_placement(placement)))
        segment = slicer.vtkSegment()
        segment.SetName(segment_name)
        segment.SetColor(*np.divide(colour, 255))
        segment.AddRepresentation(LABELMAP, labels)
        node.GetSegmentation().AddSegment(segment)
    return node


def add_points(scene: Scene, name: str, positions: np.ndarray, prefix: str) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", scene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    for number, position in enumerate(positions.tolist(), start=1):
        node.AddControlPoint(position, f"{prefix}{number}")
    node.SetLocked(True)  # a click meant to turn the view would drag a point
    return node
