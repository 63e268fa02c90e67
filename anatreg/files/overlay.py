"""The before-and-after picture. It is drawn without OpenGL, so it needs no screen."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from anatreg import colours
from anatreg.points import Orientation, OrientedPoints, main_points

if TYPE_CHECKING:
    from anatreg.result import Result

PANEL, HEADING, MARGIN = 480, 44, 16  # pixels
# The LPS vectors that point right and down in each view, as radiologists hang them.
VIEWS = {
    "front": np.array([[1, 0, 0], [0, 0, -1]]),
    "side": np.array([[0, 1, 0], [0, 0, -1]]),
    "below": np.array([[1, 0, 0], [0, 1, 0]]),
}
OUTLINE_COSINE = 0.15  # a surface is drawn strongly where the view grazes it


def draw_overlay(result: "Result") -> Image.Image:
    """Three views of both sides, before above and after below."""
    moving, fixed, quality = main_points(result.moving.points), main_points(result.fixed.points), result.quality
    aligned = result.warp.to_fixed(moving.positions)
    turned = moving.directions  # the picture uses normals only, which go to fixed space by J^T
    if moving.orientation is not Orientation.TANGENT:
        turned = np.einsum("nij,ni->nj", result.warp.jacobians(aligned), moving.directions)
    rows = [("Before", moving.positions, moving.directions, quality.before), ("After", aligned, turned, quality.after)]

    picture = Image.new("RGB", (len(VIEWS) * PANEL, 2 * (HEADING + PANEL)), "white")
    pen, large, small = ImageDraw.Draw(picture), ImageFont.load_default(22), ImageFont.load_default(15)
    for row, (title, positions, directions, closeness) in enumerate(rows):
        top, everything = row * (HEADING + PANEL), np.vstack([positions, fixed.positions])
        middle, scale = (
            (everything.min(0) + everything.max(0)) / 2,
            (PANEL - 3 * MARGIN) / np.ptp(everything, axis=0).max(),
        )
        for column, (name, view) in enumerate(VIEWS.items()):
            fixed_ink = _ink((fixed.positions - middle) * scale, fixed.directions, fixed, view)
            moving_ink = _ink((positions - middle) * scale, directions, moving, view)
            # Like two inks on paper: where the sides coincide, they mix to a dark green.
            paper = (1 - fixed_ink * (1 - np.array(colours.FIXED) / 255)) * (
                255 - moving_ink * (255 - np.array(colours.MOVING))
            )
            picture.paste(Image.fromarray(paper.astype(np.uint8)), (column * PANEL, top + HEADING))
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


def _ink(positions: np.ndarray, directions: np.ndarray, points: OrientedPoints, view: np.ndarray) -> np.ndarray:
    """(PANEL, PANEL, 1): how strongly each pixel is covered, 0 to 1."""
    strength, blur = np.ones(len(points)), 0.7
    if points.orientation is not Orientation.TANGENT:
        facing = directions @ np.cross(*view) / np.linalg.norm(directions, axis=1)
        strength, blur = 0.05 + np.exp(-((facing / OUTLINE_COSINE) ** 2)), 1.5
    x, y = (positions @ view.T + PANEL / 2).astype(int).T
    density = ndimage.gaussian_filter(np.bincount(y * PANEL + x, strength, PANEL**2).reshape(PANEL, PANEL), blur)
    typical = np.average(density[y, x], weights=strength)
    return (1 - np.exp(-(1.5 if blur > 1 else 2.0) * density / typical))[..., None]
