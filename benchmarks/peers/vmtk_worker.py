"""VMTK's network extraction of a mask: vmtk_worker.py MASK.npz LINES.npz ADVANCEMENT SMOOTHING

A script of its own, since VMTK brings its own VTK and often its own Python. The network is VMTK's fastest graph with
radii, and the only one that needs no endpoints. Positions are in millimetres along the mask's own axes.
"""

import sys
import time

import numpy as np
import vtk
from vmtk import vtkvmtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy


def surface_of(voxels: np.ndarray, spacing: np.ndarray, smoothing: int) -> vtk.vtkPolyData:
    image = vtk.vtkImageData()
    image.SetDimensions(*(np.array(voxels.shape[::-1]) + 2))
    image.SetSpacing(*spacing)
    image.SetOrigin(*-spacing)
    image.GetPointData().SetScalars(numpy_to_vtk(np.pad(voxels, 1).ravel(), deep=True))
    contour = vtk.vtkDiscreteFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 1)
    smooth = vtk.vtkWindowedSincPolyDataFilter()
    smooth.SetInputConnection(contour.GetOutputPort())
    smooth.SetNumberOfIterations(smoothing)
    smooth.NormalizeCoordinatesOn()
    smooth.Update()
    return smooth.GetOutput()


def opened(surface: vtk.vtkPolyData) -> vtk.vtkPolyData:
    """Less one triangle of each piece, as the extraction starts at openings."""
    pieces = vtk.vtkPolyDataConnectivityFilter()
    pieces.SetInputData(surface)
    pieces.SetExtractionModeToAllRegions()
    pieces.ColorRegionsOn()
    pieces.Update()
    surface = pieces.GetOutput()
    corners = vtk_to_numpy(surface.GetPolys().GetConnectivityArray())[::3]
    piece_of_triangle = vtk_to_numpy(surface.GetPointData().GetArray("RegionId"))[corners]
    surface.BuildLinks()
    for triangle in np.unique(piece_of_triangle, return_index=True)[1]:
        surface.DeleteCell(int(triangle))
    surface.RemoveDeletedCells()
    return surface


def main(mask_file: str, lines_file: str, advancement: str, smoothing: str) -> None:
    voxels, spacing = (np.load(mask_file)[name] for name in ("voxels", "spacing"))
    start = time.process_time()
    extraction = vtkvmtk.vtkvmtkPolyDataNetworkExtraction()
    extraction.SetInputData(opened(surface_of(voxels, spacing, int(smoothing))))
    extraction.SetAdvancementRatio(float(advancement))
    extraction.SetRadiusArrayName("Radius")
    extraction.SetTopologyArrayName("Topology")
    extraction.SetMarksArrayName("Marks")
    extraction.Update()
    seconds, network = time.process_time() - start, extraction.GetOutput()
    points, starts = (
        vtk_to_numpy(a) for a in (network.GetLines().GetConnectivityArray(), network.GetLines().GetOffsetsArray())
    )
    np.savez(
        lines_file,
        positions=vtk_to_numpy(network.GetPoints().GetData()),
        radii=vtk_to_numpy(network.GetPointData().GetArray("Radius")),
        edges=np.delete(np.column_stack([points[:-1], points[1:]]), starts[1:-1] - 1, axis=0),
        seconds=seconds,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
