"""Ready-made centerlines: polylines to an evenly sampled graph, and back."""

import numpy as np
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_ID_TYPE, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from anatreg.geometry.arrays import piece_numbers
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.loops import without_short_loops
from anatreg.geometry.triangles import vertices_of

RADIUS_ARRAYS = ("Radius", "MaximumInscribedSphereRadius")  # Slicer's name and VMTK's
STEPS_ACROSS = 300  # sets the spacing, as polylines have no voxel
MOST_SAMPLES = 500_000
LADDER_STEPS = 8  # merging leaves loops shorter than this where two lines part
SAME_LINE_STEPS = 0.6  # a sample on another line is up to half a step from that line's samples


def polyline_model(positions: np.ndarray, edges: np.ndarray, radii: np.ndarray | None = None) -> vtkPolyData:
    """One line cell for each edge; bare points if there are none."""
    model, points, lines = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(positions, deep=True))
    model.SetPoints(points)
    if len(edges):
        lines.SetData(2, numpy_to_vtk(edges.ravel(), deep=True, array_type=VTK_ID_TYPE))
        model.SetLines(lines)
    if radii is not None:
        array = numpy_to_vtk(radii, deep=True)
        array.SetName(RADIUS_ARRAYS[0])
        model.GetPointData().AddArray(array)
    return model


def polyline_graph(model: vtkPolyData) -> VesselGraph:
    """Lines that run together become one. The radii are 0 where the model has none."""
    graph = _welded(graph_as_given(model))
    if not graph.edge_lengths.any():
        return graph.keep(np.zeros(len(graph), dtype=bool))
    used = graph.positions[graph.degrees > 0]
    across = 2 * np.linalg.norm(used - used.mean(axis=0), axis=1).max()
    step = max(across / STEPS_ACROSS, graph.edge_lengths.sum() / MOST_SAMPLES)
    return _merged(graph.resampled(step), step).resampled(step)


def graph_as_given(model: vtkPolyData) -> VesselGraph:
    """The model's own points, with an edge for each step of each line."""
    positions = vertices_of(model)
    path = vtk_to_numpy(model.GetLines().GetConnectivityArray())
    cell = np.repeat(np.arange(model.GetNumberOfLines()), np.diff(vtk_to_numpy(model.GetLines().GetOffsetsArray())))
    edges = np.column_stack([path[:-1], path[1:]])[cell[:-1] == cell[1:]]
    arrays = (model.GetPointData().GetArray(name) for name in RADIUS_ARRAYS)
    radii = next((vtk_to_numpy(array) for array in arrays if array), np.zeros(len(positions)))
    return VesselGraph(positions, np.nan_to_num(radii.astype(float), posinf=0).clip(0), _distinct(edges))


def _welded(graph: VesselGraph) -> VesselGraph:
    """Joins lines that end at the very same place, and drops repeats of a point along a line."""
    ends = np.flatnonzero(graph.degrees == 1)
    _, first, same = np.unique(graph.positions[ends], axis=0, return_index=True, return_inverse=True)
    twins = np.vstack([np.column_stack([ends, ends[first][same.ravel()]]), graph.edges[graph.edge_lengths == 0]])
    groups = piece_numbers(twins, len(graph))
    kept = np.unique(groups, return_index=True)[1]
    return VesselGraph(graph.positions[kept], graph.radii[kept], _distinct(groups[graph.edges]))


def _merged(graph: VesselGraph, step: float) -> VesselGraph:
    """Replaces each sample by the nearest earlier one that it lies on, other than its own neighbour."""
    pairs = cKDTree(graph.positions).query_pairs(SAME_LINE_STEPS * step, output_type="ndarray")
    pairs = pairs[~np.isin(pairs @ [len(graph), 1], np.sort(graph.edges, axis=1) @ [len(graph), 1])]
    distances = np.linalg.norm(graph.positions[pairs[:, 0]] - graph.positions[pairs[:, 1]], axis=1)
    stand_in = np.arange(len(graph))
    for earlier, later in pairs[np.lexsort([distances, pairs[:, 1]])].tolist():
        if stand_in[earlier] == earlier and stand_in[later] == later:
            stand_in[later] = earlier
    merged = VesselGraph(graph.positions, graph.radii, _distinct(stand_in[graph.edges]))
    return without_short_loops(merged, np.full(len(graph), LADDER_STEPS * step))


def _distinct(edges: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]], axis=1), axis=0)
