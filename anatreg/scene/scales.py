"""The colour scales of the maps, and their legends."""

import math

import numpy as np
import slicer

from anatreg import colours
from anatreg.scene.layouts import AFTER
from anatreg.scene.nodes import Node, displays_of, modifying
from anatreg.scene.store import Store
from anatreg.scene.views import show_only_in

BAND_COLOURS = ((65, 68, 135), (42, 120, 142), (34, 168, 132), (122, 209, 81), (253, 231, 37))  # from viridis
UNMATCHED_BAND = len(BAND_COLOURS)


def band_width(values: np.ndarray) -> float:
    """A round width that leaves about a twentieth of the values for the last, open band."""
    rough = float(np.percentile(values, 95)) / (len(BAND_COLOURS) - 1) if len(values) else 0.0
    if not rough > 0:
        return 0.1
    decade = 10.0 ** math.floor(math.log10(rough))
    return next(step * decade for step in (1, 2, 2.5, 5, 10) if step * decade >= rough)


def bands_of(values: np.ndarray, width: float) -> np.ndarray:
    """Fractional, so that the border between two bands falls where it should within a triangle."""
    return (values / width).clip(0, len(BAND_COLOURS) - 0.5)


def band_table(store: Store, role: str, width: float, *, with_unmatched: bool) -> Node:
    """Entry k covers the values from k to k + 1 widths, and its name is the legend's text."""
    last = len(BAND_COLOURS) - 1
    names = [f"{band * width:g} to {(band + 1) * width:g}" for band in range(last)] + [f"over {last * width:g}"]
    entries = [*zip(names, BAND_COLOURS, strict=True)] + [("no counterpart", colours.UNMATCHED)] * with_unmatched
    with modifying(store.helper(role, "vtkMRMLColorTableNode", f"Registration {role}")) as table:
        table.SetHideFromEditors(False)  # the Save dialog skips hidden nodes
        table.SetTypeToUser()
        table.SetNumberOfColors(len(entries))
        table.GetLookupTable().SetTableRange(0, len(entries))
        for band, (name, colour) in enumerate(entries):
            table.SetColor(band, name, *np.divide(colour, 255), 1.0)
    return table


def set_legend(model: Node, title: str | None) -> None:
    """Shows the legend of a model's colour table in the 3D view after registration, or with no title hides it."""
    legend = next((one for one in displays_of(model) if one.IsA("vtkMRMLColorLegendDisplayNode")), None)
    if legend is None:
        if title is None:
            return
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    with modifying(legend):
        show_only_in(legend, AFTER[:1])
        legend.SetVisibility(title is not None)
        legend.SetTitleText(title or "")
        legend.SetUseColorNamesForLabels(True)
        legend.SetLabelFormat(legend.GetDefaultTextLabelFormat())
        legend.SetSize(0.24, 0.4)
        legend.SetPosition(0.98, 0.04)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontSize(13)
            text.SetFontFamilyToArial()
            text.SetShadow(True)
