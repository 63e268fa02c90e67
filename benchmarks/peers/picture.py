"""Error against time, for each group of cases."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from peers.measuring import PRODUCT, Row
from peers.summaries import by_method, means
from peers.tables import CASE_TITLES

PANELS = ("lung", "vessels", "shapes")


def draw_error_against_time(parts: Mapping[str, Sequence[Row]], path: Path) -> None:
    shown = [part for part in PANELS if parts.get(part)]
    if not shown:
        return
    figure, marks = Figure(figsize=(max(8, 4 * len(shown)), 4.4), layout="constrained"), {}
    methods = dict.fromkeys(method for part in shown for method in means(parts[part], "seconds") if method != PRODUCT)
    styles = dict(zip(methods, zip(cycle(colormaps["tab10"].colors), cycle("osD^vPX")), strict=False))
    styles[PRODUCT] = "black", "*"
    for part, axes in zip(shown, figure.subplots(1, len(shown), squeeze=False)[0], strict=True):
        rows = parts[part]
        errors = means(rows, "error")
        for method, seconds in means(rows, "seconds").items():
            (colour, marker), own = styles[method], by_method(rows)[method].values()
            axes.scatter(
                [row["seconds"] for row in own], [row["error"] for row in own], 12, [colour], marker, alpha=0.3
            )
            size = 280 if method == PRODUCT else 90
            marks[method] = axes.scatter(seconds, errors[method], size, [colour], marker, edgecolors="white", zorder=3)
        axes.set(xscale="log", yscale="log", title=CASE_TITLES[part], xlabel="Registration time, s")
        for axis, steps in ((axes.xaxis, (1, 3)), (axes.yaxis, (1, 2, 5))):
            axis.set(major_locator=LogLocator(subs=steps), major_formatter=FormatStrFormatter("%g"))
            axis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("Mean error at true points, mm")
    title = "Large marks are geometric means and small ones single cases. Each peer is tuned on each case's truth."
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=5, frameon=False, title=title)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
