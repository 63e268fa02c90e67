"""The before-and-after picture. It is drawn without OpenGL, so it needs no screen."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from anatreg import colours
from anatreg.geometry.arrays import lengths_of
from anatreg.points import Orientation, OrientedPoints, main_points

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
BLUR_REACH = 6  # pixels, of the wider blur


def draw_overlay(result: "Record") -> Image.Image:
    """Three views of both sides, before above and after below."""
    moving, fixed, quality = main_points(result.moving.points), main_points(result.fixed.points), result.quality
    aligned = quality.moving.carried
    if len(aligned) < len(moving):  # the measures take a sample of a large side
        aligned = result.warp.to_fixed(moving.positions)
    turned = moving.directions  # the picture uses normals only, which go to fixed space by J^T
    if moving.orientation is not Orientation.TANGENT:
        turned = np.einsum("nij,ni->nj", result.warp.jacobians(aligned), moving.directions)
    after = replace(moving, positions=aligned, directions=turned)
    rows = [("Before", quality.before), ("After", quality.after)]

    picture = Image.new("RGB", (len(VIEWS) * PANEL, 2 * (HEADING + PANEL)), "white")
    pen, large, small = ImageDraw.Draw(picture), ImageFont.load_default(22), ImageFont.load_default(15)
    with ThreadPoolExecutor() as pool:
        panels = list(pool.map(partial(_panels, fixed), (moving, after)))
    for row, (title, closeness) in enumerate(rows):
        top = row * (HEADING + PANEL)
        for column, (name, (inked, (x, y))) in enumerate(zip(VIEWS, panels[row], strict=True)):
            picture.paste(inked, (column * PANEL + x, top + HEADING + y))
            pen.text(
                (column * PANEL + MARGIN, top + HEADING), f"from {'the ' * (name != 'below')}{name}", "gray", small
            )
        pen.text((MARGIN, top + 12), f"{title}: mean distance {closeness.mean_surface_distance:.3g}", "black", large)
    both = tuple(a * b // 255 for a, b in zip(colours.FIXED, colours.MOVING, strict=True))
    for place, (label, colour) in enumerate({"moving": colours.MOVING, "fixed": colours.FIXED, "both": both}.items()):
        left = picture.width - 120 * (3 - place)
        pen.rectangle((left, 16, left + 16, 32), colour)
        pen.text((left + 24, 12), label, "black", large)
    pen.text((picture.width - MARGIN, HEADING + PANEL + 12), f"Verdict: {quality.verdict}", "black", large, anchor="ra")
    return picture


def _panels(fixed: OrientedPoints, moving: OrientedPoints) -> list[tuple[Image.Image, list[int]]]:
    """For each view, the part of its panel that has ink, and where that part's corner lies."""
    everything = np.vstack([fixed.positions, moving.positions]).T.copy()
    least, most = everything.min(axis=1, keepdims=True), everything.max(axis=1, keepdims=True)
    centred = (everything - (least + most) / 2) * ((PANEL - 3 * MARGIN) / (most - least).max())
    panels = []
    for view in VIEWS.values():
        pixels = (np.einsum("ij,jn->in", view, centred) + PANEL / 2).astype(int)
        corner = pixels.min(axis=1) - BLUR_REACH
        pixels -= corner[:, None]
        size = pixels.max(axis=1) + BLUR_REACH + 1
        fixed_ink = _ink(fixed, view, pixels[:, : len(fixed)], size)
        moving_ink = _ink(moving, view, pixels[:, len(fixed) :], size)
        # Like two inks on paper: where the sides coincide, they mix to a dark green.
        bands = [
            Image.fromarray(
                ((1 - fixed_ink * (1 - first / 255)) * (255 - moving_ink * (255 - second))).astype(np.uint8)
            )
            for first, second in zip(colours.FIXED, colours.MOVING, strict=True)
        ]
        panels.append((Image.merge("RGB", bands), corner.tolist()))
    return panels


def _ink(points: OrientedPoints, view: np.ndarray, pixels: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(height, width): how strongly each pixel is covered, 0 to 1."""
    strength, blur = np.ones(len(points)), 0.7
    if points.orientation is not Orientation.TANGENT:
        facing = np.einsum("ni,i->n", points.directions, np.cross(*view)) / lengths_of(points.directions)
        strength, blur = 0.05 + np.exp(-((facing / OUTLINE_COSINE) ** 2)), 1.5
    (x, y), (width, height) = pixels, size
    counts = np.bincount(y * width + x, strength, width * height).reshape(height, width)
    density = ndimage.gaussian_filter(counts, blur, output=np.float32)
    typical = float(np.average(density[y, x], weights=strength))
    return 1 - np.exp(density * (-(1.5 if blur > 1 else 2.0) / typical))
