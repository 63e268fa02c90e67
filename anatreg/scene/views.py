"""The views that results are shown in. They are the extension's own, so the user's views keep their settings."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from anatreg.scene.layouts import (
    AFTER,
    AFTER_3D,
    AFTER_SLICES,
    BEFORE,
    BEFORE_3D,
    BEFORE_SLICE,
    LAYOUTS,
    SIDE_BY_SIDE,
    SINGLE,
    SLICES,
    VIEW_GROUP,
    add_layouts,
    class_of,
)
from anatreg.scene.nodes import HELPER, Node, Scene, array_of, displays_of, modifying, nodes_of
from anatreg.scene.store import Store

OWN_VIEWS = "AnatomyRegistration.OwnViews"  # on a display node: the views that it had before it was confined
BLANK_VOXELS = 64
BACKGROUND, HEADER = (0.09, 0.10, 0.12), (0.7, 0.74, 0.78)


class Views:
    """Shared by both modules: one result is on show at a time."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._store = scene, Store(scene, "AnatomyRegistrationViews")

    @property
    def owner(self) -> str | None:
        """Whose result is on show, if the layout is still ours."""
        return self._store.values().get("owner") if self._layout().GetViewArrangement() in LAYOUTS else None

    def show(self, owner: str, side_by_side: bool, scan_of: Node | None) -> None:
        self._create()
        layout = self._layout()
        if layout.GetViewArrangement() not in LAYOUTS:
            self._store.update(own_layout=layout.GetViewArrangement())
        self._store.update(owner=owner)
        if layout.GetViewArrangement() != (wanted := SIDE_BY_SIDE if side_by_side else SINGLE):
            layout.SetViewArrangement(wanted)
        self._style()
        self._set_scan(scan_of)

    def restore_layout(self) -> None:
        """Brings back the user's layout."""
        layout = self._layout()
        if layout.GetViewArrangement() in LAYOUTS:
            layout.SetViewArrangement(self._store.values().get("own_layout", layout.SlicerLayoutFourUpView))

    def confine(self, node: Node, also: Sequence[str] = ()) -> None:
        """Keeps a node out of our views, or all but `also`. In the user's views it stays as it is."""
        self._create()
        every = [view.GetID() for view in nodes_of(self._scene, "vtkMRMLAbstractViewNode")]
        for display in displays_of(node):
            release(display)
            own = [display.GetNthViewNodeID(index) for index in range(display.GetNumberOfViewNodeIDs())]
            display.SetAttribute(OWN_VIEWS, json.dumps(own))
            users = [view for view in own or every if view not in BEFORE + AFTER]
            show_only_in(display, [*users, *also] or BEFORE[:1])  # an empty list would mean every view

    def release_all(self) -> None:
        for display in nodes_of(self._scene, "vtkMRMLDisplayNode"):
            release(display)

    def composites(self, names: Iterable[str] = SLICES) -> list[Node]:
        found = (self._scene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode") for name in names)
        return [composite for composite in found if composite]

    def set_titles(self, left: str, right: str) -> None:
        for name in (BEFORE_3D, AFTER_3D, *SLICES):
            view = self._scene.GetSingletonNode(name, class_of(name))
            view.SetLayoutLabel(left if view.GetID() in BEFORE else right)

    def blend(self, volume: Node, *, after: bool) -> None:
        """Lays a volume over the scan, in the slices before or after registration."""
        for composite in self.composites(AFTER_SLICES if after else [BEFORE_SLICE]):
            if volume.IsA("vtkMRMLLabelMapVolumeNode"):
                composite.SetLabelVolumeID(volume.GetID())
            else:
                composite.SetForegroundVolumeID(volume.GetID())
                composite.SetForegroundOpacity(0.6)

    def unblend(self, volume: Node) -> None:
        for composite in self.composites():
            if composite.GetForegroundVolumeID() == volume.GetID():
                composite.SetForegroundVolumeID(None)

    def _set_scan(self, fixed: Node | None) -> None:
        """The slices show the fixed side's own scan, or failing that what the user was looking at."""
        candidates = [composite.GetNodeReference("backgroundVolume") for composite in self.composites(["Red"])]
        candidates.insert(0, fixed and fixed.GetNodeReference("referenceImageGeometryRef"))
        scan = next((one for one in candidates if one and not one.GetAttribute(HELPER)), None) or self._blank_scan()
        for composite in self.composites():
            composite.SetBackgroundVolumeID(scan.GetID())
            composite.SetLabelVolumeID(None)  # Slicer puts a label map into every view as it loads

    def _blank_scan(self) -> Node:
        """With no volume at all, a slice's slider has no range. `frame` puts this one in place."""
        volume = self._store.helper("BlankScan", "vtkMRMLScalarVolumeNode", "No scan")
        if not volume.GetImageData():
            image = vtkImageData(dimensions=[BLANK_VOXELS] * 3)
            image.GetPointData().SetScalars(numpy_to_vtk(np.zeros(BLANK_VOXELS**3, np.uint8), deep=True))
            volume.SetAndObserveImageData(image)
            volume.CreateDefaultDisplayNodes()
            volume.GetDisplayNode().SetAutoWindowLevel(False)
            volume.GetDisplayNode().SetWindowLevelMinMax(0, 255)
        return volume

    def frame(self, points: np.ndarray) -> None:
        """The 3D views take in the points (N, 3) from the front, and the slices cut through their middle."""
        low, high = points.min(axis=0), points.max(axis=0)
        middle, size = (low + high) / 2, high - low
        for camera in nodes_of(self._scene, "vtkMRMLCameraNode"):
            if camera.GetLayoutName() in (BEFORE_3D, AFTER_3D):
                half_height = 0.58 * max(size[0], size[2])
                distance = half_height / np.tan(np.radians(camera.GetViewAngle() / 2)) + size[1] / 4
                camera.SetFocalPoint(middle)
                camera.SetPosition(middle + np.array([0, distance, 0]))
                camera.SetViewUp((0, 0, 1))
                camera.SetParallelScale(half_height)
                camera.ResetClippingRange()
        if blank := self._store.node("BlankScan"):
            with modifying(blank):
                blank.SetOrigin(middle - 0.6 * size.max())
                blank.SetSpacing([1.2 * size.max() / BLANK_VOXELS] * 3)
        for name in SLICES:
            with modifying(self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")) as view:
                pixels = np.array(view.GetDimensions()[:2])
                axes = np.abs(array_of(view.GetSliceToRAS())[:3, :2])
                per_pixel = 1.15 * (size @ axes / pixels).max()
                view.JumpSliceByCentering(*middle)
                view.SetXYZOrigin(0, 0, 0)
                view.SetFieldOfView(*(per_pixel * pixels), view.GetFieldOfView()[2])

    def jump_to(self, point: np.ndarray) -> None:
        for name in SLICES:
            if view := self._scene.GetSingletonNode(name, "vtkMRMLSliceNode"):
                view.JumpSliceByOffsetting(*point)

    def _layout(self) -> Node:
        return add_layouts(self._scene)

    def _create(self) -> None:
        """Display nodes can only refer to views that exist, and the layout makes a view only when it shows it."""
        for name in (BEFORE_3D, AFTER_3D, *SLICES):
            if self._scene.GetSingletonNode(name, class_of(name)):
                continue
            view = self._scene.CreateNodeByClass(class_of(name))
            view.UnRegister(None)
            view.SetLayoutName(name)
            view.SetName(name)
            view.SetViewGroup(VIEW_GROUP)
            if name in SLICES:
                view.AddDefaultSliceOrientationPresets(self._scene)
                view.SetOrientation(SLICES[name])
            self._scene.AddNode(view)

    def _style(self) -> None:
        """Closing a scene resets the views, so this is done for each result."""
        for name in (BEFORE_3D, AFTER_3D):
            with modifying(self._scene.GetSingletonNode(name, "vtkMRMLViewNode")) as view:
                view.SetViewGroup(VIEW_GROUP)
                view.SetLayoutColor(HEADER)
                view.SetLinkedControl(True)
                view.SetBoxVisible(False)
                view.SetAxisLabelsVisible(False)
                view.SetBackgroundColor(BACKGROUND)
                view.SetBackgroundColor2(BACKGROUND)
        for name, orientation in SLICES.items():
            view = self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")
            view.SetViewGroup(VIEW_GROUP)
            view.SetLayoutColor(HEADER)
            view.SetOrientation(orientation)
        for composite in self.composites():
            composite.SetLinkedControl(True)
            composite.SetHotLinkedControl(True)


def show_only_in(display: Node, views: Sequence[str]) -> None:
    if [display.GetNthViewNodeID(index) for index in range(display.GetNumberOfViewNodeIDs())] != list(views):
        display.SetViewNodeIDs(list(views))


def release(display: Node) -> None:
    if (own := display.GetAttribute(OWN_VIEWS)) is not None:
        show_only_in(display, json.loads(own))
        display.RemoveAttribute(OWN_VIEWS)
