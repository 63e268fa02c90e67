"""The generated examples, as nodes. They need no network and no torch."""

from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk

from anatreg import colours
from anatreg.errors import InputError
from anatreg.options import MEASURE
from anatreg.phantoms.liver import INLETS, liver_with_veins
from anatreg.phantoms.organ import organ_pair
from anatreg.phantoms.vessels import vessel_pair
from anatreg.scene.label_images import LABELMAP
from anatreg.scene.nodes import Node, Scene, displays_of, matrix_of, nodes_of
from anatreg.space import flip_placement, flip_points

PHANTOMS = {"vessels": (vessel_pair, "Vessels"), "shape": (organ_pair, "Liver")}
WITH_VEINS = "liver with veins"
LANDMARKS, TARGETS = 30, 3
EXAMPLE = "AnatomyRegistration.Example"  # the attribute of its nodes


@dataclass(frozen=True)
class Example:
    moving: Node
    fixed: Node
    moving_landmarks: Node  # true pairs, hidden
    fixed_landmarks: Node
    targets: Node  # on the moving side, to carry across
    further_pairs: list[tuple[Node, Node]] = field(default_factory=list)
    treat: dict[str, str] = field(default_factory=dict)

    @property
    def structures(self) -> list[Node]:
        return [self.moving, self.fixed, *(node for pair in self.further_pairs for node in pair)]


def add_example(scene: Scene, kind: str) -> Example:
    """Hides any earlier example, since the liver would cover the vessels."""
    if kind not in (names := [*PHANTOMS, WITH_VEINS]):
        raise InputError(f"There is no example {kind!r}, only {', '.join(names)}.")
    for node in nodes_of(scene, "vtkMRMLDisplayableNode"):
        for display in displays_of(node) if node.GetAttribute(EXAMPLE) else ():
            display.SetVisibility(False)
    if kind == WITH_VEINS:
        whole = liver_with_veins()
        organs = [name for name in whole.moving if name not in INLETS]
        nodes = [_add_pair(scene, "Liver", whole.moving, whole.fixed, organs)]
        # A saved segmentation has one voxel grid, and each vein has its own.
        nodes += [_add_pair(scene, name.capitalize(), whole.moving, whole.fixed, [name]) for name in INLETS]
        truth, treat = (whole.moving_landmarks, whole.fixed_landmarks), {"tumour": MEASURE}
    else:
        make, anatomy = PHANTOMS[kind]
        pair = make()
        nodes = [_add_pair(scene, anatomy, {anatomy: pair.moving}, {anatomy: pair.fixed}, [anatomy])]
        truth, treat = (pair.moving_landmarks, pair.fixed_landmarks), {}
    moving_points, fixed_points = map(flip_points, truth)
    example = Example(
        *nodes[0],
        add_points(scene, "Landmarks at planning", moving_points[:LANDMARKS], "L"),
        add_points(scene, "Landmarks today", fixed_points[:LANDMARKS], "L"),
        add_points(scene, "Targets at planning", moving_points[-TARGETS:], "Target "),
        nodes[1:],
        treat,
    )
    for node in (*example.structures, example.moving_landmarks, example.fixed_landmarks, example.targets):
        node.SetAttribute(EXAMPLE, kind)
    for side in example.structures:
        side.GetDisplayNode().SetVisibility2DFill(False)  # orange over blue would turn olive
    for landmarks in (example.moving_landmarks, example.fixed_landmarks):
        landmarks.GetDisplayNode().SetVisibility(False)
    example.targets.GetDisplayNode().SetSelectedColor(1, 1, 1)
    return example


def _add_pair(
    scene: Scene, title: str, moving: dict[str, sitk.Image], fixed: dict[str, sitk.Image], names: list[str]
) -> tuple[Node, Node]:
    return (
        add_segmentation(scene, f"{title} at planning", {name: moving[name] for name in names}, colours.MOVING),
        add_segmentation(scene, f"{title} today", {name: fixed[name] for name in names}, colours.FIXED),
    )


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
