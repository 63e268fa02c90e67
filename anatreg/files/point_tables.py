"""Point lists in CSV and in Slicer's .fcsv."""

import csv
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from anatreg.errors import InputError
from anatreg.files.sheets import Sheet, SheetRow, read_sheet
from anatreg.space import to_lps

AXES = {("r", "a", "s"): "RAS", ("l", "p", "s"): "LPS", ("x", "y", "z"): None}
LABEL_HEADINGS = "label", "name", "landmark", "point", "id"
FCSV_SPACES = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
FCSV_LABEL, FCSV_STATUS, FCSV_UNPLACED = 11, 14, ("0", "1", "3")
SUMMARY_LABELS = "total", "sum", "mean", "average"
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"\D?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class PointTable:
    sheet: Sheet
    rows: list[SheetRow]  # one for each point
    axes: list[int]  # the columns of the coordinates
    label: int | None
    space: str
    is_placed: Callable[[SheetRow], bool] = lambda row: True

    @property
    def labels(self) -> list[str]:
        return [row[self.label] for row in self.rows]

    @property
    def positions(self) -> np.ndarray:
        """(N, 3) in LPS, and NaN for a point that is listed but not placed."""
        if self.rows and (name := self.rows[-1][0]).casefold() in SUMMARY_LABELS:
            raise InputError(
                f"{self.sheet.place(self.rows[-1])} is named {name!r}: remove it, or rename it if a point."
            )
        mark = self._decimal_mark()
        points = [
            [self._number(row, axis, mark) if self.is_placed(row) else np.nan for axis in self.axes]
            for row in self.rows
        ]
        return to_lps(np.reshape(points, (-1, 3)), self.space)

    def write_moved(self, path: Path, move: Callable[[np.ndarray], np.ndarray]) -> None:
        """The same table with other coordinates."""
        positions, mark = self.positions, self._decimal_mark()
        placed = np.flatnonzero(np.isfinite(positions[:, 0]))
        cells = {row.line: list(row.cells) for row in self.sheet.rows}
        for index, point in zip(placed, to_lps(move(positions[placed]), self.space), strict=True):
            for axis, value in zip(self.axes, point, strict=True):
                cells[self.rows[index].line][axis] = f"{value:.9g}".replace(".", mark)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=self.sheet.delimiter, lineterminator="\n").writerows(cells.values())

    def _decimal_mark(self) -> str:
        cells = [row[axis] for row in self.rows for axis in self.axes]
        with_commas = [cell for cell in cells if "," in cell]
        may_be_thousands = self.sheet.delimiter == "," and all(map(_THOUSANDS.fullmatch, with_commas))
        return "." if not with_commas or may_be_thousands or any("." in cell for cell in cells) else ","

    def _number(self, row: SheetRow, axis: int, mark: str) -> float:
        text = row[axis]
        if not _NUMBER.fullmatch(text):
            raise InputError(f"{self.sheet.place(row)} has {text!r} for a coordinate, not a plain number.")
        if "," in text and mark == ".":
            raise InputError(
                f"{self.sheet.place(row)} has {text!r}, whose comma may mark decimals or thousands: use decimal points."
            )
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if not math.isfinite(value):
            raise InputError(f"{self.sheet.place(row)} has the infinite coordinate {text}.")
        return value


def read_csv_points(path: Path) -> PointTable:
    """The columns r, a, s or l, p, s, as Slicer exports them. Others are LPS, unless the table says RAS."""
    sheet = read_sheet(path, lambda row: any(set(axes) <= set(row.headings) for axes in AXES))
    if sheet is None:
        return _without_header(path)
    names, *others = [axes for axes in AXES if set(axes) <= set(sheet.rows[sheet.first].headings)]
    if others:
        raise InputError(f"{path} has both the columns {', '.join(names)} and {', '.join(others[0])}: keep one set.")
    for row in sheet.body:
        sheet.check_width(row)
    axes = [column for name in names if (column := sheet.column(name)) is not None]
    label, defined, space = sheet.column(*LABEL_HEADINGS), sheet.column("defined"), _stated_space(sheet, AXES[names])
    return PointTable(sheet, sheet.body, axes, label, space, lambda row: row[defined].casefold() not in ("0", "false"))


def read_fcsv(path: Path) -> PointTable:
    """As vtkMRMLMarkupsFiducialStorageNode: the columns are fixed, and a file with no version is Slicer 3's, in RAS."""
    sheet = read_sheet(path, lambda row: all(_NUMBER.fullmatch(row[axis]) for axis in (1, 2, 3)))
    if sheet is None:
        raise InputError(f"{path} holds no points, or is not a .fcsv file.")
    comments = [row[0][1:].partition("=") for row in sheet.rows if row[0].startswith("#")]
    header = {name.strip().casefold(): value.strip() for name, _, value in comments}
    rows, stated = [row for row in sheet.rows if not row[0].startswith("#")], header.get("coordinatesystem")
    if stated is not None and stated.upper() not in FCSV_SPACES:
        raise InputError(f"{path} is in the coordinate system {stated!r}, not in RAS or LPS.")
    if "markups fiducial file version" in header:
        space = FCSV_SPACES[(stated or "LPS").upper()]
        return PointTable(sheet, rows, [1, 2, 3], FCSV_LABEL, space, lambda row: row[FCSV_STATUS] not in FCSV_UNPLACED)
    if FCSV_SPACES[(stated or "RAS").upper()] == "LPS" or rows[0].width > FCSV_LABEL:
        raise InputError(f"{path} has lost its version line, so it may be in RAS or LPS: save it again from Slicer.")
    return PointTable(sheet, rows, [1, 2, 3], 0, "RAS")


def _without_header(path: Path) -> PointTable:
    """Three numbers to a row, after a label or not. Only .xyz says which they are in a wider table."""
    sheet = read_sheet(path, lambda row: not row.is_comment and sum(map(bool, map(_NUMBER.fullmatch, row.cells))) >= 3)
    if sheet is not None:
        rows = [row for row in sheet.rows if not row.is_comment]
        widths = {row.width for row in rows}
        if (widths == {3} or path.suffix.lower() == ".xyz") and rows[0] is sheet.rows[sheet.first]:
            return PointTable(sheet, rows, [0, 1, 2], None, _stated_space(sheet))
        if widths == {4} and rows[0] is sheet.rows[sheet.first] and not _NUMBER.fullmatch(rows[0][0]):
            return PointTable(sheet, rows, [1, 2, 3], 0, _stated_space(sheet))
    raise InputError(f"{path} does not show which columns are coordinates: head them l, p, s or r, a, s.")


def _stated_space(sheet: Sheet, by_headings: str | None = None) -> str:
    """From a title, a comment, a heading, or a column that holds nothing else. A single label says nothing."""
    remarks = [row for index, row in enumerate(sheet.rows) if index <= sheet.first or row.is_comment]
    points = [row for row in sheet.rows[sheet.first :] if not row.is_comment and any(map(_NUMBER.fullmatch, row.cells))]
    words = [cell for row in remarks if row not in points[:1] and not by_headings for cell in row.cells]
    for column in zip_longest(*(row.cells for row in points), fillvalue=""):
        if (cells := {cell.upper() for cell in set(column)}) <= {"RAS", "LPS", ""}:
            words += cells
    found = re.findall(r"(?<![A-Z])(?:RAS|LPS)(?![A-Z])", " ".join([*words, by_headings or ""]).upper())
    space, *others = set(found) or {"LPS"}
    if others:
        raise InputError(f"{sheet.path} names both RAS and LPS: keep to one, and head the columns l, p, s or r, a, s.")
    return space
