"""The tab that asks where to save the report, the table or the transform."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.gui.exporting import exporting
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import show_message
from anatreg.gui.runner import Starter


class ExportTab:
    def __init__(self, ui: Any, logic: RegistrationLogic, start: Starter) -> None:
        self._ui, self._logic, self._start = ui, logic, start
        ui.exportReportButton.clicked.connect(lambda: self._export("report.html", _("Web page")))
        ui.exportTableButton.clicked.connect(lambda: self._export("figures.csv", _("Table")))
        ui.exportTransformButton.clicked.connect(lambda: self._export("transform.h5", _("ITK transform")))

    def export_to(self, path: Path) -> None:
        saved, nodes = _("Saved: {name}").format(name=path.name), [self._logic.currentResult().transformNode]
        self._start(exporting(self._logic, path), lambda _none: show_message(self._ui.resultMessage, saved), nodes)

    def _export(self, name: str, description: str) -> None:
        start = Path(slicer.app.defaultScenePath) / name
        dialog = qt.QFileDialog(self._ui.exportTab, _("Export"), str(start), f"{description} (*{start.suffix})")
        dialog.setAcceptMode(qt.QFileDialog.AcceptSave)
        dialog.defaultSuffix = start.suffix
        if dialog.exec():
            self.export_to(Path(dialog.selectedFiles()[0]))
        dialog.deleteLater()
