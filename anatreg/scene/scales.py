"""The colour scales of the maps, and their legends. A scale is five bands, given by the four edges between them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import slicer

from anatreg import colours
from anatreg.scene.layouts import AFTER
from anatreg.scene.nodes import Node, displays_of, modifying
from anatreg.scene.store import Store
from anatreg.scene.views import show_only_in

BAND_COLOURS = ((65, 68, 135), (42, 120, 142), (34, 168, 132), (122, 209, 81), (253, 231, 37))  # from viridis
LETTER_WIDTH = 0.016  # of a view that has half of the screen
EDGE_COUNT = len(BAND_COLOURS) - 1
UNMATCHED_BAND = len(BAND_COLOURS) + 0.99


class Scale(NamedTuple):
    table: Node
    edges: list[float]


def round_steps(least: float, count: int) -> list[float]:
    """The first numbers from `least` up in the series 0.1, 0.2, 0.5, 1, 2, 5, ..."""
    least = least if least > 0 else 0.1
    decade = math.floor(math.log10(least))
    series = (float(f"{digit}e{power}") for power in range(decade, decade + count + 1) for digit in (1, 2, 5))
    return [step for step in series if step >= least][:count]


def even_edges(top: float) -> list[float]:
    """Round and equally spaced, the last at or above `top`."""
    (width,) = round_steps(top / EDGE_COUNT, 1)
    return [width * (edge + 1) for edge in range(EDGE_COUNT)]


def bands_of(values: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """Fractional, so that the border between two bands falls where it should within a triangle."""
    return np.interp(values, [0, *edges, 2 * edges[-1]], [*range(EDGE_COUNT + 1), EDGE_COUNT + 0.5])


def band_table(store: Store, role: str, edges: Sequence[float], *, with_unmatched: bool) -> Node:
    """The names of its entries are the legend's text."""
    names = [f"{low:g} to {high:g}" for low, high in pairwise([0, *edges])] + [f"over {edges[-1]:g}"]
    entries = [*zip(names, BAND_COLOURS, strict=True)] + [("no counterpart", colours.UNMATCHED)] * with_unmatched
    return colour_table(store, role, entries)


def side_table(store: Store) -> Node:
    """The unmatched colour is in the middle, so that no third colour appears where it meets either side's."""
    entries = [("moving", colours.MOVING), ("no counterpart", colours.UNMATCHED), ("fixed", colours.FIXED)]
    return colour_table(store, "side colours", entries)


def side_bands(is_fixed: bool, unmatched: np.ndarray) -> np.ndarray:
    return np.where(unmatched, 1.5, 2.5 if is_fixed else 0.5)


def colour_table(store: Store, role: str, entries: Sequence[tuple[str, Sequence[float]]]) -> Node:
    """Colours run from 0 to 255, and may have an opacity as their fourth number."""
    table = store.helper(role, "vtkMRMLColorTableNode", f"Registration {role}")
    names = [table.GetColorName(band) for band in range(table.GetNumberOfColors())]
    # Slicer reads a saved table back with a range that is one short, which shifts the colours.
    if names == [name for name, _ in entries] and table.GetLookupTable().GetTableRange()[1] == len(entries):
        return table  # filling it again would redraw every model that uses it
    with modifying(table):
        table.SetHideFromEditors(False)  # the Save dialog skips hidden nodes
        table.SetTypeToUser()
        table.SetNumberOfColors(len(entries))
        table.GetLookupTable().SetTableRange(0, len(entries))
        for band, (name, colour) in enumerate(entries):
            table.SetColor(band, name, *np.divide([*colour, 255][:4], 255))
    return table


def set_legend(model: Node, title: str | None) -> None:
    """Shows the legend of a model's colour table in the 3D view after registration, or with no title removes it."""
    legend = next((one for one in displays_of(model) if one.IsA("vtkMRMLColorLegendDisplayNode")), None)
    if title is None:
        if legend:
            model.GetScene().RemoveNode(legend)
        return
    legend = legend or slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    with modifying(legend):
        show_only_in(legend, AFTER[:1])
        legend.SetVisibility(True)
        legend.SetTitleText(title)
        legend.SetUseColorNamesForLabels(True)
        legend.SetLabelFormat(legend.GetDefaultTextLabelFormat())
        table = model.GetDisplayNode().GetColorNode()
        letters = max(len(table.GetColorName(band)) for band in range(table.GetNumberOfColors()))
        legend.SetSize(letters * LETTER_WIDTH, 0.32)  # Slicer fits the text to the width
        legend.SetPosition(0.98, 0.03)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
            text.SetShadow(True)
