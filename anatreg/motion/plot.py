"""The curves as a picture."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from anatreg.colours import of_structure
from anatreg.motion.curves import Curves

WIDTH, HEIGHT = 440, 380  # of a panel
LEFT, RIGHT, TOP, BOTTOM = 60, 20, 44, 52
LINE = 22  # of the legend
SHARPNESS = 2  # it is drawn that much larger, as PIL does not smooth lines
INK, GRID, SPOILT = (40, 40, 40), (225, 225, 225), (255, 226, 220)


class _Pen:
    def __init__(self, width: int, height: int) -> None:
        self.picture = Image.new("RGB", (SHARPNESS * width, SHARPNESS * height), "white")
        self._draw = ImageDraw.Draw(self.picture)

    def line(self, points: np.ndarray | list, colour: tuple[int, ...], width: int = 1) -> None:
        self._draw.line((SHARPNESS * np.ravel(points)).tolist(), colour, SHARPNESS * width, joint="curve")

    def ring(self, x: float, y: float, colour: tuple[int, ...]) -> None:
        self._draw.ellipse([SHARPNESS * one for one in (x - 4, y - 4, x + 4, y + 4)], None, colour, SHARPNESS + 1)

    def text(self, x: float, y: float, words: str, anchor: str, size: int = 14) -> None:
        font = ImageFont.load_default(SHARPNESS * size)
        self._draw.text((SHARPNESS * x, SHARPNESS * y), " ".join(words.split()), INK, font, anchor)


def draw_curves(curves: Mapping[str, Curves], spoilt: Mapping[int, list[str]]) -> Image.Image:
    own = list(curves.values())
    panels = {
        "Volume (mL)": ([one.volume for one in own], [one.segmented_volume for one in own]),
        "Strain along the long axis or vessel (%)": ([100 * one.strain_along for one in own], []),
        "Strain around the long axis (%)": ([100 * one.strain_around for one in own], []),
    }
    panels = {title: values for title, values in panels.items() if np.isfinite(values[0]).any()}
    keys = ["Rings: the volume as segmented in each frame."] * ("Volume (mL)" in panels)
    keys += ["Shaded: a frame that does not fit between its neighbours."] * bool(spoilt)
    pen = _Pen(WIDTH * len(panels), HEIGHT + LINE * (len(curves) + len(keys)) + 10)
    for number, (title, (lines, rings)) in enumerate(panels.items()):
        pen.text(WIDTH * number + LEFT, TOP - 14, title, "ls", 17)
        _panel(pen, WIDTH * number, lines, rings, list(spoilt))
    for number, words in enumerate([*curves, *keys]):
        y, is_structure = HEIGHT + LINE * (number + 0.5), number < len(curves)
        if is_structure:
            pen.line([LEFT, y, LEFT + 24, y], of_structure(number), 3)
        pen.text(LEFT + 32 * is_structure, y, words, "lm")
    return pen.picture.reduce(SHARPNESS)


def _panel(pen: _Pen, left: int, lines: list[np.ndarray], rings: list[np.ndarray], spoilt: list[int]) -> None:
    levels, last = _ticks(np.nanmin(lines + rings), np.nanmax(lines + rings)), len(lines[0]) - 1
    xs = np.linspace(left + LEFT + 8, left + WIDTH - RIGHT - 8, last + 1)

    def heights(values: np.ndarray) -> np.ndarray:
        return np.interp(values, levels[[0, -1]], [HEIGHT - BOTTOM, TOP])

    for frame in spoilt:
        pen.line([xs[frame], TOP, xs[frame], HEIGHT - BOTTOM], SPOILT, 14)
    for level, y in zip(levels, heights(levels), strict=True):
        pen.line([left + LEFT, y, left + WIDTH - RIGHT, y], GRID)
        pen.text(left + LEFT - 6, y, f"{level + 0.0:g}", "rm")
    for frame in _ticks(0, max(last, 6)).astype(int):
        if frame <= last:
            pen.text(float(xs[frame]), HEIGHT - BOTTOM + 8, str(frame), "ma")
    pen.text(xs.mean(), HEIGHT - BOTTOM + 28, "Frame", "ma")
    for number, values in enumerate(lines):
        if np.isfinite(values).all():
            pen.line(np.c_[xs, heights(values)], of_structure(number), 2)
    for number, values in enumerate(rings):
        for x, y in np.c_[xs, heights(values)][np.isfinite(values)]:
            pen.ring(x, y, of_structure(number))


def _ticks(low: float, high: float) -> np.ndarray:
    """Up to about eight round values that span the range."""
    rough = max(high - low, 1e-3 * abs(high), 1e-6) / 7
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    first = np.floor(low / step + 1e-3)
    return step * np.arange(first, max(np.ceil(high / step - 1e-3), first + 1) + 1)
