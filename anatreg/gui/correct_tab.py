"""The tab that mends a result with landmark pairs, a region to leave out, or the user's own alignment."""

from functools import partial
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from anatreg.gui.installation import offer_torch
from anatreg.gui.landmark_tool import LandmarkTool
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_message, show_text
from anatreg.gui.runner import Starter
from anatreg.gui.side_picker import SidePicker
from anatreg.gui.tables import fill_table, mark_row
from anatreg.progress import part_of
from anatreg.scene.job import Fit, Job
from anatreg.scene.landmark_pairs import LandmarkPair, twin_of
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node
from anatreg.scene.regions import REGION_CLASSES
from anatreg.scene.result_tables import landmark_rows
from anatreg.scene.saved_result import SavedResult

REGION_SIDES = ("fixed", "moving")


class CorrectTab:
    def __init__(self, ui: Any, logic: RegistrationLogic, start: Starter) -> None:
        self._ui, self._logic, self._start = ui, logic, start
        self._tool = LandmarkTool(logic.workspace, self._step_taken, self._pairs_changed)
        self._region = SidePicker(ui.regionSelector, ui.regionSegments, self._region_changed, REGION_CLASSES)
        self._buttons = {"placing": ui.pairButton, "pinning": ui.pinButton, "aligning": ui.alignButton}
        self._listed: list[LandmarkPair] = []
        for task, button in self._buttons.items():
            button.connect("clicked(bool)", partial(self._toggle, task))
        ui.landmarkTable.cellClicked.connect(self._jump_to)
        ui.landmarkTable.itemSelectionChanged.connect(self._update_controls)
        ui.removePairButton.clicked.connect(self._remove_pair)
        ui.adviceButton.clicked.connect(self._advise)
        ui.rivalButton.clicked.connect(self._refit)
        ui.boxButton.clicked.connect(self._add_box)
        ui.refitButton.clicked.connect(self._refit)

    def load(self, result: SavedResult) -> None:
        """Shows the region that this result left out."""
        node, segments, side = result.left_out
        self._region.select(node, segments)
        self._ui.regionSideCombo.currentIndex = REGION_SIDES.index(side)

    def follow_views(self) -> None:
        """Points can be dragged under any tab, and a task can be ended from the console."""
        self._tool.follow_lists()
        if self._logic.workspace.task not in ("placing", "pinning"):
            self._tool.stop()

    def refresh(self, result: SavedResult) -> None:
        fitted = result.landmarks
        marked = [twin_of(pair, fitted) or pair for pair in self._logic.workspace.marks.pairs()]
        listed = marked + sorted((one for one in fitted if one.use != "correction"), key=lambda one: not one.disagrees)
        if listed != self._listed or not listed:
            self._listed = listed
            header, *rows = landmark_rows(listed)
            self._ui.landmarkTable.clearSelection()
            fill_table(self._ui.landmarkTable, header, rows, most_rows=3)
            for row in (row for row, pair in enumerate(listed) if pair.disagrees):
                mark_row(self._ui.landmarkTable, row)
        self._update_controls()

    def end_task(self) -> None:
        self._tool.stop()
        if self._logic.workspace.task:
            self._logic.beginTask("")

    def close(self) -> None:
        self._tool.close()
        self._region.close()

    def _update_controls(self) -> None:
        ui, task = self._ui, self._logic.workspace.task
        for own, button in self._buttons.items():
            button.checked = own == task
        ui.removePairButton.visible = self._selected_pair() is not None
        ui.regionSideCombo.visible = bool(self._region.node)
        show_text(ui.correctHint, self._hint(task))

    def _hint(self, task: str) -> str:
        if self._tool.awaited and self._tool.has_missed:
            return _("That click missed the structure. Click on it, or on a slice.")
        if task == "placing" and self._tool.awaited == "moving":
            return _("Click a place on the moving side, in the left views.")
        if task == "placing":
            return _("Now click the same place on the fixed side, in the right views.")
        if task == "pinning":
            return _("Click the place that is wrong, in the After views.")
        if task == "aligning":
            return _("Drag the arrows and rings in the right views, then press Fit again.")
        if self._logic.currentResult().is_sequence:
            return _("A sequence cannot be corrected. Mend its outlines, and register it again.")
        if any(pair.residual is None for pair in self._listed):
            return _("Drag the new point to where it belongs, or press Fit again.")
        return _("Mark the same place on both sides, and the fit follows. Three pairs mend a wrong pose.")

    def _toggle(self, task: str, is_on: bool) -> None:
        with reporting_to(self._ui.resultMessage):
            self._tool.stop()
            self._logic.beginTask(task if is_on else "")
            if is_on and task != "aligning":
                self._tool.begin()
        self._update_controls()

    def _step_taken(self) -> None:
        if not self._tool.awaited:
            self.end_task()
        self._update_controls()

    def _pairs_changed(self) -> None:
        """A click on a point that does not move it changes nothing."""
        self.end_task()
        workspace = self._logic.workspace
        fitted = [pair for pair in workspace.current.landmarks if pair.use == "correction"]
        marked = workspace.marks.pairs()
        if len(marked) != len(fitted) or not all(twin_of(pair, fitted) for pair in marked):
            self._refit()

    def _selected_pair(self) -> int | None:
        rows = {item.row() for item in self._ui.landmarkTable.selectedItems()}
        return next((row for row in rows if self._listed[row].use == "correction"), None)

    def _remove_pair(self) -> None:
        marks, unwanted = self._logic.workspace.marks, self._selected_pair()
        self._tool.stop()
        marks.set_pairs([pair for row, pair in enumerate(marks.pairs()) if row != unwanted])
        self._pairs_changed()
        self.refresh(self._logic.currentResult())

    def _jump_to(self, row: int, column: int) -> None:
        views, pair = self._logic.workspace.views, self._listed[row]
        views.jump_to(np.array(pair.moving), BEFORE)
        views.jump_to(np.array(pair.fixed), AFTER)

    def _advise(self) -> None:
        with reporting_to(self._ui.resultMessage):
            offer_torch()
            self.end_task()
            advice, result = self._logic.workspace.prepare_advice(), self._logic.currentResult()
            self._start(advice.run, self._show_advice, [result.node])

    def _show_advice(self, place: np.ndarray) -> None:
        self._logic.showAdvice(place)
        show_message(self._ui.resultMessage, _("Add a pair near the crosses, at a place that you know on both sides."))

    def _add_box(self) -> None:
        with reporting_to(self._ui.resultMessage):
            self.end_task()
            self._logic.showWorstFit()
            self._region.select(self._logic.workspace.add_box(REGION_SIDES[self._ui.regionSideCombo.currentIndex]))

    def _region_changed(self) -> None:
        self._logic.workspace.choose_region(self._region.node)
        self._ui.regionSideCombo.visible = bool(self._region.node)

    def _refit(self) -> None:
        workspace = self._logic.workspace
        self._tool.stop()
        with reporting_to(self._ui.resultMessage):
            offer_torch()
            job = self._logic.prepareCorrection(
                **workspace.marks.corrections(),
                leave_out=self._region.node,
                leave_out_segment=self._region.ticked,
                leave_out_of=REGION_SIDES[self._ui.regionSideCombo.currentIndex],
            )
            nodes = [job.corrects, *(one.node for one in job.selections)]
            self._start(lambda progress: job.fit(part_of(progress, 0.0, 0.5)), partial(self._judge, job, nodes), nodes)

    def _judge(self, job: Job, nodes: list[Node], fit: Fit) -> None:
        self._logic.workspace.preview(job, fit)
        publishing = partial(self._logic.publishing, job)
        self._start(lambda progress: job.outcome_of(fit, part_of(progress, 0.5, 1.0)), publishing, nodes)
