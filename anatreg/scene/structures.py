"""Nodes to checked copies in world LPS. The nodes are only read."""

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataSet, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkAppendPolyData
from vtkmodules.vtkFiltersGeneral import vtkTransformFilter
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

from anatreg.errors import InputError
from anatreg.files.landmarks import LandmarkList, load_landmarks
from anatreg.files.models import model_in_lps
from anatreg.files.segments import loose_name
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.structure import Structure
from anatreg.scene.filters import filtered
from anatreg.scene.handedness import mirrors, reverse_winding
from anatreg.scene.masks import mask_from_label_map, mask_from_segments
from anatreg.scene.nodes import Node
from anatreg.scene.selection import Selection
from anatreg.scene.transforms import to_world
from anatreg.space import flip_points

CLOSED_SURFACE = "Closed surface"


def structure_of(selection: Selection) -> Structure:
    """The chosen segments joined, with the node's parent transforms applied."""
    node, name = selection.node, selection.name
    if node.IsA("vtkMRMLModelNode"):
        return _mesh(name, node.GetMesh(), node)
    if node.IsA("vtkMRMLMarkupsNode"):
        has_curve = node.IsA("vtkMRMLMarkupsCurveNode") and node.GetNumberOfDefinedControlPoints() > 1
        model = node.GetCurveWorld() if has_curve else polyline_model(world_points(node), np.empty(0))
        return Structure(name, model_in_lps(name, model, "RAS"))
    if not selection.segments:
        raise InputError(f"{name} is empty.")
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        return Structure(name, mask_from_label_map(name, node, [segment.label for segment in selection.segments]))
    segmentation, identifiers = node.GetSegmentation(), [segment.identifier for segment in selection.segments]
    if segmentation.GetSourceRepresentationName() != CLOSED_SURFACE:
        return Structure(name, mask_from_segments(name, node, identifiers))
    joined = vtkAppendPolyData()
    for identifier in identifiers:
        joined.AddInputData(segmentation.GetSegment(identifier).GetRepresentation(CLOSED_SURFACE) or vtkPolyData())
    joined.Update()
    return _mesh(name, joined.GetOutput(), node)


def paired_parts(moving: Selection, fixed: Selection) -> tuple[dict[str, Structure], dict[str, Structure]]:
    """Each side's segments by name. Those with no partner are not read, so they may be empty."""
    names = [[loose_name(segment.name) for segment in side.segments] for side in (moving, fixed)]
    shared = set(names[0]) & set(names[1])
    if not shared:
        raise InputError(f"No chosen segment of {moving.name} has the name of one of {fixed.name}, so none can pair.")
    parts = []
    for side, own_names in zip((moving, fixed), names, strict=True):
        if repeated := [name for name in shared if own_names.count(name) > 1]:
            raise InputError(
                f"{side.name} has several segments named {repeated[0]!r}, so they cannot be paired by name."
            )
        paired = [segment for segment in side.segments if loose_name(segment.name) in shared]
        parts.append({segment.name: structure_of(Selection(side.node, (segment,))) for segment in paired})
    return parts[0], parts[1]


def landmarks_of(source: Node, role: str) -> LandmarkList:
    """From a point list, or an array in RAS."""
    if not hasattr(source, "IsA"):
        return load_landmarks(source, role, "RAS")
    if not source.IsA("vtkMRMLMarkupsNode"):
        raise InputError(f"{source.GetName()} is not a point list, so it cannot give the {role} landmarks.")
    labels = [source.GetNthControlPointLabel(index) for index in range(source.GetNumberOfControlPoints())]
    positions = np.full((len(labels), 3), np.nan)
    positions[placed_points(source)] = flip_points(world_points(source))
    return LandmarkList(source.GetName(), labels, positions)


def placed_points(markups: Node) -> list[int]:
    every = range(markups.GetNumberOfControlPoints())
    return [index for index in every if markups.GetNthControlPointPositionStatus(index) == markups.PositionDefined]


def world_points(markups: Node) -> np.ndarray:
    """(N, 3), RAS: the control points that have been placed."""
    return np.array([markups.GetNthControlPointPositionWorld(i) for i in placed_points(markups)], float).reshape(-1, 3)


def _mesh(name: str, mesh: vtkDataSet | None, node: Node) -> Structure:
    if not (mesh and mesh.GetNumberOfPoints()):
        raise InputError(f"{name} is empty.")
    if not mesh.IsA("vtkPolyData"):
        mesh = filtered(mesh, vtkGeometryFilter())
    if node.GetParentTransformNode():
        mesh = filtered(mesh, vtkTransformFilter(transform=to_world(node)))
        if mirrors(to_world(node)):
            reverse_winding(mesh)
    return Structure(name, model_in_lps(name, mesh, "RAS"))
