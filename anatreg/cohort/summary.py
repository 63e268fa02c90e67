"""One table of a whole cohort, as CSV and as a page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from anatreg.cohort.pairs import Pair
from anatreg.errors import InputError
from anatreg.files.exports import (
    ARROW,
    MEASURES,
    STAGES,
    STRUCTURE_MEASURES,
    as_text,
    listed_structures,
    number,
    structure_rows,
    write_csv,
)
from anatreg.files.outputs import OVERLAY, REPORT
from anatreg.files.pages import element, link, table, write_page
from anatreg.files.sheets import read_sheet
from anatreg.files.whole import check_file, whole_files

TABLE, PAGE, STRUCTURES = "summary.csv", "summary.html", "structures.csv"
VERDICTS = "good", "check", "failed", "error"
ON_THE_PAGE = "mean_surface_distance", "dice", "landmark_error"


@dataclass(frozen=True)
class Entry:
    pair: Pair
    report: dict[str, Any] | None  # None if the pair could not be registered
    error: str = ""

    @property
    def verdict(self) -> str:
        return self.report["verdict"] if self.report else "error"

    @property
    def reason(self) -> str:
        return " ".join([self.report["reason"], *self.report["notes"]]) if self.report else self.error

    def figure(self, measure: str, stage: str) -> float | None:
        return self.report[stage][measure] if self.report else None


def check_summary(output: Path, pairs: Sequence[Pair], overwrite: bool, list_path: Path) -> None:
    """A summary is renewed freely only if the new one will cover every result in it."""
    for name in (TABLE, PAGE, STRUCTURES):
        check_file(output / name, overwrite=True, inputs=[list_path])
    if not overwrite and (output / STRUCTURES).exists() and not (output / TABLE).exists():
        raise InputError(f"{output / STRUCTURES} is not from a batch: choose another folder, or add --overwrite.")
    if overwrite or not (output / TABLE).exists():
        return
    sheet = read_sheet(output / TABLE, lambda row: "report" in row.headings)
    coming = {"", *(f"{pair.folder_name}/{REPORT}" for pair in pairs)}
    if sheet is None or not {row[sheet.column("report")] for row in sheet.body} <= coming:
        raise InputError(f"{output / TABLE} is about other pairs: choose another folder, or add --overwrite.")


def write_summary(output: Path, entries: Sequence[Entry]) -> None:
    figures = [f"{measure}_{stage}" for measure in MEASURES for stage in STAGES]
    header = ["name", "kind", "verdict", "reason", *figures, "matched_moving", "matched_fixed", "seconds", "report"]
    rows = [_row(entry) for entry in entries]
    structures = _structure_table(entries)
    # An earlier table of structures is renewed even if it ends up empty, so that it never describes another run.
    has_structures = len(structures) > 1 or (output / STRUCTURES).exists()
    with whole_files(output, [PAGE, *[STRUCTURES] * has_structures, TABLE]) as staging:
        if has_structures:
            write_csv(staging / STRUCTURES, structures)
        write_csv(staging / TABLE, [header, *(row + [""] * (len(header) - len(row)) for row in rows)])
        _write_page(staging / PAGE, entries)


def tally(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.verdict for entry in entries)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def _row(entry: Entry) -> list[str]:
    words = [as_text(text) for text in (entry.pair.name, entry.pair.kind, entry.verdict, entry.reason)]
    if entry.report is None:
        return words
    values = [entry.figure(measure, stage) for measure in MEASURES for stage in STAGES]
    values += [entry.report["matched_moving"], entry.report["matched_fixed"], sum(entry.report["seconds"].values())]
    return [*words, *map(cell, values), f"{entry.pair.folder_name}/{REPORT}"]


def _structure_table(entries: Sequence[Entry]) -> list[list[str]]:
    """A row for each structure of each pair, and for each that has no partner."""
    figures = [(measure, stage) for measure in STRUCTURE_MEASURES for stage in STAGES]
    others = "fixed_volume", "matched_moving", "matched_fixed"
    rows = [["name", "structure", "kind", "role", *(f"{measure}_{stage}" for measure, stage in figures), *others]]
    for entry in entries:
        name, report = as_text(entry.pair.name), entry.report or {}
        for one in listed_structures(report):
            values = [*(one[stage][measure] for measure, stage in figures), *(one[key] for key in others)]
            rows.append([name, as_text(one["name"]), one["kind"], one["role"], *map(cell, values)])
        for side, alone in report.get("unpaired", {}).items():
            rows += [[name, as_text(one), "", f"only {side}", *[""] * (len(rows[0]) - 4)] for one in alone]
    return rows


def cell(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}"


def _write_page(path: Path, entries: Sequence[Entry]) -> None:
    shown = [measure for measure in ON_THE_PAGE if any(entry.figure(measure, "after") is not None for entry in entries)]
    rows = [
        [
            link(entry.pair.name, f"{entry.pair.folder_name}/{OVERLAY}") if entry.report else entry.pair.name,
            entry.verdict,
            *(_change([entry], measure) for measure in shown),
            entry.reason,
        ]
        for entry in entries
    ]
    medians = [f"{MEASURES[measure]}, median: {_change(entries, measure)}" for measure in shown]
    write_page(
        path,
        "Cohort registration",
        element("p", element("strong", f"{tally(entries)}."), class_="banner"),
        element("ul", *(element("li", line) for line in medians)),
        element("p", "Figures are before and after registration. A name opens that pair's picture."),
        table(
            [["Name", "Verdict", *(MEASURES[measure] for measure in shown), "Reason"], *rows],
            shades=["" if entry.verdict == "good" else entry.verdict for entry in entries],
        ),
        *(
            element("details", element("summary", f"Each structure of {entry.pair.name}"), table(structures))
            for entry in entries
            if (structures := structure_rows(entry.report or {}))
        ),
    )


def _change(entries: Sequence[Entry], measure: str) -> str:
    stages = [[value for entry in entries if (value := entry.figure(measure, stage)) is not None] for stage in STAGES]
    return ARROW.join(number(median(values)) for values in stages if values)
