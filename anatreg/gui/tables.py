"""The panel's read-only tables."""

from collections.abc import Sequence
from typing import Any

import qt


def fill_table(table: Any, header: Sequence[str], rows: Sequence[Sequence[str]], most_rows: int = 12) -> None:
    """Words in the first column and numbers in the others. The table is only as tall as its rows."""
    table.setColumnCount(len(header))
    table.setRowCount(len(rows))
    table.setHorizontalHeaderLabels(list(header))
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            item = qt.QTableWidgetItem(text)
            if column:
                item.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
            table.setItem(row, column, item)
    columns, row_height = table.horizontalHeader(), table.fontMetrics().height() + 6
    columns.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    columns.setSectionResizeMode(0, qt.QHeaderView.Stretch)
    table.verticalHeader().hide()
    table.verticalHeader().setMinimumSectionSize(row_height)
    table.verticalHeader().setDefaultSectionSize(row_height)
    table.setFixedHeight(columns.sizeHint.height() + min(len(rows), most_rows) * row_height + 2 * table.frameWidth)
    table.visible = bool(rows)
