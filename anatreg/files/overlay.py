"""The before-and-after picture. It is drawn without OpenGL, so it needs no screen."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from anatreg import colours
from anatreg.geometry.anatomy import Member
from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.options import ORGAN
from anatreg.points import Orientation, OrientedPoints
from anatreg.threads import usual_threads

if TYPE_CHECKING:
    from anatreg.record import Record

PANEL, HEADING, MARGIN = 480, 44, 16  # pixels
# The LPS vectors that point right and down in each view, as radiologists hang them.
VIEWS = {
    "front": np.array([[1, 0, 0], [0, 0, -1]]),
    "side": np.array([[0, 1, 0], [0, 0, -1]]),
    "below": np.array([[1, 0, 0], [0, 1, 0]]),
}
OUTLINE_COSINE = 0.15  # a surface is drawn strongly where the view grazes it
BLUR_REACH = 4  # in widths of the blur
DRAWN_SAMPLES = 60_000  # shared among the organs of a side
PALENESS, BROADNESS = 0.6, 1.8  # of the fixed side, where colours tell structures apart
KEY_COLUMNS, KEY_ROW, LONGEST_NAME = 7, 24, 22

Colour = tuple[int, ...]


@dataclass(frozen=True)
class Layer:
    points: OrientedPoints
    colour: Colour
    broadness: float = 1.0


def draw_overlay(result: "Record") -> Image.Image:
    """Three views of both sides, before above and after below. Among several structures, each has its own colour."""
    quality, names = result.quality, list(result.moving.members)
    moving, fixed = (_drawn(list(side.members.values())) for side in (result.moving, result.fixed))
    if len(names) == 1:
        palette: list[Colour] = [colours.MOVING]
        below = [Layer(fixed[0], colours.FIXED)]
        both = tuple(a * b // 255 for a, b in zip(colours.FIXED, colours.MOVING, strict=True))
        sides = {"moving": colours.MOVING, "fixed": colours.FIXED, "both": both}
    else:
        palette = [colours.of_structure(number) for number in range(len(names))]
        below = [Layer(points, _pale(colour), BROADNESS) for points, colour in zip(fixed, palette, strict=True)]
        sides = {"moving": (60, 60, 60), "fixed": _pale((60, 60, 60))}
    stages = [below + list(map(Layer, side, palette)) for side in (moving, [_carried(one, result) for one in moving])]
    with ThreadPoolExecutor(usual_threads()) as pool:
        panels = list(pool.map(_panels, stages))

    key_rows = 1 + -(-len(names) // KEY_COLUMNS) if len(names) > 1 else 0
    picture = Image.new("RGB", (len(VIEWS) * PANEL, 2 * (HEADING + PANEL) + key_rows * KEY_ROW), "white")
    pen, large, small = ImageDraw.Draw(picture), ImageFont.load_default(22), ImageFont.load_default(15)
    for row, (title, closeness) in enumerate([("Before", quality.before), ("After", quality.after)]):
        top = row * (HEADING + PANEL)
        for column, (name, inked) in enumerate(zip(VIEWS, panels[row], strict=True)):
            picture.paste(inked, (column * PANEL, top + HEADING))
            pen.text(
                (column * PANEL + MARGIN, top + HEADING), f"from {'the ' * (name != 'below')}{name}", "gray", small
            )
        pen.text((MARGIN, top + 12), f"{title}: mean distance {closeness.mean_surface_distance:.3g}", "black", large)
    for place, (label, colour) in enumerate(sides.items()):
        left = picture.width - 120 * (len(sides) - place)
        pen.rectangle((left, 16, left + 16, 32), colour)
        pen.text((left + 24, 12), label, "black", large)
    for place, name in enumerate(names if key_rows else ()):
        row, column = divmod(place, KEY_COLUMNS)
        left, top = MARGIN + column * (picture.width - MARGIN) // KEY_COLUMNS, 2 * (HEADING + PANEL) + row * KEY_ROW
        pen.rectangle((left, top + 3, left + 12, top + 15), palette[place])
        shown = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 10]}...{name[-7:]}"
        pen.text((left + 18, top), " ".join(shown.split()), "black", small)
    pen.text((picture.width - MARGIN, HEADING + PANEL + 12), f"Verdict: {quality.verdict}", "black", large, anchor="ra")
    return picture


def _drawn(members: list[Member]) -> list[OrientedPoints]:
    """A large organ among several has too few samples for an unbroken outline."""
    areas = [one.points.weights.sum() if one.kind == ORGAN else 0 for one in members]
    counts = [int(DRAWN_SAMPLES * area / sum(areas)) if area and len(members) > 1 else 0 for area in areas]
    return [
        sample_surface(one.surface, min(count, DRAWN_SAMPLES // 4))
        if one.surface is not None and min(count, DRAWN_SAMPLES // 4) > 2 * len(one.points)
        else one.points
        for one, count in zip(members, counts, strict=True)
    ]


def _carried(moving: OrientedPoints, result: "Record") -> OrientedPoints:
    aligned = result.warp.to_fixed(moving.positions)
    turned = moving.directions  # the picture uses normals only, which go to fixed space by J^T
    if moving.orientation is not Orientation.TANGENT:
        turned = np.einsum("nij,ni->nj", result.warp.jacobians(aligned), moving.directions)
    return replace(moving, positions=aligned, directions=turned)


def _pale(colour: Colour) -> Colour:
    return tuple(round(one + PALENESS * (255 - one)) for one in colour)


def _panels(layers: list[Layer]) -> list[Image.Image]:
    """One for each view."""
    everything = np.vstack([layer.points.positions for layer in layers]).T.copy()
    least, most = everything.min(axis=1, keepdims=True), everything.max(axis=1, keepdims=True)
    centred = (everything - (least + most) / 2) * ((PANEL - 3 * MARGIN) / (most - least).max())
    starts, panels = np.cumsum([len(layer.points) for layer in layers[:-1]]), []
    for view in VIEWS.values():
        paper = np.full((3, PANEL, PANEL), 255, np.float32)
        pixels = (np.einsum("ij,jn->in", view, centred) + PANEL / 2).astype(int)
        for layer, own in zip(layers, np.split(pixels, starts, axis=1), strict=True):
            ink, (x, y) = _ink(layer, view, own)
            # Like inks on paper: where two coincide, they mix to a darker colour.
            absorbed = 1 - np.array(layer.colour, np.float32)[:, None, None] / 255
            paper[:, y : y + ink.shape[0], x : x + ink.shape[1]] *= 1 - absorbed * ink
        panels.append(Image.merge("RGB", [Image.fromarray(band) for band in paper.astype(np.uint8)]))
    return panels


def _ink(layer: Layer, view: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How strongly each pixel of a box (height, width) is covered, 0 to 1, and the box's corner."""
    points = layer.points
    strength, blur, darkness = np.ones(len(points)), 0.7 * layer.broadness, 2.0
    if points.orientation is not Orientation.TANGENT:
        facing = np.einsum("ni,i->n", points.directions, np.cross(*view)) / lengths_of(points.directions)
        strength, blur, darkness = 0.05 + np.exp(-((facing / OUTLINE_COSINE) ** 2)), 1.5 * layer.broadness, 1.5
    reach = int(np.ceil(BLUR_REACH * blur))
    corner = pixels.min(axis=1) - reach
    (x, y), (width, height) = pixels - corner[:, None], pixels.max(axis=1) - corner + reach + 1
    counts = np.bincount(y * width + x, strength, width * height).reshape(height, width)
    density = ndimage.gaussian_filter(counts, blur, output=np.float32)
    typical = float(np.average(density[y, x], weights=strength))
    return 1 - np.exp(density * (-darkness / typical)), corner
