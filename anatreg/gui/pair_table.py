"""The table of structures to register: those ticked above it, then further pairs, and how each is to be taken."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from anatreg.gui.structure_choices import Choice, StructureChoices
from anatreg.options import TREATMENTS
from anatreg.scene.saved_result import Input

MOST_ROWS = 5
WAYS = (None, *TREATMENTS)
TREATMENT_COLUMN, REMOVE_COLUMN = 2, 3


@dataclass
class Row:
    sides: list[Choice | None] = field(default_factory=lambda: [None, None])
    treatment: str | None = None


class PairTable:
    """It is hidden while there is only one pair."""

    def __init__(self, table: Any, add_button: Any, on_change: Callable[[], None]) -> None:
        self._table, self._on_change, self._choices = table, on_change, StructureChoices()
        self._ticked: dict[str, str] = {}  # each structure's name, and its partner's
        self._treatments: dict[str, str | None] = {}  # of the ticked ones
        self._rows: list[Row] = []
        self._drawn: object = None
        add_button.clicked.connect(self._add)
        table.setColumnCount(4)
        table.setHorizontalHeaderLabels([_("Moving"), _("Fixed"), _("Take as"), ""])
        table.verticalHeader().hide()
        table.hide()

    @property
    def inputs(self) -> list[Input]:
        """Moving and fixed of each further pair in turn, as a result lists them."""
        sides = [side if side and self._choices.exists(side) else None for row in self._rows for side in row.sides]
        return [(side.node, list(side.identifiers)) if side else (None, []) for side in sides]

    @property
    def further_treatments(self) -> list[str | None]:
        return [row.treatment for row in self._rows]

    @property
    def treatments(self) -> dict[str, str]:
        """Of the ticked structures."""
        return {name: way for name in self._ticked if (way := self._treatments.get(name))}

    def further_pairs(self) -> list[tuple[Any, ...]]:
        """For the logic's `register`."""
        return [
            (*(side and (side.node, self._choices.segments(side)) for side in row.sides), row.treatment)
            for row in self._rows
        ]

    def set_to(self, inputs: Sequence[Input], further: Sequence[str | None], treatments: Mapping[str, str]) -> None:
        sides = [Choice(node, tuple(segments)) if node else None for node, segments in inputs]
        self._rows = [Row(sides[2 * number : 2 * number + 2], way) for number, way in enumerate(further)]
        self._treatments, self._drawn = dict(treatments), None

    def swap(self) -> None:
        """A structure goes by the name of its moving side."""
        self._treatments = {fixed: self._treatments.get(name) for name, fixed in self._ticked.items()}
        for row in self._rows:
            row.sides.reverse()
        self._drawn = None

    def show(self, ticked: Mapping[str, str]) -> None:
        self._ticked = dict(ticked)
        offered = self._choices.all() if self._rows else {}
        for row in self._rows:
            row.sides = [side if side and self._choices.exists(side) else None for side in row.sides]
            offered |= {side: self._choices.title(side) for side in row.sides if side and side not in offered}
        self._table.visible = self._is_needed()
        if (content := (self._ticked, offered, len(self._rows))) != self._drawn:  # or an open list would close
            self._drawn = content
            self._draw(offered)

    def _is_needed(self) -> bool:
        return bool(self._rows) or len(self._ticked) > 1 or bool(self.treatments)

    def _draw(self, offered: dict[Choice, str]) -> None:
        table, choices = self._table, [None, *offered]
        words = [_("Automatic"), _("Organ"), _("Vessels"), _("Rigid"), _("Measure only")]
        table.setRowCount(0)
        table.setRowCount(len(self._ticked) + len(self._rows))
        for line, (name, partner) in enumerate(self._ticked.items()):
            for column, title in enumerate((name, partner)):
                table.setItem(line, column, qt.QTableWidgetItem(title))
            way = WAYS.index(self._treatments.get(name))
            self._put_list(line, TREATMENT_COLUMN, words, way, partial(self._treat_ticked, name))
        for line, row in enumerate(self._rows, len(self._ticked)):
            for column, side in enumerate(row.sides):
                choose = partial(self._choose, row, column, choices)
                self._put_list(line, column, [_("Choose"), *offered.values()], choices.index(side), choose)
            self._put_list(line, TREATMENT_COLUMN, words, WAYS.index(row.treatment), partial(self._treat, row))
            button = qt.QToolButton(table)
            button.text, button.toolTip, button.autoRaise = "\N{MULTIPLICATION SIGN}", _("Remove this pair"), True
            button.connect("clicked()", partial(self._remove, row))
            table.setCellWidget(line, REMOVE_COLUMN, button)
        if table.rowCount:
            self._fit(table.cellWidget(0, TREATMENT_COLUMN).sizeHint)

    def _put_list(self, line: int, column: int, texts: list[str], index: int, on_pick: Callable[[int], None]) -> None:
        combo = qt.QComboBox(self._table)
        combo.addItems(texts)
        combo.currentIndex = index
        combo.view().minimumWidth = combo.sizeHint.width()  # the open list shows whole names
        combo.connect("currentIndexChanged(int)", on_pick)
        self._table.setCellWidget(line, column, combo)

    def _fit(self, list_size: Any) -> None:
        table, columns, height = self._table, self._table.horizontalHeader(), list_size.height()
        columns.minimumSectionSize = height
        for column in (0, 1):
            columns.setSectionResizeMode(column, qt.QHeaderView.Stretch)
        table.setColumnWidth(TREATMENT_COLUMN, list_size.width())
        table.setColumnWidth(REMOVE_COLUMN, height)
        table.setColumnHidden(REMOVE_COLUMN, not self._rows)
        table.verticalHeader().setDefaultSectionSize(height)
        shown = min(table.rowCount, MOST_ROWS + 0.5)  # half a row hints at more
        table.setFixedHeight(columns.sizeHint.height() + int(shown * height) + 2 * table.frameWidth)

    def _add(self) -> None:
        self._rows.append(Row())
        self._on_change()
        self._table.scrollToBottom()

    def _remove(self, row: Row) -> None:
        self._rows = [one for one in self._rows if one is not row]
        self._on_change()

    def _choose(self, row: Row, side: int, choices: list[Choice | None], index: int) -> None:
        row.sides[side] = choices[index]
        self._on_change()

    def _treat(self, row: Row, index: int) -> None:
        row.treatment = WAYS[index]
        self._on_change()

    def _treat_ticked(self, name: str, index: int) -> None:
        self._treatments[name] = WAYS[index]
        self._on_change()
