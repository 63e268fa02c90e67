"""The list of pairs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anatreg.cohort.file_names import file_name_for
from anatreg.errors import InputError
from anatreg.files.sheets import Sheet, SheetRow, read_sheet
from anatreg.files.treatments import parse_treatments
from anatreg.options import CHOICES

KINDS = {"register": "register", "vessels": "vessels", "vessel": "vessels", "shape": "shape", "shapes": "shape"}
FILE_COLUMNS = "moving", "fixed", "moving_landmarks", "fixed_landmarks", "initial_transform"
SEGMENT_COLUMNS = "segment", "moving_segment", "fixed_segment"
ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
NAME_COLUMNS = "name", "id", "case", "subject", "patient"


@dataclass(frozen=True)
class Pair:
    name: str
    kind: str
    arguments: dict[str, Any]  # of `register`
    problem: str = ""  # why its row cannot be used

    @property
    def folder_name(self) -> str:
        return file_name_for(self.name)


def read_pairs(path: Path, kind: str | None, defaults: Mapping[str, Any]) -> tuple[list[Pair], list[str]]:
    """The pairs, and the headings that mean nothing here. `kind` and `defaults` fill in for empty cells."""
    sheet = read_sheet(path, lambda row: {"moving", "fixed"} <= set(row.headings))
    if sheet is None:
        raise InputError(f"{path} has no header with the columns moving and fixed.")
    if not sheet.body:
        raise InputError(f"{path} lists no pairs.")
    columns = {
        heading: sheet.column(heading)
        for heading in ("kind", "pose", "mirror", "treat", *FILE_COLUMNS, *SEGMENT_COLUMNS)
    }
    columns["name"] = sheet.column(*NAME_COLUMNS)
    if kind is None and columns["kind"] is None:
        raise InputError(f"{path} has no column named kind: add one, or give --kind register, vessels or shape.")
    pairs, seen = [], Counter[str]()
    for number, row in enumerate(sheet.body, start=1):
        pair = Pair(row[columns["name"]] or f"pair-{number}", row[columns["kind"]] or kind or "", {})
        seen[pair.folder_name.casefold()] += 1
        try:
            if seen[pair.folder_name.casefold()] > 1:
                raise InputError(f"{sheet.place(row)} repeats the name {pair.name!r}.")
            if pair.kind.casefold() not in KINDS:
                raise InputError(f"{sheet.place(row)} has the kind {pair.kind!r}, not register, vessels or shape.")
            own_kind = KINDS[pair.kind.casefold()]
            shared = {name: value for name, value in defaults.items() if name != "treat" or own_kind == "register"}
            pairs.append(Pair(pair.name, own_kind, shared | _arguments(sheet, row, columns)))
        except InputError as error:
            pairs.append(replace(pair, problem=str(error)))
    header = sheet.rows[sheet.first].cells
    return pairs, [heading for index, heading in enumerate(header) if heading and index not in columns.values()]


def _arguments(sheet: Sheet, row: SheetRow, columns: Mapping[str, int | None]) -> dict[str, Any]:
    sheet.check_width(row)
    cells = {heading: row[column] for heading, column in columns.items()}
    for side in ("moving", "fixed"):
        if not cells[side]:
            raise InputError(f"{sheet.place(row)} names no {side} file.")
    files = {name: sheet.path.parent / Path(cells[name]).expanduser() for name in FILE_COLUMNS if cells[name]}
    options: dict[str, Any] = {
        name: [one.strip() for one in cells[name].split("|")] for name in SEGMENT_COLUMNS if cells[name]
    }
    for name, choices in (("pose", {one: one for one in CHOICES["pose"]}), ("mirror", ANSWERS)):
        if cell := cells[name].casefold():
            if cell not in choices:
                raise InputError(f"{sheet.place(row)} has {cells[name]!r} for {name}, not {', '.join(choices)}.")
            options[name] = choices[cell]
    if cells["treat"]:
        options["treat"] = parse_treatments(cells["treat"].split("|"))
    return files | options
