"""What stands above the tabs: which result is current, and whether it can be trusted."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.files.exports import listed_structures
from anatreg.gui.form import Form
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_banner
from anatreg.scene.nodes import Node
from anatreg.scene.result_tables import taken_as
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.store import NODE_CLASS, TAG, tagged
from anatreg.scene.verdicts import headline

MOST_NAMED = 4


class ResultHeader:
    def __init__(self, ui: Any, logic: RegistrationLogic, form: Form) -> None:
        self._ui, self._logic, self._form = ui, logic, form
        ui.resultSelector.addAttribute(NODE_CLASS, TAG, logic.workspace.results.tag)
        ui.resultSelector.setNodeTypeLabel(_("result"), NODE_CLASS)
        ui.resultSelector.setMRMLScene(slicer.mrmlScene)
        ui.resultSelector.connect("nodeActivated(vtkMRMLNode*)", self._select)
        ui.showMeButton.clicked.connect(self._show_me)
        ui.rivalCombo.connect("activated(int)", self._weigh)
        ui.removeButton.clicked.connect(self._remove)
        ui.returnButton.clicked.connect(lambda: form.set_to(logic.currentResult()))

    def objection(self, result: SavedResult) -> str:
        """Why the result must not be used as things stand; empty if nothing speaks against it."""
        if changed := result.changedInputs:
            return _("Out of date: {names} changed after this run. Register again.").format(names=", ".join(changed))
        if not self._form.is_set_to(result):
            return _("This result is for other inputs than the ones now chosen.")
        return ""

    def refresh(self, result: SavedResult, objection: str) -> None:
        ui, results, report = self._ui, self._logic.workspace.results, result.report
        usable = [one.node for one in results.all]
        hidden = [node.GetID() for node in tagged(slicer.mrmlScene, results.tag) if node not in usable]
        if list((proxy := ui.resultSelector.sortFilterProxyModel()).hiddenNodeIDs) != hidden:
            proxy.hiddenNodeIDs = hidden
        ui.resultSelector.setCurrentNode(result.node)
        ui.returnButton.visible = not self._form.is_set_to(result)
        ui.showMeButton.enabled = not objection
        self._offer_rivals([] if objection or result.is_sequence else report.get("rivals", []))
        pair = _("{moving} onto {fixed}").format(moving=report["moving"], fixed=report["fixed"])
        if objection:
            show_banner(ui.verdictLabel, f"{objection}\n{pair}", "stale")
            return
        mirrored = [_("Mirrored: left and right are exchanged.")] * result.overlay.is_mirrored
        lines = [headline(report, self._logic.workspace.target_errors()), pair]
        lines += [*_how_taken(report), *mirrored, *report["notes"]]
        show_banner(ui.verdictLabel, "\n".join(lines), result.verdict)

    def _offer_rivals(self, rivals: list[dict[str, Any]]) -> None:
        ui, is_weighing = self._ui, self._logic.workspace.task == "weighing"
        other = _("Other position {number}, {distance:.0f} mm away")
        names = [other.format(number=k, distance=one["distance"]) for k, one in enumerate(rivals, 1)]
        if names != [ui.rivalCombo.itemText(index) for index in range(1, ui.rivalCombo.count)]:
            ui.rivalCombo.clear()
            ui.rivalCombo.addItems([_("This position"), *names])
        ui.rivalCombo.currentIndex = self._logic.workspace.rival + 1 if is_weighing else 0
        ui.rivalCombo.visible, ui.rivalButton.visible = bool(rivals), is_weighing

    def _show_me(self) -> None:
        """A rival pose is a doubt about no one place."""
        if (self._logic.currentResult().report.get("doubt") or {}).get(
            "cause"
        ) == "rival" and self._ui.rivalCombo.visible:
            self._weigh(1)
            return
        with reporting_to(self._ui.resultMessage):
            self._logic.showMe()

    def _weigh(self, index: int) -> None:
        with reporting_to(self._ui.resultMessage):
            self._logic.showRival(index - 1) if index else self._logic.beginTask("")

    def _select(self, node: Node | None) -> None:
        if node and node is not self._logic.currentResult().node:  # `refresh` sends the signal too
            with reporting_to(self._ui.resultMessage):
                self._logic.selectResult(node)

    def _remove(self) -> None:
        result = self._logic.currentResult()
        question = _("Remove {name}?").format(name=result.name)
        if copies := self._logic.workspace.results.copies_that_go_with(result):
            question += "\n" + _("These copies go with it: {names}").format(
                names=", ".join(one.GetName() for one in copies)
            )
        box = qt.QMessageBox(
            qt.QMessageBox.Question,
            _("Remove result"),
            question,
            qt.QMessageBox.Ok | qt.QMessageBox.Cancel,
            self._ui.resultSection,
        )
        box.textFormat = qt.Qt.PlainText
        if box.exec() == qt.QMessageBox.Ok:
            with reporting_to(self._ui.resultMessage):
                self._logic.removeResult(result)
        box.deleteLater()


def _how_taken(report: dict[str, Any]) -> list[str]:
    """One line, or none for one plain pair."""
    groups: dict[str, list[str]] = {}
    for structure in listed_structures(report):
        groups.setdefault(taken_as(structure), []).append(structure["name"])
    several = _("{count} structures")
    phrases = [
        f"{', '.join(names) if len(names) <= MOST_NAMED else several.format(count=len(names))} ({way})"
        for way, names in groups.items()
    ]
    return [_("Taken as: {list}.").format(list="; ".join(phrases))] if groups else []
