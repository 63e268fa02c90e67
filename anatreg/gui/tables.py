"""The panel's tables and lists."""

from collections.abc import Iterable, Sequence
from typing import Any

import qt

CELL_PADDING = 10  # pixels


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
    columns, row_height = table.horizontalHeader(), qt.QFontMetrics(table.font).height() + 6
    columns.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    columns.setSectionResizeMode(0, qt.QHeaderView.Stretch)
    table.verticalHeader().hide()
    table.verticalHeader().setMinimumSectionSize(row_height)
    table.verticalHeader().setDefaultSectionSize(row_height)
    table.setFixedHeight(columns.sizeHint.height() + min(len(rows), most_rows) * row_height + 2 * table.frameWidth)
    table.visible = bool(rows)


def mark_row(table: Any, row: int) -> None:
    """In the colour of a banner that asks for a check, and scrolled into view."""
    for column in range(table.columnCount):
        table.item(row, column).setBackground(qt.QBrush(qt.QColor(230, 159, 0, 90)))
    table.scrollToItem(table.item(row, 0))


def widen_to_fit(table: Any) -> None:
    """So that no words are cut. Not for the user's names, which can be of any length."""
    metrics, width = qt.QFontMetrics(table.font), 0
    for column in range(table.columnCount):
        cells = [table.horizontalHeaderItem(column), *(table.item(row, column) for row in range(table.rowCount))]
        width += max(metrics.boundingRect(cell.text()).width() for cell in cells) + CELL_PADDING
    table.minimumWidth = width


def fill_ticks(widget: Any, rows: Iterable[tuple[str, bool]], most_rows: int) -> None:
    """A list of names with tick boxes, as tall as its rows. It sends no signal."""
    widget.blockSignals(True)
    widget.clear()
    for row, (name, is_ticked) in enumerate(rows):
        widget.addItem(name)
        widget.item(row).setCheckState(qt.Qt.Checked if is_ticked else qt.Qt.Unchecked)
    widget.blockSignals(False)
    shown = min(widget.count, most_rows + 0.5)  # half a row hints at more
    widget.setFixedHeight(int(shown * widget.sizeHintForRow(0)) + 2 * widget.frameWidth + 2)


def ticked_rows(widget: Any) -> list[int]:
    return [row for row in range(widget.count) if widget.item(row).checkState() == qt.Qt.Checked]
