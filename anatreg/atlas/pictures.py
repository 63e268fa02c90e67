"""Shaded pictures of the template and its modes. They are drawn without OpenGL, so they need no screen."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from anatreg import colours
from anatreg.atlas.statistics import Modes
from anatreg.atlas.template import Template
from anatreg.files.overlay import VIEWS
from anatreg.geometry.vertex_normals import vertex_normals_and_areas

PANEL, MARGIN, HEADING, TEXT = 350, 14, 26, 15  # pixels
OVERSAMPLING = 2
SPREAD = 2  # standard deviations to either side
NEUTRAL = 235, 232, 226
LIGHT = np.array([-0.3, -0.4, -0.866])  # to the right, down and away

Panel = tuple[str, np.ndarray, np.ndarray, np.ndarray]
"""A title, a view, the vertices and their colours."""


def template_picture(template: Template) -> bytes:
    palette = (
        [colours.of_structure(part) for part in range(len(template.names))] if len(template.names) > 1 else [NEUTRAL]
    )
    tints = np.array(palette)[template.parts]
    return _png(template, [[(_from(name), view, template.vertices, tints) for name, view in VIEWS.items()]])


def mode_picture(template: Template, modes: Modes, number: int) -> tuple[bytes, float]:
    """From the two sides where it shows most; and the change at which the colours are full."""
    vectors = SPREAD * modes.vectors[number]
    outward = np.einsum("vi,vi->v", vectors, vertex_normals_and_areas(modes.mean, template.faces)[0])
    full = max(float(np.percentile(np.abs(outward), 98)), np.finfo(float).tiny)
    scale = np.array([colours.FIXED, NEUTRAL, colours.MOVING]).T

    def panel(name: str, sign: int) -> Panel:
        tints = np.column_stack([np.interp(sign * outward / full, [-1, 0, 1], channel) for channel in scale])
        title = f"{sign * SPREAD:+} SD" if sign else f"Mean, {_from(name)}"
        return title, VIEWS[name], modes.mean + sign * vectors, tints

    views = sorted(VIEWS, key=lambda name: -np.square(vectors @ VIEWS[name].T).sum())[:2]
    return _png(template, [[panel(name, sign) for sign in (-1, 0, 1)] for name in views]), full


def _from(view: str) -> str:
    return f"from {'the ' * (view != 'below')}{view}"


def _png(template: Template, rows: list[list[Panel]]) -> bytes:
    """All panels at one scale."""
    seen = [[vertices @ view.T for _, view, vertices, _ in row] for row in rows]
    sides = np.array([[np.ptp(one, axis=0) for one in row] for row in seen])
    scale = (PANEL - 2 * MARGIN) / sides.max()
    heights = HEADING + 2 * MARGIN + scale * sides[..., 1].max(axis=1)
    picture = Image.new("RGB", (OVERSAMPLING * PANEL * len(rows[0]), int(OVERSAMPLING * heights.sum())), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(OVERSAMPLING * TEXT)
    for row, flat, height, bottom in zip(rows, seen, heights, heights.cumsum(), strict=True):
        for column, ((title, view, vertices, tints), places) in enumerate(zip(row, flat, strict=True)):
            centre = np.array([(column + 0.5) * PANEL, bottom - (height - HEADING) / 2])
            pixels = OVERSAMPLING * (centre + scale * (places - (places.min(axis=0) + places.max(axis=0)) / 2))
            _paint(pen, template.faces, vertices @ np.vstack([view, np.cross(*view)]).T, pixels, tints)
            pen.text(
                (OVERSAMPLING * centre[0], OVERSAMPLING * (bottom - height + MARGIN / 2)), title, "#56636f", font, "ma"
            )
    picture.reduce(OVERSAMPLING).save(file := BytesIO(), "PNG")
    return file.getvalue()


def _paint(
    pen: ImageDraw.ImageDraw, faces: np.ndarray, in_view: np.ndarray, pixels: np.ndarray, tints: np.ndarray
) -> None:
    """The furthest faces first."""
    shades = 0.35 + 0.65 * np.abs(vertex_normals_and_areas(in_view, faces)[0] @ LIGHT)
    faces = faces[np.argsort(-in_view[faces, 2].sum(axis=1))]
    fills = (tints * shades[:, None])[faces].mean(axis=1).astype(int)
    for corners, fill in zip(pixels[faces].reshape(-1, 6).tolist(), fills.tolist(), strict=True):
        pen.polygon(corners, tuple(fill))
