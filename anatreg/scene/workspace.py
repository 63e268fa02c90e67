"""One module's work in a scene: its results, their overlay, and carrying data across with them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from anatreg.errors import InputError
from anatreg.scene.advice import Advice
from anatreg.scene.arrays import points_of, size_of
from anatreg.scene.carrying import CarryJob, Crossing, check_carriable, users_data
from anatreg.scene.centerlines import CenterlinePreview
from anatreg.scene.error_map import ErrorMap
from anatreg.scene.frames import Frames, follow_browser
from anatreg.scene.job import Fit, Job, Outcome
from anatreg.scene.kept_results import KeptResults
from anatreg.scene.landmark_pairs import landmark_arrays
from anatreg.scene.layouts import AFTER, BEFORE, BEFORE_3D
from anatreg.scene.marks import Marks
from anatreg.scene.nodes import HELPER, Node, Scene, ancestors_of, nodes_of
from anatreg.scene.overlay import Overlay
from anatreg.scene.preparing import can_go_on, corrected, prepare_job
from anatreg.scene.presentation import Presentation
from anatreg.scene.results import INVERSE, SceneResult, inverse_node
from anatreg.scene.saved_result import LANDMARKS, SCANS, TITLES, SavedResult
from anatreg.scene.scans import check_scan, remove_stand_ins
from anatreg.scene.selection import Selection
from anatreg.scene.steps import Steps, finished
from anatreg.scene.target_errors import Estimator, PointError, UnknownErrors, records_of
from anatreg.scene.transforms import itk_transform_of, through
from anatreg.scene.translation import tr as _
from anatreg.scene.verdicts import place_to_look_at, rival_poses
from anatreg.scene.views import Views
from anatreg.scene.worst_fit import worst_fit
from anatreg.space import flip_points


class Workspace:
    """All state is in the scene, so a reopened scene works like the one that was saved."""

    def __init__(self, scene: Scene, kind: str) -> None:
        self.scene, self.kind, self.views = scene, kind, Views(scene)
        self.results, self.marks = KeptResults(scene, kind), Marks(scene, kind)
        self.task = ""  # a key of `presentation.PLACES` while the user corrects the result in the views
        self.rival = 0  # the number of the one on show while "weighing"
        self._previewed: SavedResult | None = None
        self._latest: tuple[Node, Job, Sequence[Outcome]] | None = None  # the last run, with an outcome for each frame

    @property
    def current(self) -> SavedResult:
        if not (result := self.results.current):
            raise InputError(_("There is no result yet: register first."))
        return result

    @property
    def transform(self) -> Node | None:
        return (result := self.results.current) and result.transformNode

    @property
    def report(self) -> dict[str, Any] | None:
        return result.report if (result := self.results.current) else None

    @property
    def overlay(self) -> Overlay:
        return self.current.overlay

    @property
    def is_on_show(self) -> bool:
        return self.views.owner == self.kind

    @property
    def is_drawn(self) -> bool:
        """On show, and with all that it takes."""
        return bool(self.is_on_show and self.results.current and self.overlay.models)

    @property
    def presentation(self) -> Presentation:
        self.overlay.whole_models()
        results = self.results
        return Presentation(
            self.views, self.current, results.comparable(), results.compared, self.task, self.marks.handle
        )

    def prepare(self, moving: Node, fixed: Node, **options: Any) -> Job:
        """Takes the arguments of `preparing.prepare_job`."""
        return prepare_job(self.kind, moving, fixed, **options)

    def prepare_correction(self, **corrections: Any) -> Job:
        """The current result's job again, with the arguments of `preparing.corrected`."""
        result = self.up_to_date()
        if result.is_sequence:
            raise InputError(_("A sequence cannot be corrected. Mend its outlines, and register it again."))
        nodes = [node for node, _segments in result.inputs]
        if not all(nodes):
            raise InputError(_("An input of this result is no longer in the scene, so it cannot be corrected."))
        for node in filter(None, nodes):
            if any(parent in result.carriers() for parent in ancestors_of(node)):
                message = _("{name} is under this result's transform. Take it out before you correct the result.")
                raise InputError(message.format(name=node.GetName()))
        if self._latest and self._latest[0] is result.node:
            job = self._latest[1]
        else:
            job = replace(self.prepare(nodes[0], nodes[1], **result.request()), landmarks=result.landmarks)
        kept = {role: result.store.node(role) for role in (*LANDMARKS, *SCANS)}
        job, outcome = corrected(replace(job, corrects=result.node, nodes=kept), **corrections), self._outcome()
        if corrections.get("initial_transform") is None and can_go_on(job, result, is_in_memory=bool(outcome)):
            earlier = outcome or itk_transform_of(result.transformNode)
            return replace(job, earlier=earlier, drawings=tuple(outcome.drawings) if outcome else ())
        return job

    def prepare_advice(self) -> Advice:
        """With no scan of the fixed side, a place can only be found again on what that side shows."""
        result, outcome = self.up_to_date(), self._outcome()
        region, segments, side = result.left_out
        if not outcome:  # the fit is taken up again as it is
            left_out = region and list(Selection.by_identifiers(region, segments).segments)
            pairs = [pair for pair in result.landmarks if pair.use == "correction"]
            job = self.prepare_correction(
                **landmark_arrays(pairs), leave_out=region, leave_out_segment=left_out or None, leave_out_of=side
            )
        targets = [one.position for one in self.target_errors()]
        seen = None if result.scans[1] else points_of(self.overlay.whole_models()["Fixed"].GetPolyData())
        return Advice(outcome.result if outcome else job, np.array(targets) if targets else None, seen)

    def preview(self, job: Job, fit: Fit) -> None:
        """Moves the overlay to where a refit has it, while that is still being judged."""
        if self.is_drawn and self.current.node is job.corrects and any(one is fit.drawings[0] for one in job.drawings):
            self._previewed = self.current
            self.overlay.bend_to(flip_points(fit.aligned))

    def end_preview(self) -> None:
        result, self._previewed = self._previewed, None
        if result and result.node.GetScene():
            result.overlay.bend_to(None)

    def publish(self, job: Job, outcome: Outcome) -> SceneResult:
        """Puts a finished job into the scene, as the current result."""
        for selection in job.selections:
            if selection.node.GetScene() is None:
                message = _("{name} was removed from the scene during the registration.")
                raise InputError(message.format(name=selection.node.GetName()))
        self.end_preview()
        if previous := self.results.current:
            previous.overlay.hide()
        saved = self.results.add(job, outcome)
        self._end_task()
        self.marks.load(saved)
        self._latest = saved.node, replace(job, earlier=None, drawings=()), [outcome]
        return SceneResult(outcome.result, saved.transformNode)

    def publish_frames(self, job: Job, outcomes: Sequence[Outcome], frames: Frames) -> SavedResult:
        self.publish(replace(job, fingerprints=frames.values[0]["fingerprints"]), outcomes[0])
        frames.attach_to(self.current)
        self._latest = self.current.node, job, outcomes
        return self.current

    def follow_browser(self) -> None:
        """Call it when a sequence's browser may have gone to another frame."""
        shown = [one for one in (self.results.current, self.results.compared) if one]
        changed = [one for one in shown if follow_browser(one)]
        if changed and self.is_drawn:
            self.presentation.redraw()

    def select(self, wanted: object) -> None:
        """Returns to a result. It takes on the look of the one before, so that the two are easily compared."""
        result, look = self.results.find(wanted), self.overlay.look
        self._end_task()
        self.results.select(result)
        result.overlay.change(**asdict(look))
        self.marks.load(result)
        self._show_again()

    def compare_with(self, wanted: object) -> None:
        self.results.compare_with(None if wanted is None else self.results.find(wanted))
        self._show_again()

    def remove(self, wanted: object) -> None:
        self.results.remove(self.results.find(wanted))
        self._end_task()
        self.marks.load(self.results.current)
        if self.results.current:
            self._show_again()
        elif self.is_on_show:
            self.restore_views()

    def set_scans(self, moving: Node | None, fixed: Node | None) -> None:
        self.current.set_scans([check_scan(moving), check_scan(fixed)])
        self._show_again()

    def begin_task(self, task: str) -> None:
        """Arranges the views for one of the tools that correct a result, or with "" for looking at it."""
        self._end_task()
        if task:
            self.up_to_date()
            self.overlay.change(morph=1.0)
            self.marks.make_lists()
        if task == "aligning":
            self.marks.add_handle(self.current)
        self.task = task
        self.show()

    def weigh_rival(self, number: int) -> None:
        """Shows a rival pose beside the result. `marks.handle` then holds it, for a correction to start from."""
        if number not in range(len(poses := rival_poses(self.up_to_date().report))):
            raise InputError(_("This result has no rival position {number!r}.").format(number=number))
        self._end_task()
        self.overlay.change(morph=1.0)
        self.marks.point_out(None)
        self.marks.add_pose(poses[number], _("Other position {number}").format(number=number + 1))
        self.task, self.rival = "weighing", number
        self.show()

    def place_to_look_at(self) -> np.ndarray:
        """(3,), on the fixed side. A result from an earlier release names none, and gives its worst fit."""
        place = place_to_look_at(self.current.report, self.target_errors())
        return self.worst_fit() if place is None else place

    def point_out(self, place: np.ndarray, label: str = "") -> None:
        """Marks a place of the fixed side, and turns the views to it. With a label, its moving partner too."""
        partner = through(self.current.transformNode.GetTransformFromParent(), place) if label else None
        self.marks.point_out(place, partner, label)
        self.views.jump_to(place if partner is None else partner, BEFORE)
        self.views.jump_to(place, AFTER)
        if partner is not None:
            self.views.look_at(partner, BEFORE_3D)
        self.views.look_at(place)

    def add_box(self, side: str) -> Node:
        """A box to leave out of that side, at the worst fit."""
        place, size = self.worst_fit(), size_of(self.overlay.whole_models()["Fixed"].GetPolyData())
        if side == "moving":
            place = through(self.current.transformNode.GetTransformFromParent(), place)
        self.marks.point_out(None)  # it would cover the box's handle
        box = self.marks.add_box(place, size)
        self.choose_region(box)
        return box

    def choose_region(self, node: Node | None) -> None:
        self.marks.choose_region(node)
        self.marks.show_for(self.presentation.task if self.is_drawn else None)

    def worst_fit(self) -> np.ndarray:
        """(3,), on the fixed side."""
        report, models = self.current.report, self.overlay.whole_models()
        is_fixed_smaller = report["matched_fixed"] > report["matched_moving"]
        return worst_fit(
            models["Before"].GetPolyData(), models["Fixed"].GetPolyData(), is_fixed_smaller=is_fixed_smaller
        )

    def show(self) -> None:
        """Brings up the current result in the extension's views. `restore_views` undoes it."""
        finished(self.showing())

    def showing(self) -> Steps[None]:
        presentation = self.presentation
        self._hide_helpers(keep=[*self.overlay.models.values()])
        yield from presentation.showing()
        self.marks.show_for(presentation.task)

    def change_look(self, **changes: Any) -> None:
        """`changes` are fields of `overlay.Look`."""
        presentation, was_on_show = self.presentation, self.is_on_show
        self.overlay.change(**changes)
        if was_on_show and changes and "side_by_side" not in changes:
            presentation.redraw(only_morphed=changes.keys() == {"morph"})
        else:
            self.show()

    def clear_views(self) -> None:
        """Empties the extension's views of whatever either module shows there."""
        self._end_task()
        self._hide_helpers(keep=[])
        remove_stand_ins(self.scene)
        self.views.release_all()

    def restore_views(self) -> None:
        self.clear_views()
        self.views.restore_layout()

    def carriable(self, to: str) -> list[Node]:
        """The user's data, less what is known to lie on that side already, and this pair's own copies."""
        result = self.current
        copies = [copy for one in (result, *self.results.comparable()) for copy in one.copies()]
        return [node for node in users_data(self.scene) if node not in copies and result.side_of(node) != to]

    def prepare_carry(self, nodes: Sequence[Node], *, to: str, live: bool, grid: str) -> CarryJob:
        if to not in ("fixed", "moving"):
            raise InputError(_("Data can be carried to 'fixed' or to 'moving', not to {to!r}.").format(to=to))
        if grid not in ("scan", "own"):
            raise InputError(_("The grid must be 'scan' or 'own', not {grid!r}.").format(grid=grid))
        result = self.up_to_date()
        if (report := result.report)["verdict"] == "failed":
            raise InputError(_("The registration failed, so it is not applied to your data.") + f" {report['reason']}")
        if result.is_sequence and not (live and to == "fixed"):
            raise InputError(_("A sequence carries only live copies, from frame 0. They play with it."))
        transform = result.transformNode
        if to == "moving":
            transform = transform.GetNodeReference(INVERSE) or inverse_node(transform)
        already = {
            "fixed": _("{name} is on the fixed side already."),
            "moving": _("{name} is on the moving side already."),
        }
        for node in nodes:
            check_carriable(node, transform)
            if result.side_of(node) == to:
                raise InputError(already[to].format(name=node.GetName()))
        scan = result.scans[to == "fixed"]
        crossings = (Crossing(node, transform, live=live, scan=scan, on_its_grid=grid == "scan") for node in nodes)
        return CarryJob(transform, to, tuple(crossings))

    def publish_carry(self, job: CarryJob, images: list[Any]) -> list[Node]:
        copies = job.add_to_scene(images)
        if self.is_drawn:
            self.presentation.sort_users_data()
        return copies

    def carry(self, nodes: Sequence[Node], *, to: str = "fixed", live: bool = False, grid: str = "scan") -> list[Node]:
        """Copies of the nodes on the other side. A volume lands on the grid of that side's "scan", or on its "own"."""
        job = self.prepare_carry(nodes, to=to, live=live, grid=grid)
        copies = self.publish_carry(job, job.run())
        self.target_errors()
        return copies

    def carried(self) -> list[Node]:
        return self.current.carried()

    def target_errors(self) -> list[PointError]:
        """Of all that the current result has carried."""
        return finished(self.measuring_targets())

    def measuring_targets(self) -> Steps[list[PointError]]:
        """The result keeps their figures, so that they stay the same after another run and in a reopened scene."""
        result, errors, estimator, nodes = self.current, [], self._estimator(), self.carried()
        for number, node in enumerate(nodes):
            for error in estimator.errors_of(node):
                errors.append(error)
                yield "Estimating the error", number / len(nodes)
        if (records := records_of(errors)) and records != result.store.values().get("targets"):
            result.store.update(targets=records)
        return errors

    def point_errors(self, node: Node) -> list[PointError]:
        """For markups, a model or a segmentation on the fixed side. They are unknown once the result is out of date."""
        return list(self._estimator().errors_of(node))

    def _estimator(self) -> Estimator:
        """Only the last run has its own errors. The others' are read from their saved maps."""
        result, outcome = self.current, self._outcome()
        to_moving = result.transformNode.GetTransformFromParent()
        if result.changedInputs:
            return Estimator(UnknownErrors(), to_moving, [])
        model = outcome.result if outcome else ErrorMap.stored_in(result.store) or UnknownErrors()
        return Estimator(model, to_moving, result.store.values().get("targets", []))

    def _outcome(self) -> Outcome | None:
        """The current result's, if it was the last run."""
        result = self.current
        return self._latest[2][result.frame or 0] if self._latest and self._latest[0] is result.node else None

    def up_to_date(self) -> SavedResult:
        """The current result, unless an input has changed since."""
        if changed := self.current.changedInputs:
            message = _("This result is out of date: {names} changed after the registration. Register again.")
            raise InputError(message.format(names=", ".join(changed)))
        return self.current

    def _end_task(self) -> None:
        self.task = ""
        self.marks.remove_handle()

    def _show_again(self) -> None:
        if self.is_on_show:
            self.show() if self.overlay.models else self.restore_views()

    def _hide_helpers(self, keep: list[Node]) -> None:
        for kind in TITLES:
            if not (keep and kind == self.kind):
                Marks(self.scene, kind).show_for(None)
            for result in KeptResults(self.scene, kind).all:
                if result.overlay.store.node("After") not in keep:
                    result.overlay.hide()
        CenterlinePreview(self.scene).discard()
        for model in nodes_of(self.scene, "vtkMRMLModelNode"):
            if model.GetAttribute(HELPER) and model not in keep:  # even those whose transform has been deleted
                model.SetDisplayVisibility(False)
