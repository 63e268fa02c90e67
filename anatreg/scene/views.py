"""The views that results are shown in. They are the extension's own, so the user's views keep their settings."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from anatreg.scene.layouts import (
    AFTER,
    AFTER_3D,
    BEFORE,
    BEFORE_3D,
    LAYOUTS,
    SIDE_BY_SIDE,
    SINGLE,
    SLICES,
    VIEW_GROUP,
    add_layouts,
    class_of,
)
from anatreg.scene.nodes import Node, Scene, array_of, displays_of, modifying, nodes_of
from anatreg.scene.steps import Steps, finished
from anatreg.scene.store import Store

OWN_VIEWS = "AnatomyRegistration.OwnViews"  # on a display node: the views that it had before it was confined
BLANK_VOXELS = 64
BACKGROUND, HEADER = (0.09, 0.10, 0.12), (0.7, 0.74, 0.78)


class Views:
    """Shared by both modules: one result is on show at a time."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._store = scene, Store(scene, "AnatomyRegistrationViews")
        self.aspect = 1.0  # of a 3D view: its width over its height, which only a window knows

    @property
    def owner(self) -> str | None:
        """Whose result is on show, if the layout is still ours."""
        return self._store.values().get("owner") if self._layout().GetViewArrangement() in LAYOUTS else None

    @property
    def arrangement(self) -> int:
        return self._layout().GetViewArrangement()

    def show(self, owner: str, *, side_by_side: bool, linked: bool = True) -> None:
        self._create()
        layout = self._layout()
        if is_new := layout.GetViewArrangement() not in LAYOUTS:
            self._store.update(own_layout=layout.GetViewArrangement())
        self._store.update(owner=owner)
        if layout.GetViewArrangement() != (wanted := SIDE_BY_SIDE if side_by_side else SINGLE):
            layout.SetViewArrangement(wanted)
        self._style(reorient=is_new)
        self._link(linked)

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
            own = [display.GetNthViewNodeID(index) for index in range(display.GetNumberOfViewNodeIDs())]
            own = json.loads(display.GetAttribute(OWN_VIEWS) or json.dumps(own))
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

    def set_layers(
        self, views: Sequence[str], scan: Node | None, over_it: Node | None = None, opacity: float = 0.0
    ) -> None:
        """What the slices among those views show."""
        for composite in self.composites(_slice_names(views)):
            with modifying(composite):
                composite.SetBackgroundVolumeID((scan or self._blank_scan()).GetID())
                composite.SetForegroundVolumeID(over_it and over_it.GetID())
                composite.SetForegroundOpacity(opacity)
                composite.SetLabelVolumeID(None)
                composite.SetClipToBackgroundVolume(not scan)  # one scan may reach beyond the other

    def blend(self, volume: Node, views: Sequence[str]) -> None:
        """Lays a volume over the scan, until the layers are next set."""
        for composite in self.composites(_slice_names(views)):
            if volume.IsA("vtkMRMLLabelMapVolumeNode"):
                composite.SetLabelVolumeID(volume.GetID())
            else:
                composite.SetForegroundVolumeID(volume.GetID())
                composite.SetForegroundOpacity(0.6)

    def _blank_scan(self) -> Node:
        """With no volume at all, a slice's slider has no range. `span` puts this one in place."""
        volume = self._store.helper("BlankScan", "vtkMRMLScalarVolumeNode", "No scan")
        if not volume.GetImageData():
            image = vtkImageData(dimensions=[BLANK_VOXELS] * 3)
            image.GetPointData().SetScalars(numpy_to_vtk(np.zeros(BLANK_VOXELS**3, np.uint8), deep=True))
            volume.SetAndObserveImageData(image)
            volume.CreateDefaultDisplayNodes()
            volume.GetDisplayNode().SetAutoWindowLevel(False)
            volume.GetDisplayNode().SetWindowLevelMinMax(0, 255)
        return volume

    def frame(self, points: np.ndarray, views: Sequence[str] = BEFORE + AFTER) -> None:
        """The 3D views take in the points (N, 3) from the front, and the slices cut through their middle."""
        low, high = points.min(axis=0), points.max(axis=0)
        middle, size = (low + high) / 2, high - low
        for camera in nodes_of(self._scene, "vtkMRMLCameraNode"):
            if f"vtkMRMLViewNode{camera.GetLayoutName()}" in views:
                half_height = 0.58 * max(size[0] / min(self.aspect, 1), size[2], size[1] / 3)
                distance = half_height / np.tan(np.radians(camera.GetViewAngle() / 2)) + size[1] / 4
                camera.SetFocalPoint(middle)
                camera.SetPosition(middle + np.array([0, distance, 0]))
                camera.SetViewUp((0, 0, 1))
                camera.SetParallelScale(half_height)
                camera.ResetClippingRange()
        for name in _slice_names(views):
            with modifying(self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")) as view:
                pixels = np.array(view.GetDimensions()[:2])
                axes = np.abs(array_of(view.GetSliceToRAS())[:3, :2])
                per_pixel = 1.15 * (size @ axes / pixels).max()
                view.JumpSliceByCentering(*middle)
                view.SetXYZOrigin(0, 0, 0)
                view.SetFieldOfView(*(per_pixel * pixels), view.GetFieldOfView()[2])

    def unclip(self) -> None:
        """Slicer reopens a scene with its first camera's range of depths, in which a small organ does not lie."""
        for name in (BEFORE_3D, AFTER_3D):
            if camera := self._scene.GetSingletonNode(name, "vtkMRMLCameraNode"):
                camera.ResetClippingRange()

    def span(self, points: np.ndarray) -> None:
        """Lets the sliders of slices that have no scan reach all of the points."""
        low, high = points.min(axis=0), points.max(axis=0)
        if blank := self._store.node("BlankScan"):
            with modifying(blank):
                blank.SetOrigin((low + high) / 2 - 0.6 * (high - low).max())
                blank.SetSpacing([1.2 * (high - low).max() / BLANK_VOXELS] * 3)

    def jump_to(self, point: np.ndarray, views: Sequence[str] = BEFORE + AFTER) -> None:
        for name in _slice_names(views):
            if view := self._scene.GetSingletonNode(name, "vtkMRMLSliceNode"):
                view.JumpSliceByOffsetting(*point)

    def look_at(self, point: np.ndarray, view: str = AFTER_3D) -> None:
        """Turns a 3D view about its middle, until the point (3,) faces the user."""
        if node := self._scene.GetSingletonNode(view, "vtkMRMLCameraNode"):
            camera, middle = node.GetCamera(), np.array(node.GetFocalPoint())
            if length := np.linalg.norm(outward := point - middle):
                node.SetPosition(middle + camera.GetDistance() * outward / length)
                node.SetViewUp((0, 0, 1) if abs(outward[2]) < 0.9 * length else (0, 1, 0))
                node.ResetClippingRange()
            other = self._scene.GetSingletonNode(AFTER_3D if view == BEFORE_3D else BEFORE_3D, "vtkMRMLCameraNode")
            if other and self._scene.GetSingletonNode(view, "vtkMRMLViewNode").GetLinkedControl():
                other.GetCamera().DeepCopy(camera)
                other.ResetClippingRange()

    def _layout(self) -> Node:
        return add_layouts(self._scene)

    def _create(self) -> None:
        finished(self.creating())

    def creating(self) -> Steps[None]:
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
            yield "Drawing", 1.0

    def _style(self, *, reorient: bool) -> None:
        """Closing a scene resets the views, so this is done for each result."""
        for name in (BEFORE_3D, AFTER_3D):
            with modifying(self._scene.GetSingletonNode(name, "vtkMRMLViewNode")) as view:
                view.SetViewGroup(VIEW_GROUP)
                view.SetLayoutColor(HEADER)
                view.SetBoxVisible(False)
                view.SetAxisLabelsVisible(False)
                view.SetBackgroundColor(BACKGROUND)
                view.SetBackgroundColor2(BACKGROUND)
        for name, orientation in SLICES.items():
            view = self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")
            view.SetViewGroup(VIEW_GROUP)
            view.SetLayoutColor(HEADER)
            if reorient:
                view.SetOrientation(orientation)
        for composite in self.composites():
            composite.SetHotLinkedControl(True)
            composite.SetDoPropagateVolumeSelection(False)  # or a scan that is loaded would appear unmoved in After

    def _link(self, linked: bool) -> None:
        before, after = (self._scene.GetSingletonNode(name, "vtkMRMLViewNode") for name in (BEFORE_3D, AFTER_3D))
        cameras = [self._scene.GetSingletonNode(name, "vtkMRMLCameraNode") for name in (BEFORE_3D, AFTER_3D)]
        if linked and not before.GetLinkedControl() and all(cameras):
            cameras[0].GetCamera().DeepCopy(cameras[1].GetCamera())
        for node in (before, after, *self.composites()):
            node.SetLinkedControl(linked)


def _slice_names(views: Sequence[str]) -> list[str]:
    return [name for name in SLICES if f"vtkMRMLSliceNode{name}" in views]


def show_only_in(display: Node, views: Sequence[str]) -> None:
    if [display.GetNthViewNodeID(index) for index in range(display.GetNumberOfViewNodeIDs())] != list(views):
        display.SetViewNodeIDs(list(views))


def release(display: Node) -> None:
    if (own := display.GetAttribute(OWN_VIEWS)) is not None:
        show_only_in(display, json.loads(own))
        display.RemoveAttribute(OWN_VIEWS)
