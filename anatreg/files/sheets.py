"""Tables as people and spreadsheets save them: any of four delimiters, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.reading import read_text

DELIMITERS = "\t;, "  # the comma is late, since files with the others may hold decimal commas
MOST_TITLE_ROWS = 1000


@dataclass(frozen=True)
class SheetRow:
    line: int
    cells: list[str]
    is_comment: bool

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


@dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    rows: list[SheetRow]  # all that are not empty
    first: int  # the index of the row by which the table was recognised

    @property
    def body(self) -> list[SheetRow]:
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

    def place(self, row: SheetRow) -> str:
        return f"Line {row.line} of {self.path}"

    def check_width(self, row: SheetRow) -> None:
        if row.width > len(self.rows[self.first].cells):
            raise InputError(
                f"{self.place(row)} has more cells than the header: quote any that has {self.delimiter!r} in it."
            )


def read_sheet(path: Path, starts_table: Callable[[SheetRow], bool]) -> Sheet | None:
    """Split by whichever delimiter gives a row that `starts_table` accepts, or None if none does."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        with suppress(csv.Error):
            for index, row in enumerate(islice(_rows(text, delimiter), MOST_TITLE_ROWS)):
                if starts_table(row):
                    return Sheet(path, delimiter, list(_rows(text, delimiter)), index)
    return None


def _rows(text: str, delimiter: str) -> Iterator[SheetRow]:
    if delimiter == " ":  # or the mark of "# x y z" would count as a column
        text = re.sub(r"(?m)^# +", "#", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in ([cell.strip() for cell in cells] for cells in reader):
        if any(cells):
            is_comment = cells[0][:1] == "#" and (delimiter == " " or cells[0][:2] == "# " or not any(cells[1:]))
            yield SheetRow(reader.line_num, cells, is_comment)
