"""The distances between the two sides, before and after, in Slicer's own plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk

from anatreg.scene.nodes import modifying

HEIGHT, FONT_SIZE = 190, 12  # pixels
HEADROOM = 1.5  # over the tallest bar, for the legend
COLOURS = {"before": (0.59, 0.59, 0.59), "after": (0.0, 0.62, 0.45)}


class DistancePlot:
    """Its nodes lie in a scene of their own, so that the user's data gains no table and no chart."""

    def __init__(self, holder: Any) -> None:
        self._scene = slicer.vtkMRMLScene()
        self._shown: Mapping[str, Any] = {}
        self.table = self._scene.AddNewNodeByClass("vtkMRMLTableNode")
        self._fill([], {when: [] for when in COLOURS})
        self._chart = chart = self._scene.AddNewNodeByClass("vtkMRMLPlotChartNode")
        for when, name in (("before", _("Before")), ("after", _("After"))):
            series = self._scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
            series.SetPlotType(series.PlotTypeBar)
            series.SetAndObserveTableNodeID(self.table.GetID())
            series.SetLabelColumnName("bin")
            series.SetYColumnName(when)
            series.SetColor(*COLOURS[when])
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
        chart.SetXAxisTitle(_("Distance to the other side, up to (mm)"))
        chart.SetYAxisTitle("%")
        chart.SetGridVisibility(False)
        chart.SetEnablePointMoveAlongX(False)
        chart.SetEnablePointMoveAlongY(False)
        for resize in (chart.SetAxisTitleFontSize, chart.SetAxisLabelFontSize, chart.SetLegendFontSize):
            resize(FONT_SIZE)
        node = self._scene.AddNewNodeByClass("vtkMRMLPlotViewNode")
        node.SetPlotChartNodeID(chart.GetID())
        self.view = slicer.qMRMLPlotView()
        self.view.setFixedHeight(HEIGHT)
        self.view.setMRMLScene(self._scene)
        self.view.setMRMLPlotViewNode(node)
        holder.layout().addWidget(self.view)

    def show(self, histogram: Mapping[str, Any]) -> None:
        if histogram != self._shown:
            self._shown = histogram
            self._fill(bins := [*(f"{edge:g}" for edge in histogram["edges"]), _("more")], histogram)
            with modifying(self._chart) as chart:
                chart.SetXAxisRangeAuto(False)
                chart.SetYAxisRangeAuto(False)
                chart.SetXAxisRange(-0.6, len(bins) - 0.4)
                chart.SetYAxisRange(0, HEADROOM * 100 * max(histogram["before"] + histogram["after"]))
            # Slicer numbers the bars, and keeps their labels for the tooltips.
            places = numpy_to_vtk(np.arange(len(bins), dtype=float), deep=True)
            axis = self.view.chart().GetAxis(vtk.vtkAxis.BOTTOM)
            axis.SetCustomTickPositions(places, self.table.GetTable().GetColumnByName("bin"))

    def _fill(self, bins: list[str], shares: Mapping[str, Any]) -> None:
        table = vtk.vtkTable()
        for name, values in {"bin": bins, **{when: [100 * one for one in shares[when]] for when in COLOURS}}.items():
            column = vtk.vtkStringArray() if name == "bin" else vtk.vtkDoubleArray()
            column.SetName(name)
            for value in values:
                column.InsertNextValue(value)
            table.AddColumn(column)
        self.table.SetAndObserveTable(table)
