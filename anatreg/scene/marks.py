"""What the user handles in the views to correct a result: two lists of points, a box, and a transform to drag."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anatreg import colours
from anatreg.procrustes import rigid_fit
from anatreg.scene import arrays
from anatreg.scene.landmark_pairs import LandmarkPair, landmark_arrays
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node, Scene, matrix_of, modifying, remove
from anatreg.scene.regions import BOX
from anatreg.scene.saved_result import TITLES, SavedResult
from anatreg.scene.store import Store
from anatreg.scene.structures import world_points
from anatreg.scene.transforms import through
from anatreg.scene.translation import tr as _
from anatreg.scene.views import show_only_in

BOX_SIZE = 0.3  # of the anatomy's size, at first
POINT_COLOUR = (0.4, 1.0, 0.6)  # stands out on orange, blue and grey
CROSS_SIZE = 12  # per cent of a view
LISTS = {"Moving": BEFORE, "Fixed": AFTER}


class Marks:
    """A result keeps the corrections that it was made with. These nodes hold the current result's, and newer ones."""

    def __init__(self, scene: Scene, kind: str) -> None:
        self._store = Store(scene, f"AnatomyRegistration{TITLES[kind]}Marks")

    @property
    def lists(self) -> list[Node]:
        """The moving and the fixed one; empty until they are needed."""
        nodes = [self._store.node(role) for role in LISTS]
        return nodes if all(nodes) else []

    @property
    def handle(self) -> Node | None:
        return self._store.node("Handle")

    @property
    def box(self) -> Node | None:
        return self._store.node("Box")

    def make_lists(self) -> list[Node]:
        for role, views in LISTS.items():
            if not self._store.node(role):
                node = self._store.helper(role, "vtkMRMLMarkupsFiducialNode", f"Correction {role.lower()}")
                node.SetControlPointLabelFormat(" ")  # a point is numbered once it has its partner
                node.CreateDefaultDisplayNodes()
                with modifying(node.GetDisplayNode()) as display:
                    display.SetSelectedColor(*POINT_COLOUR)
                    display.SetOccludedVisibility(True)
                    show_only_in(display, views)
        return self.lists

    def pairs(self) -> list[LandmarkPair]:
        """Those whose two points are both placed."""
        if not (lists := self.lists):
            return []
        moving, fixed = (world_points(node).tolist() for node in lists)
        return [
            LandmarkPair(str(index + 1), start, end, "correction")
            for index, (start, end) in enumerate(zip(moving, fixed, strict=False))
        ]

    def set_pairs(self, pairs: Sequence[LandmarkPair]) -> None:
        lists = self.make_lists() if pairs else self.lists
        for node, side in zip(lists, ("moving", "fixed"), strict=False):
            with modifying(node):
                node.RemoveAllControlPoints()
                for number, pair in enumerate(pairs, start=1):
                    node.AddControlPoint(getattr(pair, side), str(number))

    def drop_unpaired(self) -> None:
        """Also numbers the points."""
        self.set_pairs(self.pairs())

    def pin(self, result: SavedResult) -> None:
        """Gives the newest fixed point the partner that the result brings there."""
        moving, fixed = self.lists
        moving.AddControlPoint(through(result.transformNode.GetTransformFromParent(), world_points(fixed)[-1]).tolist())

    def corrections(self) -> dict[str, Any]:
        """The pairs and the hand alignment, as arguments of `preparing.corrected`."""
        return landmark_arrays(self.pairs()) | {"initial_transform": self.handle}

    def point_out(self, fixed: np.ndarray | None, moving: np.ndarray | None = None, label: str = "") -> None:
        """A cross at a place (3,) of either side. None takes it away."""
        for (role, views), place in zip(LISTS.items(), (moving, fixed), strict=True):
            if node := self._store.node(f"{role}Cross"):
                node.RemoveAllControlPoints()
            if place is None:
                continue
            node = self._store.helper(f"{role}Cross", "vtkMRMLMarkupsFiducialNode", f"Place to look at, {role.lower()}")
            node.CreateDefaultDisplayNodes()
            with modifying(node.GetDisplayNode()) as display:
                display.SetSelectedColor(1, 1, 1)
                display.SetGlyphType(display.Cross2D)
                display.SetGlyphScale(CROSS_SIZE)
                display.SetOccludedVisibility(True)
                display.SetOccludedOpacity(1)
                show_only_in(display, views)
            node.SetLocked(True)
            node.AddControlPoint(place.tolist(), label or " ")

    def load(self, result: SavedResult | None) -> None:
        self.point_out(None)
        self.set_pairs([pair for pair in (result.landmarks if result else []) if pair.use == "correction"])
        self.choose_region(result and result.left_out[0])

    def show_for(self, task: str | None) -> None:
        """None hides them all. The box's handles would be in the way of any tool."""
        for node in self.lists:
            node.SetDisplayVisibility(task in ("", "placing", "pinning"))
        if task is None:
            self.point_out(None)
        if box := self.box:
            box.SetDisplayVisibility(task == "" and box is self._store.node("Region"))

    def choose_region(self, node: Node | None) -> None:
        """The box is on show only while it is the region to leave out."""
        if node is not self._store.node("Region"):
            self._store.refer("Region", node)

    def add_box(self, middle: np.ndarray, anatomy_size: float) -> Node:
        box = self._store.helper("Box", BOX, _("Box to leave out"))
        box.CreateDefaultDisplayNodes()
        with modifying(box):
            box.SetCenterWorld(middle.tolist())
            box.SetSize([BOX_SIZE * anatomy_size] * 3)
        with modifying(box.GetDisplayNode()) as display:
            display.SetSelectedColor(*np.divide(colours.UNMATCHED, 255))
            display.SetPropertiesLabelVisibility(False)
            display.SetHandlesInteractive(True)
            show_only_in(display, BEFORE + AFTER)
        return box

    def add_handle(self, result: SavedResult) -> Node:
        """A rigid transform with Slicer's handles, which starts as close to the result as it can."""
        mesh = result.overlay.models["Before"].GetPolyData()
        start = arrays.points_of(mesh).astype(float)
        end = start + arrays.get(mesh, arrays.DISPLACEMENT)
        handle = self.add_pose(rigid_fit(start, end, mirrors=result.overlay.is_mirrored), _("Lined up by hand"))
        handle.SetCenterOfTransformation(start.mean(axis=0))
        handle.CreateDefaultDisplayNodes()
        with modifying(handle.GetDisplayNode()) as display:
            show_only_in(display, AFTER)
            display.SetEditorVisibility(True)
            display.SetEditorVisibility3D(True)
            display.SetEditorTranslationEnabled(True)
            display.SetEditorRotationEnabled(True)
            display.SetEditorScalingEnabled(False)
            display.SetEditorScalingSliceEnabled(False)
        return handle

    def add_pose(self, matrix: np.ndarray, name: str) -> Node:
        """The handle as a place to show the moving side at, and to start the next fit from."""
        handle = self._store.helper("Handle", "vtkMRMLLinearTransformNode", name)
        handle.SetName(name)
        handle.SetMatrixTransformToParent(matrix_of(matrix))
        return handle

    def remove_handle(self) -> None:
        if handle := self.handle:
            remove(handle)
