"""Error against time, for each group of cases."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from peers.measuring import PRODUCT, Row
from peers.parts import FIELD
from peers.summaries import by_method, means
from peers.tables import CASE_TITLES

PANELS, COLUMNS = ("lung", "vessels", "shapes", *FIELD), 4
COLOURS = colormaps["tab10"].colors + colormaps["Dark2"].colors[5:]


def draw_error_against_time(parts: Mapping[str, Sequence[Row]], path: Path) -> None:
    shown = [part for part in PANELS if parts.get(part)]
    if not shown:
        return
    lines, marks = -(-len(shown) // COLUMNS), {}
    figure = Figure(figsize=(3.3 * COLUMNS, 2.9 * lines + 1), layout="constrained")
    methods = dict.fromkeys(method for part in shown for method in means(parts[part], "seconds") if method != PRODUCT)
    styles = dict(
        zip(
            methods,
            zip(cycle(COLOURS), cycle("osD^vPX")),
            strict=False,
        )
    )
    styles[PRODUCT] = "black", "*"
    for number, part in enumerate(shown, 1):
        rows, axes = parts[part], figure.add_subplot(lines, COLUMNS, number)
        errors = means(rows, "error")
        for method, seconds in means(rows, "seconds").items():
            (colour, marker), own = styles[method], by_method(rows)[method].values()
            axes.scatter(
                [row["seconds"] for row in own], [row["error"] for row in own], 12, [colour], marker, alpha=0.3
            )
            size = 280 if method == PRODUCT else 90
            marks[method] = axes.scatter(seconds, errors[method], size, [colour], marker, edgecolors="white", zorder=3)
        if from_masks := means(rows, "mask_seconds").get(PRODUCT):
            marks[f"{PRODUCT}, from masks"] = axes.scatter(
                from_masks, errors[PRODUCT], 160, "white", "*", edgecolors="k"
            )
        axes.set(xscale="log", yscale="log", title=CASE_TITLES.get(part, part), xlabel="Processor time, s")
        axes.set_ylabel("1 - Dice" if part == "abdomen" else "Error, mm")
        (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
        # Wide enough for two marked values on each axis.
        axes.set(xlim=(min(left / 1.2, right / 50), 1.2 * right), ylim=(low / 1.2, max(1.2 * high, 2.5 * low)))
        for axis, steps in ((axes.xaxis, (1,)), (axes.yaxis, (1, 2, 3, 5))):
            axis.set(major_locator=LogLocator(subs=steps), major_formatter=FormatStrFormatter("%g"))
            axis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    title = "Large marks are geometric means and small ones single cases. "
    title += "Peers are tuned on the truth. ANTs and elastix start from masks."
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=7, frameon=False, title=title)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
