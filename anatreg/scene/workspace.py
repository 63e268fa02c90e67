"""One module's work in a scene: the last result, its overlay, and carrying data across with it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from anatreg.errors import InputError
from anatreg.files.landmarks import pair_landmarks
from anatreg.files.segments import SegmentChoice
from anatreg.options import Options
from anatreg.scene import carrying
from anatreg.scene.centerlines import CENTERLINES_OF, CenterlinePreview
from anatreg.scene.error_map import ErrorMap
from anatreg.scene.initial_transform import has_mirrored, remaining_matrix
from anatreg.scene.job import Job, Outcome
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import HELPER, Node, Scene, ancestors_of, nodes_of
from anatreg.scene.overlay import Overlay
from anatreg.scene.results import INVERSE, SIDES, SceneResult, discard_if_failed, inverse_node, transform_node
from anatreg.scene.selection import Selection
from anatreg.scene.store import Store
from anatreg.scene.structures import landmarks_of, paired_parts, structure_of
from anatreg.scene.views import Views
from anatreg.space import flip_points

TITLES = {"vessels": "Vessels", "shape": "Shapes"}
LANDMARKS = ("MovingLandmarks", "FixedLandmarks")


class Workspace:
    """All state is in the scene, so a reopened scene works like the one that was saved."""

    def __init__(self, scene: Scene, kind: str) -> None:
        self.scene, self.kind, self.views = scene, kind, Views(scene)
        self._store = Store(scene, f"AnatomyRegistration{TITLES[kind]}Result")
        self.overlay = Overlay(self._store, self.views, f"{TITLES[kind]} overlay")
        self._latest: tuple[dict[str, Any], SceneResult] | None = None  # with its report, to recognise it by

    @property
    def transform(self) -> Node | None:
        return self._store.node("Transform")

    @property
    def report(self) -> dict[str, Any] | None:
        """None before the first run, and once its transform has been deleted."""
        return self._store.values().get("report") if self.transform else None

    @property
    def histogram(self) -> dict[str, Any]:
        return self._store.values()["histogram"]

    def prepare(
        self,
        moving: Node,
        fixed: Node,
        *,
        segment: SegmentChoice = None,
        moving_segment: SegmentChoice = None,
        fixed_segment: SegmentChoice = None,
        pair_by_name: bool = False,
        moving_landmarks: Node | np.ndarray | None = None,
        fixed_landmarks: Node | np.ndarray | None = None,
        initial_transform: Any = None,
        **options: Any,
    ) -> Job:
        """Checks and copies the inputs, and changes nothing. The options are those of `anatreg.register_vessels`."""
        Options(**options)
        first, second = (
            Selection.of(node, role, segment if own is None else own, all_by_default=pair_by_name)
            for node, role, own in ((moving, "moving", moving_segment), (fixed, "fixed", fixed_segment))
        )
        landmarks = (moving_landmarks, fixed_landmarks)
        if (moving_landmarks is None) != (fixed_landmarks is None):
            raise InputError("Landmarks must be given for both sides, or for neither.")
        if moving_landmarks is not None:
            pairs = pair_landmarks(*map(landmarks_of, landmarks, ("moving", "fixed")))
            options |= {"moving_landmarks": flip_points(pairs.moving), "fixed_landmarks": flip_points(pairs.fixed)}
        nodes = tuple(one if hasattr(one, "IsA") else None for one in landmarks)
        start = initial_transform if hasattr(initial_transform, "GetScene") else None
        if start:
            options["initial_transform"] = remaining_matrix(start, moving)
            if has_mirrored(start, moving):  # a second mirror would undo it
                options["mirror"] = False
        elif initial_transform is not None:
            options["initial_transform"] = deepcopy(initial_transform)
        sides = paired_parts(first, second) if pair_by_name else (structure_of(first), structure_of(second))
        names = first.name, second.name
        return Job(self.kind, (first, second), names, sides, nodes, options, start, start and start.GetName())

    def publish(self, job: Job, outcome: Outcome) -> SceneResult:
        """Puts a finished job into the scene, in place of the last one."""
        for selection, name in zip(job.selections, job.names, strict=True):
            if selection.node.GetScene() is None:
                raise InputError(f"{name} was removed from the scene during the registration.")
        self.overlay.hide()
        previous, failed = self.transform, outcome.report["verdict"] == "failed"
        transform = transform_node(outcome.result, job.selections, job.start_node, failed=failed)
        if previous and previous not in (transform, job.start_node):
            discard_if_failed(previous)
        for carrier in (transform, transform.GetNodeReference(INVERSE)):
            carrying.update_copies(carrier)
        self._store.refer("Transform", transform)
        for role, node in zip(LANDMARKS, job.landmark_nodes, strict=True):
            self._store.refer(role, node if node and node.GetScene() else None)
        self._store.update(report=outcome.report, histogram=outcome.histogram)
        self.overlay.replace_with(outcome.moving_mesh, outcome.fixed_mesh)
        outcome.error_map.store_in(self._store, TITLES[self.kind])
        self._latest = self._store.values()["report"], SceneResult(outcome.result, transform)
        return self._latest[1]

    def show(self) -> None:
        """Brings up the overlay in the extension's views. `restore_views` undoes it."""
        transform = self._usable_transform(even_if_failed=True)
        if not self.overlay.models:
            raise InputError("The overlay's models are no longer in the scene: register again.")
        self.clear_views()
        self.views.show(self.kind, self.overlay.look.side_by_side, transform.GetNodeReference(SIDES[1]))
        self._tidy_views(transform)
        self.overlay.show()

    def change_look(self, **changes: Any) -> None:
        """`changes` are fields of `overlay.Look`."""
        if self.views.owner != self.kind or not self.overlay.models:
            self.show()
        self.overlay.show(**changes)
        if "side_by_side" in changes:
            self.show()

    def clear_views(self) -> None:
        """Empties the extension's views of whatever either module shows there."""
        for kind in TITLES:
            Workspace(self.scene, kind).overlay.hide()
        CenterlinePreview(self.scene).discard()
        for model in nodes_of(self.scene, "vtkMRMLModelNode"):
            if model.GetAttribute(HELPER):  # even those of a scene that another was added to
                model.SetDisplayVisibility(False)
        self.views.release_all()

    def restore_views(self) -> None:
        self.clear_views()
        self.views.restore_layout()

    def carry(self, nodes: Sequence[Node], *, to: str = "fixed", live: bool = False) -> list[Node]:
        """Copies of the nodes on the other side. `to` is "fixed" or "moving"."""
        if to not in ("fixed", "moving"):
            raise InputError(f"Data can be carried to 'fixed' or to 'moving', not to {to!r}.")
        forward = self._usable_transform()
        transform = forward if to == "fixed" else inverse_node(forward)
        for node in nodes:
            carrying.check_carriable(node, transform)
        copies = [carrying.carried_copy(node, transform, f"on {to}", live=live) for node in nodes]
        if self.views.owner == self.kind:
            self._tidy_views(forward)
        return copies

    def point_errors(self, node: Node) -> list[carrying.PointError]:
        """For markups or a model on the fixed side. In a reopened scene they are read from the saved map."""
        self._usable_transform(even_if_failed=True)
        is_latest = self._latest and self._latest[0] == self.report
        model = self._latest[1] if self._latest and is_latest else ErrorMap.stored_in(self._store)
        return carrying.point_errors(node, model) if model else []

    def carried(self) -> list[Node]:
        """What this result has carried, as it lies on the fixed side: the copy, or for a trip back the original."""
        inverse = self.transform and self.transform.GetNodeReference(INVERSE)
        originals = [copy.GetNodeReference(carrying.ORIGINAL) for copy in carrying.copies_by(inverse)]
        return carrying.copies_by(self.transform) + [node for node in dict.fromkeys(originals) if node]

    def _usable_transform(self, *, even_if_failed: bool = False) -> Node:
        if not (report := self.report):
            raise InputError("There is no result yet: register first.")
        if report["verdict"] == "failed" and not even_if_failed:
            raise InputError(f"The registration failed, so it is not applied to your data. {report['reason']}")
        return self.transform

    def _tidy_views(self, transform: Node) -> None:
        """The overlay stands in for the inputs. Other data is shown after registration only if it is known to lie on
        the fixed side: a planning tumour that was never carried would look as if it had been.
        """
        users = [node for node in carrying.users_data(self.scene) if not node.IsA("vtkMRMLVolumeNode")]
        replaced = [*map(transform.GetNodeReference, SIDES), *map(self._store.node, LANDMARKS)]
        on_fixed_side = self.carried()
        for node in users:
            if node in replaced or node.GetNodeReference(CENTERLINES_OF):
                self.views.confine(node)
            else:
                is_after = node in on_fixed_side or transform in ancestors_of(node)
                self.views.confine(node, also=AFTER if is_after else BEFORE)
