"""The tab with a result's tables and histogram."""

from functools import cached_property
from typing import Any

import qt
from slicer.i18n import tr as _

from anatreg.files.exports import listed_structures, table_rows
from anatreg.gui.distance_plot import DistancePlot
from anatreg.gui.messages import show_text
from anatreg.gui.tables import fill_table, widen_to_fit
from anatreg.scene.result_tables import detail_rows, overview_rows
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.structure_colours import colour_of

MOST_STRUCTURES = 8


class FiguresTab:
    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._structures: list[dict[str, Any]] = []
        ui.structureTable.itemSelectionChanged.connect(self._show_details)

    def refresh(self, result: SavedResult) -> None:
        ui, report = self._ui, result.report
        self._show_structures(listed_structures(report))
        header, *rows = table_rows(report)
        fill_table(ui.figuresTable, header, rows)
        widen_to_fit(ui.figuresTable)
        self.plot.show(result.histogram)

    @cached_property
    def plot(self) -> DistancePlot:
        return DistancePlot(self._ui.plotHolder)

    def _show_structures(self, structures: list[dict[str, Any]]) -> None:
        table, self._structures = self._ui.structureTable, structures
        hint = _("After registration, in mm. Click a structure for all its figures.")
        show_text(self._ui.subjectLabel, hint if structures else "")
        header, *rows = overview_rows(structures)
        fill_table(table, header, rows, most_rows=MOST_STRUCTURES)
        for number in range(len(rows)):
            table.item(number, 0).setData(qt.Qt.DecorationRole, qt.QColor(*colour_of(number)))
        self._show_details()

    def _show_details(self) -> None:
        row = self._ui.structureTable.currentRow()
        if 0 <= row < len(self._structures):
            header, *rows = detail_rows(self._structures[row])
            fill_table(self._ui.detailTable, header, rows)
        else:
            self._ui.detailTable.hide()
