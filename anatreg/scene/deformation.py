"""The deformation as a grid or arrows, drawn by Slicer's own transform display."""

import numpy as np
from vtkmodules.vtkRenderingCore import vtkColorTransferFunction

from anatreg.scene.layouts import AFTER
from anatreg.scene.nodes import Node, modifying
from anatreg.scene.views import show_only_in

DEFORMATIONS = ("none", "grid", "arrows")
CELLS_ACROSS = {"grid": 14, "arrows": 9}
GREY = (0.85, 0.85, 0.85)


def show_deformation(transform: Node | None, region: Node | None, style: str) -> None:
    """`region` is the model whose box the drawing fills."""
    if style == "none" or not (transform and region):
        if transform and transform.GetDisplayNode():
            transform.GetDisplayNode().SetVisibility(False)
        return
    size = float(np.ptp(np.reshape(region.GetPolyData().GetBounds(), (3, 2)), axis=1).max())
    cell = size / CELLS_ACROSS[style]
    plain = vtkColorTransferFunction()  # length already shows how far a point moves, and colour is taken by the maps
    plain.AddRGBPoint(0, *GREY)
    plain.AddRGBPoint(size, *GREY)
    transform.CreateDefaultDisplayNodes()
    with modifying(transform.GetDisplayNode()) as display:
        display.SetVisualizationMode(display.VIS_MODE_GRID if style == "grid" else display.VIS_MODE_GLYPH)
        display.SetAndObserveRegionNode(region)
        display.SetColorMap(plain)
        display.SetGridSpacingMm(cell)
        display.SetGridResolutionMm(cell / 3)
        display.SetGlyphSpacingMm(cell)
        display.SetGlyphDiameterMm(cell / 8)
        display.SetGlyphDisplayRangeMinMm(0)
        display.SetGlyphDisplayRangeMaxMm(100 * size)
        show_only_in(display, AFTER)
        display.SetVisibility3D(style == "arrows")  # a solid grid hides everything inside it
        display.SetVisibility2D(True)
        display.SetVisibility(True)
