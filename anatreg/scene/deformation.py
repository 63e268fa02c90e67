"""The deformation as a grid or arrows: by Slicer's transform display in the slices, and on the anatomy in 3D."""

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkGlyph3D
from vtkmodules.vtkFiltersSources import vtkArrowSource
from vtkmodules.vtkRenderingCore import vtkColorTransferFunction

from anatreg.scene import arrays
from anatreg.scene.filters import filtered
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node, modifying
from anatreg.scene.store import Store
from anatreg.scene.views import show_only_in

DEFORMATIONS = ("none", "grid", "arrows")
CELLS_ACROSS = 11
GREY = (0.7, 0.7, 0.7)  # length already shows how far a point moves, and colour is taken by the maps


def show_deformation(store: Store, moving: vtkPolyData, style: str) -> None:
    """`moving` is the overlay's mesh before registration."""
    hide_deformation(store)
    if style == "none":
        return
    size = arrays.size_of(moving)
    _show_in_slices(store.node("Transform"), style, size)
    if style == "arrows":
        model = store.helper("Arrows", "vtkMRMLModelNode", "Registration arrows")
        model.SetAndObservePolyData(_arrows(moving, size / CELLS_ACROSS))
        model.CreateDefaultDisplayNodes()
        with modifying(model.GetDisplayNode()) as display:
            show_only_in(display, [BEFORE[0], AFTER[0]])
            display.SetColor(1, 1, 1)
            display.SetAmbient(0.3)
            display.SetVisibility(True)


def hide_deformation(store: Store) -> None:
    for node in (store.node("Transform"), store.node("Arrows")):
        if node and node.GetDisplayNode():
            node.GetDisplayNode().SetVisibility(False)


def _show_in_slices(transform: Node, style: str, size: float) -> None:
    plain = vtkColorTransferFunction()
    plain.AddRGBPoint(0, *GREY)
    plain.AddRGBPoint(size, *GREY)
    transform.CreateDefaultDisplayNodes()
    with modifying(transform.GetDisplayNode()) as display:
        display.SetVisualizationMode(display.VIS_MODE_GRID if style == "grid" else display.VIS_MODE_GLYPH)
        display.SetColorMap(plain)
        display.SetGridSpacingMm(size / CELLS_ACROSS)
        display.SetGridResolutionMm(size / CELLS_ACROSS / 4)
        display.SetGlyphSpacingMm(size / CELLS_ACROSS)
        display.SetGlyphDisplayRangeMinMm(0)
        display.SetGlyphDisplayRangeMaxMm(100 * size)
        display.SetVisibility3D(False)  # a box full of lines would hide the anatomy
        display.SetVisibility2D(True)
        display.SetVisibility(True)


def _arrows(moving: vtkPolyData, cell: float) -> vtkPolyData:
    """One for each cell that the anatomy crosses, from where a point was to where it went."""
    positions = arrays.points_of(moving)
    chosen = np.unique(np.floor(positions / cell), axis=0, return_index=True)[1]
    tails = vtkPolyData()
    arrays.set_points(tails, positions[chosen])
    arrays.put(tails, arrays.DISPLACEMENT, arrays.get(moving, arrays.DISPLACEMENT)[chosen])
    tails.GetPointData().SetActiveVectors(arrays.DISPLACEMENT)
    glyphs, arrow = vtkGlyph3D(), vtkArrowSource(tip_radius=0.08, tip_length=0.28)
    glyphs.SetSourceConnection(arrow.GetOutputPort())
    glyphs.SetScaleModeToScaleByVector()
    return filtered(tails, glyphs)
