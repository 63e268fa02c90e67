"""The tab that carries the user's data across, and lists how far off it may be."""

from functools import partial
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_message, show_text
from anatreg.gui.runner import Starter
from anatreg.gui.tables import fill_table, fill_ticks, ticked_rows
from anatreg.scene.carrying import ORIGINAL, CarryJob
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node
from anatreg.scene.result_tables import target_rows
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.steps import Steps, finished
from anatreg.scene.target_errors import PointError

SEE_THROUGH = 0.3  # the overlay's opacity once something has been carried into it


class CarryTab:
    def __init__(self, ui: Any, logic: RegistrationLogic, start: Starter) -> None:
        self._ui, self._logic, self._start = ui, logic, start
        self._offered: list[tuple[Node, str]] = []  # not IDs, which the next scene gives to other nodes
        self._errors: list[PointError] = []
        ui.carryList.itemChanged.connect(lambda _: self._update_controls())
        ui.liveCheck.toggled.connect(lambda _: self._update_controls())
        ui.directionCombo.connect("currentIndexChanged(int)", lambda _: self._turn_round())
        ui.carryButton.clicked.connect(self._carry)
        ui.errorTable.cellClicked.connect(self._jump_to)

    def refresh(self, result: SavedResult) -> None:
        self._offer()
        self._errors = self._logic.workspace.target_errors()
        header, *rows = target_rows(self._errors)
        fill_table(self._ui.errorTable, header, rows, most_rows=6)

    def forget(self) -> None:
        """Ticks are for one pair of inputs in one scene."""
        self._offered = []
        self._ui.carryList.clear()

    @property
    def _to(self) -> str:
        is_back = self._ui.directionCombo.currentIndex and not self._logic.currentResult().is_sequence
        return "moving" if is_back else "fixed"

    @property
    def _is_live(self) -> bool:
        return self._ui.liveCheck.checked or self._logic.currentResult().is_sequence

    def _turn_round(self) -> None:
        self.forget()
        self._offer()

    def _offer(self) -> None:
        """The list is rebuilt only when the scene's data has changed, and keeps its ticks."""
        originals = [node for node in self._logic.workspace.carriable(self._to) if not node.GetNodeReference(ORIGINAL)]
        offered = [(node, node.GetName()) for node in originals]
        if offered != self._offered or not offered:
            ticked = self._ticked()
            fill_ticks(self._ui.carryList, ((name, node in ticked) for node, name in offered), most_rows=5)
            self._offered = offered
        self._update_controls()

    def _ticked(self) -> list[Node]:
        return [self._offered[row][0] for row in ticked_rows(self._ui.carryList)]

    def _update_controls(self) -> None:
        ui, result, ticked = self._ui, self._logic.currentResult(), self._ticked()
        failed = result.verdict == "failed"
        ui.carryButton.enabled = bool(ticked) and not failed
        has_volume = any(node.IsA("vtkMRMLVolumeNode") for node in ticked)
        ui.gridCheck.visible = has_volume and bool(result.scans[self._to == "fixed"]) and not self._is_live
        ui.directionCombo.visible = ui.liveCheck.visible = not result.is_sequence
        hint = (
            _("Tick what lies in frame 0, and should move along:") if result.is_sequence else _("Tick what to carry:")
        )
        show_text(ui.carryHint, _("A failed result is not applied to your data.") if failed else hint)

    def _carry(self) -> None:
        ui, nodes = self._ui, self._ticked()
        with reporting_to(ui.resultMessage):
            grid = "scan" if ui.gridCheck.checked else "own"
            job = self._logic.workspace.prepare_carry(nodes, to=self._to, live=self._is_live, grid=grid)
            if any(crossing.resamplings for crossing in job.crossings):
                self._start(job.run, partial(self._arrive, job), [job.transform, *nodes])
            else:
                finished(self._arrive(job, job.run()))

    def _arrive(self, job: CarryJob, images: list[Any]) -> Steps[None]:
        ui, copies = self._ui, (yield from self._logic.publishingCarry(job, images))
        for row in range(ui.carryList.count):
            ui.carryList.item(row).setCheckState(qt.Qt.Unchecked)
        if self._logic.workspace.is_on_show:
            self._reveal(copies, job.to)
        show_message(ui.resultMessage, _("Added: {names}").format(names=", ".join(one.GetName() for one in copies)))

    def _reveal(self, copies: list[Node], to: str) -> None:
        """A tumour inside an opaque organ would seem not to have arrived."""
        workspace = self._logic.workspace
        volumes = [copy for copy in copies if copy.IsA("vtkMRMLVolumeNode")]
        if others := [copy for copy in copies if copy not in volumes]:
            if workspace.kind == "shape" and workspace.overlay.look.opacity == 1:
                self._logic.showResult(opacity=SEE_THROUGH)
            for error in self._logic.pointErrors(others[0])[:1]:
                workspace.views.jump_to(np.array(error.position))
        for volume in volumes:
            is_shown_already = volume.GetNodeReference(ORIGINAL) is workspace.current.scans[0]  # moved, in After
            if not is_shown_already:
                workspace.views.blend(volume, AFTER if to == "fixed" else BEFORE)

    def _jump_to(self, row: int, column: int) -> None:
        self._logic.workspace.views.jump_to(np.array(self._errors[row].position))
