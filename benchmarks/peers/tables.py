"""The results as Markdown tables."""

from collections.abc import Mapping, Sequence

from markdown_tables import print_header, print_row

from peers.measuring import PRODUCT, Row
from peers.parts import FIELD
from peers.search import TIME_POWER
from peers.summaries import AROUND, TIE, WORK, by_method, goals, means, overhead, seconds_against

CASE_TITLES = {
    "lung": "Lung",
    "vessels": "Other vessel cases",
    "shapes": "Shape cases",
    "same-points": "Shapes on the same 3,000 bare points",
}


def print_tables(parts: Mapping[str, Sequence[Row]]) -> None:
    print_header("Work", "Measured", "Goal", "Met")
    for goal in goals(parts):
        wanted = f"at least {goal.least}" if goal.most is None else f"at most {goal.most}"
        if goal.figure is None:
            print_row(goal.work, "not measured", wanted, "")
        else:
            print_row(goal.work, f"{goal.figure:.2f}", wanted, "yes" if goal.is_met else "no")
    for part, title in CASE_TITLES.items():
        if rows := parts.get(part):
            _print_methods(title, rows)
            _print_cases(title, rows)
    _print_field({group: parts[group] for group in FIELD if parts.get(group)})
    if rows := parts.get("centerlines"):
        columns = {
            "seconds": "Seconds",
            "length": "Length, mm",
            "error": "To the true line, mm",
            "missed": "From it, mm",
        }
        _print_rows(columns, rows)
    if rows := [*parts.get("more-points", ()), *parts.get("large-mesh", ())]:
        columns = {"points": "Points", "error": "Error, mm", "seconds": "Registration, s"}
        _print_rows(columns | {"command_seconds": "Whole command, s", "gigabytes": "Peak memory, GB"}, rows)
    if rows := parts.get("stages"):
        columns = {stage: f"{stage.capitalize()}, s" for stage in (*AROUND, *WORK)} | {
            "ratio": "First three / last two"
        }
        _print_rows(columns, [row | {"ratio": overhead(row)} for row in rows])
    _print_remarks(parts)


def _print_methods(title: str, rows: Sequence[Row]) -> None:
    figures = [means(rows, figure) for figure in ("error", "seconds", "command_seconds")]
    is_single = len({row["subject"] for row in rows}) == 1
    heading = title if is_single else f"{title}, geometric means"
    print_header(heading, "Most points a side", "Error, mm", "Registration, s", "Whole command, s")
    for method, own in by_method(rows).items():
        points = max(row.get("points", 0) for row in own.values())
        print_row(method, _cell(points or None), *(_cell(figure.get(method)) for figure in figures))


def _print_cases(title: str, rows: Sequence[Row]) -> None:
    methods = by_method(rows)
    if len(methods[PRODUCT]) == 1:
        return
    print_header(f"{title}: mm / s", *methods)
    for subject in methods[PRODUCT]:
        own = [method.get(subject, {}) for method in methods.values()]
        least = min(row["error"] for row in own if row)
        cells = [" / ".join(_cell(row[key]) for key in ("error", "seconds") if key in row) for row in own]
        print_row(subject, *(f"**{c}**" if row.get("error") == least else c for c, row in zip(cells, own, strict=True)))


def _print_field(groups: Mapping[str, Sequence[Row]]) -> None:
    """Geometric means. The abdomen's error is the missing overlap, and not in millimetres."""
    peers = list(dict.fromkeys(row["method"] for rows in groups.values() for row in rows if row["method"] != PRODUCT))
    if groups:
        print_header("Group: error / s", "Cases run", PRODUCT, "Its seconds from masks", *peers)
    for group, rows in groups.items():
        errors, seconds = means(rows, "error"), means(rows, "seconds")
        cells = {method: f"{errors[method]:.3g} / {seconds[method]:.2f}" for method in errors}
        best = min(errors, key=errors.get)
        cells[best] = f"**{cells[best]}**"
        from_masks, count = _cell(means(rows, "mask_seconds").get(PRODUCT)), len(by_method(rows)[PRODUCT])
        print_row(group, count, cells[PRODUCT], from_masks, *(cells.get(peer, "") for peer in peers))


def _print_rows(columns: Mapping[str, str], rows: Sequence[Row]) -> None:
    print_header("Input", "Method", *columns.values())
    for row in rows:
        method = f"{row['method']} (skipped)" if "skipped" in row else row["method"]
        print_row(row["subject"], method, *(_cell(row.get(key)) for key in columns))


def _print_remarks(parts: Mapping[str, Sequence[Row]]) -> None:
    """Where a peer wins, and where one did not run."""
    print()
    for part, title in (CASE_TITLES | {group: group for group in FIELD}).items():
        methods = by_method(parts.get(part, ()))
        for subject, ours in methods.get(PRODUCT, {}).items():
            timed = [own[subject] for own in methods.values() if "seconds" in own.get(subject, {})]
            # A peer wins if it is clearly more accurate, or as accurate and faster.
            winners = [row for row in timed if TIE * row["error"] < ours["error"]]
            winners += [
                row
                for row in timed
                if row["error"] <= TIE * ours["error"] and row["seconds"] < seconds_against(ours, row)
            ]
            if best := min(winners, key=lambda row: row["error"] * row["seconds"] ** TIME_POWER, default=None):
                figures = (f"{row['error']:.3g} in {row['seconds']:.2f} s" for row in (best, ours))
                print(f"- {title}: {best['method']} wins on {subject}, {' against '.join(figures)}.")
    skipped: dict[tuple[str, str], dict[str, None]] = {}
    for row in (row for rows in parts.values() for row in rows if "skipped" in row):
        skipped.setdefault((row["method"], row["skipped"]), {})[row["subject"]] = None
    for (method, reason), subjects in skipped.items():
        print(f"- {method} was skipped on {'; '.join(subjects)}: {reason}.")


def _cell(figure: float | None) -> str:
    return "" if figure is None else f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"
