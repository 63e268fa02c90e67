"""What the extension's views show of a result: its overlay, the scans, and the user's data on the side it lies on."""

import numpy as np

from anatreg.scene import arrays
from anatreg.scene.carrying import CARRIED_BY, ORIGINAL, users_data
from anatreg.scene.centerlines import CENTERLINES_OF
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import MAP_SIDE, Node, displays_of
from anatreg.scene.overlay import Places
from anatreg.scene.results import INVERSE
from anatreg.scene.saved_result import LANDMARKS, SavedResult
from anatreg.scene.scales import set_legend
from anatreg.scene.scans import checkered_scan, moved_scan
from anatreg.scene.steps import Steps
from anatreg.scene.views import OWN_VIEWS, Views

PLACES: dict[str, Places] = {
    "": {"Fixed": BEFORE + AFTER, "Before": BEFORE, "After": AFTER},
    "comparing": {"Fixed": BEFORE + AFTER, "Before": (), "After": AFTER},
    "placing": {"Fixed": AFTER, "Before": BEFORE, "After": ()},  # neither side hides the other from a click
    "pinning": {"Fixed": BEFORE + AFTER[1:], "Before": BEFORE, "After": AFTER},  # a click in 3D hits the result
    "aligning": {"Fixed": BEFORE + AFTER, "Before": BEFORE + AFTER, "After": ()},
    "weighing": {"Fixed": BEFORE + AFTER, "Before": AFTER, "After": BEFORE},  # the result, beside a rival pose
}
WITH_HANDLE = "aligning", "weighing"
NEAR = 1.5  # both sides fit in a view that is this much larger than the result


class Presentation:
    def __init__(
        self,
        views: Views,
        result: SavedResult,
        siblings: list[SavedResult],
        compared: SavedResult | None,
        task: str,
        handle: Node | None,
    ) -> None:
        """`siblings` are the other results of the same nodes. `task` is one of the user's tools, or empty."""
        self._views, self._result, self._siblings, self._handle = views, result, siblings, handle
        self._overlay = result.overlay
        self._compared = compared if compared and not task and compared.overlay.models else None
        self.task = "comparing" if self._compared else task

    def showing(self) -> Steps[None]:
        is_split = self._overlay.look.side_by_side or self.task in ("comparing", "placing", "weighing")
        yield from self._views.creating()
        self._views.show(self._result.kind, side_by_side=is_split, linked=self._is_linked())
        yield "Drawing", 1.0
        parent = self._handle.GetID() if self._handle and self.task in WITH_HANDLE else None
        self._overlay.models["Before"].SetAndObserveTransformNodeID(parent)
        set_legend(self._overlay.models["After"], None)  # a view does not draw one that is older than itself
        self.sort_users_data()
        self.redraw()

    def redraw(self, *, only_morphed: bool = False) -> None:
        is_working = self.task not in ("", "comparing")
        self._overlay.draw(PLACES[self.task], is_plain=is_working, only_morphed=only_morphed)
        if self._compared and not only_morphed:
            self._overlay.draw_other(self._compared.overlay, BEFORE)
        self._show_scans()
        for node in users_data(self._result.node.GetScene()):
            if node.GetAttribute(MAP_SIDE) and node.IsA("vtkMRMLModelNode"):
                self._views.confine(node)

    def show_map(self, node: Node) -> None:
        """In the views of its side, until they are next drawn. A surface takes the overlay's place there."""
        views = AFTER if node.GetAttribute(MAP_SIDE) == "fixed" else BEFORE
        if node.IsA("vtkMRMLVolumeNode"):
            scan = self._result.scans[views == AFTER]
            self._views.set_layers(views, scan if scan and scan.GetImageData() else None, node, 0.6 if scan else 1.0)
            return
        elsewhere = {role: tuple(view for view in own if view not in views) for role, own in PLACES[""].items()}
        self._overlay.draw(elsewhere, is_plain=True)
        self._views.confine(node, also=views)

    def frame(self) -> None:
        """Scanner frames can lie far apart. Before then takes in both sides, and After only the result."""
        moving, fixed, aligned = self._boxes()
        self._views.span(np.vstack([moving, aligned]))
        if self._is_linked():
            self._views.frame(aligned if self.task in ("comparing", "weighing") else np.vstack([moving, aligned]))
        else:
            self._views.frame(aligned, AFTER)
            self._views.frame(moving, BEFORE)
            if self.task != "placing":
                self._views.frame(np.vstack([moving, fixed]), BEFORE[:1])

    def is_far_apart(self) -> bool:
        moving, _, aligned = self._boxes()
        return bool(np.ptp(np.vstack([moving, aligned]), axis=0).max() > NEAR * np.ptp(aligned, axis=0).max())

    def sort_users_data(self, *, only_new: bool = False) -> None:
        """The overlay stands in for the inputs. Other data is shown after registration only if it is known to lie on
        the fixed side: a planning tumour that was never carried would look as if it had been.

        New markups are left alone, since the user may be placing them in those very views.
        """
        nodes = [node for node in users_data(self._result.node.GetScene()) if not node.IsA("vtkMRMLVolumeNode")]
        if only_new:
            nodes = [node for node in nodes if not node.IsA("vtkMRMLMarkupsNode")]
            nodes = [node for node in nodes if any(one.GetAttribute(OWN_VIEWS) is None for one in displays_of(node))]
        for node in nodes:
            self._views.confine(node, also=self._views_of(node))

    def _views_of(self, node: Node) -> tuple[str, ...]:
        result, carrier = self._result, node.GetNodeReference(CARRIED_BY)
        replaced = [*(one for one, _ in result.inputs), *map(result.store.node, LANDMARKS)]
        if node in replaced or node.GetNodeReference(CENTERLINES_OF) or node.GetAttribute(MAP_SIDE):
            return ()
        region, _segments, side = result.left_out
        if node.IsA("vtkMRMLMarkupsNode") and node is region:
            return BEFORE + AFTER if side == "fixed" else BEFORE
        if self.task == "weighing":
            return BEFORE if carrier is result.transformNode else ()
        if self._compared and carrier is self._compared.transformNode:
            return BEFORE
        is_orphan = node.GetNodeReference(ORIGINAL) and not carrier
        if is_orphan or any(carrier in one.carriers() for one in self._siblings):
            return ()  # another result's copy would pass for a second tumour
        went_back = carrier and carrier is result.transformNode.GetNodeReference(INVERSE)
        if not went_back and (result.side_of(node) == "fixed" or node in result.carried()):
            return AFTER
        return () if self._compared else BEFORE

    def _show_scans(self) -> None:
        look, (moving, fixed) = self._overlay.look, self._result.scans
        moving, fixed = (scan if scan and scan.GetImageData() else None for scan in (moving, fixed))
        if self.task == "placing":
            self._views.set_layers(BEFORE, moving)
            self._views.set_layers(AFTER, fixed)
            return
        left = right = moving
        if moving and self._compared:
            left = moved_scan(moving, self._compared.transformNode, "compared")
        if moving and self._handle and self.task == "aligning":
            left = right = moved_scan(moving, self._handle, "moved")
        elif moving and self._handle and self.task == "weighing":
            left = moved_scan(moving, self._result.transformNode, "compared")
            right = moved_scan(moving, self._handle, "moved")
        elif moving and look.morph >= 0.5:
            right = moved_scan(moving, self._result.transformNode, "moved")
        for views, shown in ((BEFORE, left), (AFTER, right)):
            if views == AFTER and self.task != "weighing" and (error_map := self._overlay.error_volume()):
                self._views.set_layers(views, fixed or shown, error_map, 0.6)
            elif not (shown and fixed) or look.scans in ("fixed", "moving"):
                self._views.set_layers(views, (shown or fixed) if look.scans == "moving" else (fixed or shown))
            elif look.scans == "blend":
                self._views.set_layers(views, shown, fixed, 0.5)
            else:
                self._views.set_layers(views, shown, checkered_scan(fixed), 1.0)

    def _is_linked(self) -> bool:
        return self.task in ("comparing", "weighing") or not (self.task == "placing" or self.is_far_apart())

    def _boxes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fixed, moving = (self._overlay.models[role].GetPolyData() for role in ("Fixed", "Before"))
        return arrays.box_of(moving), arrays.box_of(fixed), arrays.aligned_box(moving, fixed)
