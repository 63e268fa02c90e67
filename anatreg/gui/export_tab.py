"""The tab that asks where to save the report, the table or the transform."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_message


class ExportTab:
    def __init__(self, ui: Any, logic: RegistrationLogic) -> None:
        self._ui, self._logic = ui, logic
        ui.exportReportButton.clicked.connect(lambda: self._export("report.html", _("Web page")))
        ui.exportTableButton.clicked.connect(lambda: self._export("figures.csv", _("Table")))
        ui.exportTransformButton.clicked.connect(lambda: self._export("transform.h5", _("ITK transform")))

    def _export(self, name: str, description: str) -> None:
        start = Path(slicer.app.defaultScenePath) / name
        dialog = qt.QFileDialog(self._ui.exportTab, _("Export"), str(start), f"{description} (*{start.suffix})")
        dialog.setAcceptMode(qt.QFileDialog.AcceptSave)
        dialog.defaultSuffix = start.suffix
        if dialog.exec():
            with reporting_to(self._ui.resultMessage):
                self._logic.export(path := dialog.selectedFiles()[0])
                show_message(self._ui.resultMessage, _("Saved: {name}").format(name=Path(path).name))
        dialog.deleteLater()
