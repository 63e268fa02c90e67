"""Tables as people and spreadsheets save them: any of three delimiters, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.reading import read_text

DELIMITERS = "\t;,"  # the comma is last, since files with the others may hold decimal commas


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, column: int | None) -> str:
        """Empty for a column that the table or this row lacks."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def width(self) -> int:
        """Not counting the empty cells that spreadsheets pad rows with."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)

    @property
    def headings(self) -> list[str]:
        """The cells as column names: "Moving segment" is moving_segment, and "X (mm)" is x."""
        names = ("_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in self.cells)
        return [name.removesuffix("_mm") for name in names]

    @property
    def is_comment(self) -> bool:
        return self[0].startswith("# ") or (self[0].startswith("#") and self.width == 1)


@dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    rows: list[Row]  # all that are not empty
    first: int  # the index of the row by which the table was recognised

    @property
    def body(self) -> list[Row]:
        """The rows below the header, less comments and repeats of the header."""
        header = self.rows[self.first]
        return [row for row in self.rows[self.first + 1 :] if not row.is_comment and row.cells != header.cells]

    def column(self, *names: str) -> int | None:
        """The column with the first of these names that the header has."""
        headings = self.rows[self.first].headings
        name = next((name for name in names if name in headings), None)
        if name is not None and headings.count(name) > 1:
            raise InputError(f"{self.path} has several columns named {name}.")
        return None if name is None else headings.index(name)

    def place(self, row: Row) -> str:
        return f"Line {row.line} of {self.path}"

    def check_width(self, row: Row) -> None:
        if row.width > len(self.rows[self.first].cells):
            raise InputError(
                f"{self.place(row)} has more cells than the header: quote any that has {self.delimiter!r} in it."
            )


def read_sheet(path: Path, starts_table: Callable[[Row], bool]) -> Sheet | None:
    """Split by whichever delimiter gives a row that `starts_table` accepts, or None if none does."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [row for cells in reader if (row := Row(reader.line_num, [cell.strip() for cell in cells])).width]
        except csv.Error:
            continue
        first = next((index for index, row in enumerate(rows) if starts_table(row)), None)
        if first is not None:
            return Sheet(path, delimiter, rows, first)
    return None
