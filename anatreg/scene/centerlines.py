"""Centerlines as a model, to look at or to keep."""

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataObject, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkStripper
from vtkmodules.vtkFiltersGeneral import vtkVertexGlyphFilter

from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.polylines import RADIUS_ARRAYS, polyline_model
from anatreg.geometry.structure import Structure
from anatreg.progress import Progress, silent
from anatreg.scene.arrays import points_of
from anatreg.scene.filters import filtered
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node, Scene, modifying, nodes_of, remove, savable
from anatreg.scene.scans import own_scans
from anatreg.scene.store import Store
from anatreg.scene.views import Views, show_only_in
from anatreg.space import flip_points

PREVIEW = "centerlines"  # as the owner of the views
PREVIEW_VIEWS = {"Moving": BEFORE, "Fixed": AFTER}
CENTERLINES_OF = "AnatomyRegistration.CenterlinesOf"


def centerline_mesh(structure: Structure, progress: Progress = silent) -> vtkPolyData:
    """Polylines in RAS, with radii where they are known. It touches no node."""
    points = extract_centerlines(structure, progress)
    if points.edges is None:
        return filtered(polyline_model(flip_points(points.positions), points.positions[:0]), vtkVertexGlyphFilter())
    return filtered(polyline_model(flip_points(points.positions), points.edges, points.radii), vtkStripper())


def keep_centerlines(source: Node, mesh: vtkPolyData) -> Node:
    """An ordinary model of that input's centerlines. A second call fills the same one."""
    scene = source.GetScene()
    earlier = (one for one in nodes_of(scene, "vtkMRMLModelNode") if one.GetNodeReference(CENTERLINES_OF) is source)
    name = savable(f"{source.GetName()} centerlines")
    model = next(earlier, None) or scene.AddNewNodeByClass("vtkMRMLModelNode", name)
    model.SetNodeReferenceID(CENTERLINES_OF, source.GetID())
    return _fill(model, mesh)


class CenterlinePreview:
    """Both sides' centerlines, next to each other in the extension's views."""

    def __init__(self, scene: Scene) -> None:
        self._store, self._views = Store(scene, "AnatomyRegistrationCenterlines"), Views(scene)

    @property
    def exists(self) -> bool:
        return all(self._store.node(role) and self._store.node(f"{role}Source") for role in PREVIEW_VIEWS)

    def show(self, sources: list[Node], meshes: list[vtkPolyData]) -> None:
        self._views.show(PREVIEW, side_by_side=True)
        for views, scan in zip(PREVIEW_VIEWS.values(), own_scans(*sources), strict=True):
            self._views.set_layers(views, scan)
        for (role, views), source, mesh in zip(PREVIEW_VIEWS.items(), sources, meshes, strict=True):
            model = _fill(self._store.helper(role, "vtkMRMLModelNode", f"{role} centerline preview"), mesh)
            show_only_in(model.GetDisplayNode(), views)
            self._store.refer(f"{role}Source", source)
            self._views.confine(source, also=views[1:])  # in 3D a vessel would hide its own centerline

    def frame(self) -> None:
        models = filter(None, map(self._store.node, PREVIEW_VIEWS))
        points = np.vstack([points_of(model.GetPolyData()) for model in models])
        self._views.span(points)
        self._views.frame(points)

    def keep(self) -> list[Node]:
        pairs = [(self._store.node(f"{role}Source"), self._store.node(role)) for role in PREVIEW_VIEWS]
        kept = [keep_centerlines(source, model.GetPolyData()) for source, model in pairs if source and model]
        for model, views in zip(kept, PREVIEW_VIEWS.values(), strict=False):
            self._views.confine(model, also=views)
        self.discard()
        return kept

    def discard(self) -> None:
        for model in filter(None, map(self._store.node, PREVIEW_VIEWS)):
            remove(model)


def _fill(model: Node, mesh: vtkPolyData) -> Node:
    model.SetAndObservePolyData(mesh)
    model.CreateDefaultDisplayNodes()
    with modifying(model.GetDisplayNode()) as display:
        display.SetLineWidth(3)
        display.SetLighting(False)
        display.SetActiveScalar(RADIUS_ARRAYS[0], vtkDataObject.POINT)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
        display.SetScalarVisibility(mesh.GetPointData().HasArray(RADIUS_ARRAYS[0]))
        display.SetVisibility2D(True)
        display.SetVisibility(True)
    return model
