"""The two sides' scans in the slices. A moved scan is a stand-in that shares the voxels, and is never saved."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from anatreg.errors import InputError
from anatreg.scene.label_images import ijk_to_ras
from anatreg.scene.nodes import HELPER, Node, Scene, ancestors_of, matrix_of, modifying, nodes_of, remove
from anatreg.scene.transforms import to_world
from anatreg.scene.translation import tr as _

SCAN_OF = "referenceImageGeometryRef"  # Slicer's reference from a segmentation to its scan
SCAN = "vtkMRMLScalarVolumeNode"
SCAN_MODES = ("blend", "checkerboard", "fixed", "moving")
SQUARES_ACROSS = 8
STAND_IN, MADE_FROM = "AnatomyRegistration.StandIn", "AnatomyRegistration.MadeFrom"


def own_scans(moving: Node | None, fixed: Node | None) -> tuple[Node | None, Node | None]:
    """The scans that the sides were segmented on. One that both name is the moving side's: the plan comes first."""
    first, second = (node and node.GetNodeReference(SCAN_OF) for node in (moving, fixed))
    first, second = (scan if scan and scan.GetClassName() == SCAN else None for scan in (first, second))
    return first, None if second is first else second


def check_scan(scan: Node | None) -> Node | None:
    if scan is not None and not (hasattr(scan, "GetScene") and scan.GetScene() and scan.GetClassName() == SCAN):
        raise InputError(_("A side's scan must be a grey-value volume in the scene."))
    return scan


def moved_scan(scan: Node, transform: Node, role: str) -> Node:
    """The scan from where it lies in the world, through `transform`."""
    if transform in ancestors_of(scan):
        return scan  # the user has applied it by hand
    volume, parent = _stand_in(scan, role, f"{scan.GetName()} (moved)"), transform
    if scan.GetParentTransformNode():
        parent = _unsaved(scan.GetScene(), "vtkMRMLTransformNode", f"{role} placement")
        parent.SetAndObserveTransformToParent(to_world(scan))
        parent.SetAndObserveTransformNodeID(transform.GetID())
    volume.SetAndObserveImageData(scan.GetImageData())
    volume.SetAndObserveTransformNodeID(parent.GetID())
    return volume


def checkered_scan(scan: Node) -> Node:
    """The scan with every other square see-through, as Slicer's slices have no checkerboard of their own."""
    image, volume = scan.GetImageData(), _stand_in(scan, "checkered", scan.GetName())
    if volume.GetAttribute(MADE_FROM) != (stamp := str(image.GetMTime())):
        volume.SetAndObserveImageData(_with_holes(image, np.array(scan.GetSpacing())))
        volume.SetAttribute(MADE_FROM, stamp)
    volume.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    with modifying(volume.GetDisplayNode()) as display:
        hole, top = _hole_value(image), image.GetScalarRange()[1]
        display.SetInterpolate(False)  # or the holes would get dark rims
        display.SetThreshold(hole + 0.5, max(top, hole + 1))
        display.SetApplyThreshold(True)
    return volume


def remove_stand_ins(scene: Scene) -> None:
    for node in nodes_of(scene, "vtkMRMLDisplayableNode"):
        if node.GetAttribute(STAND_IN):
            remove(node)


def _stand_in(scan: Node, role: str, name: str) -> Node:
    volume = _unsaved(scan.GetScene(), SCAN, role)
    volume.SetName(name)
    volume.SetIJKToRASMatrix(matrix_of(ijk_to_ras(scan)))
    if not volume.GetDisplayNode():
        display = _unsaved(scan.GetScene(), "vtkMRMLScalarVolumeDisplayNode", f"{role} display")
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        volume.SetAndObserveDisplayNodeID(display.GetID())
    if own := scan.GetDisplayNode():
        with modifying(volume.GetDisplayNode()) as display:
            display.SetAutoWindowLevel(False)
            display.SetWindowLevel(own.GetWindow(), own.GetLevel())
            display.SetAndObserveColorNodeID(own.GetColorNodeID())
    return volume


def _unsaved(scene: Scene, class_name: str, role: str) -> Node:
    node = next((one for one in nodes_of(scene, class_name) if one.GetAttribute(STAND_IN) == role), None)
    if node is None:
        node = scene.CreateNodeByClass(class_name)
        node.UnRegister(None)
        node.SetSaveWithScene(False)
        node.SetHideFromEditors(True)
        node.SetAttribute(HELPER, role)
        node.SetAttribute(STAND_IN, role)
        scene.AddNode(node)
    return node


def _hole_value(image: vtkImageData) -> float:
    return max(image.GetScalarRange()[0] - 1, image.GetScalarTypeMin())


def _with_holes(image: vtkImageData, spacing: np.ndarray) -> vtkImageData:
    sizes, hole = np.array(image.GetDimensions()), _hole_value(image)
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(sizes[::-1])
    voxels = np.maximum(voxels, voxels.dtype.type(hole + 1))
    square = (sizes * spacing).max() / SQUARES_ACROSS
    columns, rows, planes = (
        np.arange(size) * step // square % 2 == 1 for size, step in zip(sizes, spacing, strict=True)
    )
    holes = rows[:, None] ^ columns
    for plane, is_odd in zip(voxels, planes, strict=True):
        np.copyto(plane, voxels.dtype.type(hole), where=holes ^ is_odd)
    checkered = vtkImageData(extent=image.GetExtent())
    checkered.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))
    return checkered
