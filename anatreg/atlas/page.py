"""The page that shows an atlas."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from anatreg import colours
from anatreg.atlas.entries import GOOD, LEFT_OUT, LOOK, Entry
from anatreg.atlas.folder import RESULTS
from anatreg.atlas.pictures import SPREAD, mode_picture, template_picture
from anatreg.atlas.statistics import Modes
from anatreg.atlas.template import Template
from anatreg.cohort.file_names import file_name_for
from anatreg.files.exports import number
from anatreg.files.outputs import OVERLAY
from anatreg.files.pages import element, figure, link, table, write_page

PICTURED_MODES, LISTED_MODES = 4, 10
LEAST_PICTURED_SHARE = 0.01
SHADES = {GOOD: "", LOOK: "check", LEFT_OUT: "failed"}
PLOT, PLOT_MARGIN = 480, 46


def tally(entries: Sequence[Entry]) -> str:
    counts = Counter(one.status for one in entries)
    kept = len(entries) - counts[LEFT_OUT]
    return f"{kept} subjects are in the atlas, {counts[LOOK]} of them to look at. Left out: {counts[LEFT_OUT]}."


def write_atlas_page(path: Path, template: Template, entries: Sequence[Entry], modes: Modes, ignore_size: bool) -> None:
    kept = [one for one in entries if one.status != LEFT_OUT]
    doubted = [one for status in (LEFT_OUT, LOOK) for one in entries if one.status == status]
    pictured = max(1, int((modes.shares[:PICTURED_MODES] > LEAST_PICTURED_SHARE).sum()))
    keys = [
        element(
            "span",
            "\N{BLACK SQUARE} ",
            element("span", name),
            class_="key",
            style=f"color: rgb{colours.of_structure(part)}",
        )
        for part, name in enumerate(template.names if len(template.names) > 1 else ())
    ]
    removed = "position, turn and size" if ignore_size else "position and turn"
    write_page(
        path,
        "Atlas",
        element("p", element("strong", tally(entries)), class_=f"banner {'check' if doubted else 'good'}"),
        *([element("h2", "Subjects to look at"), _doubts(doubted)] if doubted else []),
        element("h2", "The template"),
        figure("The mean shape of the subjects.", template_picture(template)),
        element("p", *keys),
        element("h2", "Modes of variation"),
        element("p", f"A mode is one way in which the subjects differ, once their {removed} are taken out."),
        element("p", "In the plot, each dot is a subject. Point at it for its name."),
        element("div", _mode_table(modes), _score_plot(kept, modes), class_="beside"),
        *(part for index in range(pictured) for part in _mode_section(template, modes, index)),
        element("h2", "Each subject"),
        element("p", "Scores are in standard deviations (SD). A name opens the picture of its registration."),
        _subject_table(kept, modes.scores[:, :pictured]),
    )


def _name(entry: Entry) -> str | Element:
    return link(entry.name, f"{RESULTS}/{file_name_for(entry.name)}/{OVERLAY}") if entry.verdict else entry.name


def _doubts(entries: Sequence[Entry]) -> Element:
    rows = [[_name(one), "Kept" if one.status == LOOK else "Left\N{NO-BREAK SPACE}out", one.reason] for one in entries]
    return table([["Name", "Status", "Why"], *rows], [SHADES[one.status] for one in entries])


def _mode_table(modes: Modes) -> Element:
    columns = zip(modes.deviations[:LISTED_MODES], modes.shares, modes.shares.cumsum(), strict=False)
    rows = [[str(at), number(sd), f"{share:.1%}", f"{total:.1%}"] for at, (sd, share, total) in enumerate(columns, 1)]
    return table([["Mode", "SD (mm)", "Share of variance", "Cumulative"], *rows])


def _mode_section(template: Template, modes: Modes, index: int) -> list[Element]:
    png, full = mode_picture(template, modes, index)
    caption = f"Orange lies outside the mean, and blue inside it. At full colour that is {number(full)} mm or more."
    return [element("h3", f"Mode {index + 1}: {modes.shares[index]:.0%} of the variance"), figure(caption, png)]


def _subject_table(kept: Sequence[Entry], scores: np.ndarray) -> Element:
    header = ["Name", "Size (mm)", "From the mean (mm)", "Gap after fitting (mm)", "Template matched"]
    rows = [
        [
            _name(one),
            *map(number, (one.size, one.distance_from_mean, one.fit_distance)),
            f"{one.coverage:.0%}",
            *(f"{score:+.2f}" for score in own),
            " ".join(one.notes),
        ]
        for one, own in zip(kept, scores, strict=True)
    ]
    header += [*(f"Mode {index + 1}" for index in range(scores.shape[1])), "Notes" * any(one.notes for one in kept)]
    return table([header, *rows], [SHADES[one.status] for one in kept])


def _score_plot(kept: Sequence[Entry], modes: Modes) -> Element:
    reach = max(SPREAD, int(np.ceil(np.abs(modes.scores[:, :2]).max())))
    low, high, middle = PLOT_MARGIN, PLOT - PLOT_MARGIN, PLOT / 2
    step = (high - middle) / reach

    def shape(tag: str, *contents: str | Element, class_: str = "", **numbers: float) -> Element:
        return element(tag, *contents, class_=class_, **{name: f"{value:.1f}" for name, value in numbers.items()})

    parts = [shape("text", "Mode 1 (SD)", x=middle, y=PLOT - 6), shape("text", "Mode 2 (SD)", x=low, y=low - 14)]
    for tick in range(-reach, reach + 1):
        x, y, kind = middle + step * tick, middle - step * tick, "" if tick else "axis"
        parts += [shape("line", class_=kind, x1=x, x2=x, y1=low, y2=high), shape("text", str(tick), x=x, y=high + 18)]
        parts += [
            shape("line", class_=kind, x1=low, x2=high, y1=y, y2=y),
            shape("text", str(tick), x=low - 14, y=y + 4),
        ]
    for one, (x, y) in zip(kept, middle + step * modes.scores[:, :2] * [1, -1], strict=True):
        parts.append(shape("circle", element("title", one.name), class_=one.status, cx=x, cy=y, r=5))
        if one.status == LOOK:
            parts.append(shape("text", one.name, class_="name", x=x, y=y - 8))
    return element("svg", *parts, viewBox=f"0 0 {PLOT} {PLOT}", width=str(PLOT), role="img")
