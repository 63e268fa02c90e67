"""A report, as `report_of` gives it, for people: a table of before and after, as rows, CSV or an HTML page."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from anatreg.files.pages import element, facts, figure, table, write_page
from anatreg.files.whole import whole_file

MEASURES = {
    "mean_surface_distance": "Mean distance (mm)",
    "percentile_95": "95% of distances are under (mm)",
    "modified_hausdorff_distance": "Modified Hausdorff distance (mm)",
    "chamfer_distance": "Chamfer distance (mm²)",
    "dice": "Overlap (Dice, 0 to 1)",
    "landmark_error": "Mean error at the landmarks (mm)",
}
STRUCTURE_MEASURES = {
    "dice": "Dice",
    "mean_surface_distance": "Mean distance (mm)",
    "hd95": "HD95 (mm)",
    "volume": "Volume (mL)",
}
STAGES = "before", "after"
ROLE_WORDS = {"fit": "", "rigid": ", rigid", "measure": ", only measured"}
ARROW = "\N{NO-BREAK SPACE}→\N{NO-BREAK SPACE}"
TITLES = {"vessels": "Vessel registration", "shape": "Shape registration", "register": "Anatomy registration"}


def table_rows(report: Mapping[str, Any]) -> list[list[str]]:
    """The header, then one row for each measure that applies. Cells hold bare numbers, and the first one the unit."""
    before, after, (least, most) = report["before"], report["after"], report["jacobian_range"]
    rows = [
        [words, number(before[key]), number(after[key])] for key, words in MEASURES.items() if after[key] is not None
    ]
    if report["settings"]["landmark_use"] == "guide" and after["landmark_error"] is not None:
        rows[-1][0] = "Mean distance at the guiding landmarks (mm)"  # the fit saw them, so this is no error
    return [
        ["Measure", "Before", "After"],
        *rows,
        ["Moving structure with a counterpart (%)", "", f"{100 * report['matched_moving']:.0f}"],
        ["Fixed structure with a counterpart (%)", "", f"{100 * report['matched_fixed']:.0f}"],
        ["Smallest local volume ratio, moving to fixed", "", number(least)],
        ["Largest local volume ratio, moving to fixed", "", number(most)],
    ]


def listed_structures(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    """None for one unnamed pair, whose figures are the whole run's, or for a report from before they were kept."""
    return [one for one in report.get("structures", ()) if one["name"]]


def structure_rows(report: Mapping[str, Any], arrow: str = ARROW) -> list[list[str]]:
    """The header, then a row for each structure with `arrow` between before and after. Empty if none is listed."""
    rows = [
        [
            one["name"],
            one["kind"] + ROLE_WORDS[one["role"]],
            *(
                arrow.join(filter(None, (_shown(key, one[stage][key]) for stage in STAGES)))
                for key in STRUCTURE_MEASURES
            ),
            _shown("volume", one["fixed_volume"]),
            f"{100 * one['matched_moving']:.0f}, {100 * one['matched_fixed']:.0f}",
        ]
        for one in listed_structures(report)
    ]
    header = ["Structure", "Taken as", *STRUCTURE_MEASURES.values(), "Fixed volume (mL)", "Matched: moving, fixed (%)"]
    return [header, *rows] if rows else []


def landmark_table(report: Mapping[str, Any]) -> list[list[str]]:
    """The header, then a row for each pair. Empty with none, or for a report from before they were kept."""
    pairs = report.get("landmarks", ())
    rows = [["Landmark", "Still apart (mm)", "In a fit without it (mm)"]] + [
        [one["name"] + " (disagrees)" * one["disagrees"], number(one["residual"]), number(one["left_out"])]
        for one in pairs
    ]
    return [row if report["settings"]["landmark_use"] == "guide" else row[:2] for row in rows] if pairs else []


def _shown(measure: str, value: float | None) -> str:
    return number(value / 1000 if value and measure == "volume" else value)


def write_table(path: str | PathLike[str], report: Mapping[str, Any]) -> None:
    """The table as CSV, followed by what was registered and the verdict."""
    about = [*_inputs(report), ("Verdict", report["verdict"]), ("Reason", report["reason"])]
    about += [("Note", note) for note in report["notes"]]
    structures = [
        [as_text(f"{one['name']}: {words}"), *(_shown(key, one[stage][key]) for stage in STAGES)]
        for one in (listed_structures(report) if report["kind"] == "register" else ())
        for key, words in STRUCTURE_MEASURES.items()
        if one["after"][key] is not None
    ]
    write_csv(Path(path), [*table_rows(report), *structures, *([name, "", as_text(value)] for name, value in about)])


def write_html(path: str | PathLike[str], report: Mapping[str, Any], pictures: Mapping[str, bytes]) -> None:
    """One file that needs no other. `pictures` holds PNG files by caption."""
    verdict = report["verdict"]
    settings = [
        (name.replace("_", " ").capitalize(), str(value)) for name, value in report["settings"].items() if value
    ]
    if matrix := report.get("initial_transform"):
        rows = "; ".join(" ".join(f"{value:.6g}" for value in row) for row in matrix)
        settings.append(("Initial transform (fixed to moving, LPS)", rows))
    run = [("Ran on", report["device"]), ("Seconds", number(sum(report["seconds"].values())))]
    write_page(
        Path(path),
        TITLES[report["kind"]],
        facts(_inputs(report)),
        element("p", element("strong", f"Verdict: {verdict}. "), report["reason"], class_=f"banner {verdict}"),
        *(element("p", note, class_="banner") for note in report["notes"]),
        element("h2", "Before and after"),
        table(table_rows(report)),
        *([element("h2", "Each structure"), table(structures)] if (structures := structure_rows(report)) else []),
        *([element("h2", "Landmarks"), table(landmarks)] if (landmarks := landmark_table(report)) else []),
        *(figure(caption, png) for caption, png in pictures.items()),
        element("h2", "Settings"),
        facts(settings + run),
    )


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    # Excel takes a file for UTF-8 only if it starts with the mark.
    with whole_file(path) as staged, staged.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        csv.writer(file).writerows(rows)


def as_text(name: str) -> str:
    """With an apostrophe in front where a spreadsheet would otherwise run the name as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def number(value: float | None) -> str:
    """Three significant figures, with no exponent for large values."""
    return "" if value is None else f"{value:.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")


def _inputs(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    paired = [("Paired segments", ", ".join(report["paired_segments"]))] if report["paired_segments"] else []
    return [("Moving", report["moving"]), ("Fixed", report["fixed"]), *paired]
