"""The before-and-after overlay: three models of its own, so that no control can move or recolour the user's data."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataObject, vtkPolyData

from anatreg.errors import InputError
from anatreg.scene import arrays, error_map
from anatreg.scene.deformation import DEFORMATIONS, hide_deformation, show_deformation
from anatreg.scene.handedness import mirrors, reversed_faces
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node, modifying
from anatreg.scene.scales import (
    EDGE_COUNT,
    UNMATCHED_BAND,
    Scale,
    band_table,
    bands_of,
    even_edges,
    round_steps,
    set_legend,
    side_bands,
    side_table,
)
from anatreg.scene.store import Store
from anatreg.scene.transforms import node_to_world
from anatreg.scene.views import Views, show_only_in

MODELS = {"Fixed": BEFORE + AFTER, "Before": BEFORE, "After": AFTER}  # and the views that each is in
NAMES = {"Fixed": "fixed", "Before": "moving before", "After": "moving after"}
COLOURINGS = {"sides": None, "distance": "Distance (mm)", "error": "Expected error (mm)"}  # and their legends
FINEST_BAND = 0.0015  # of the anatomy's size; finer bands would show only the noise of sampling


@dataclass(frozen=True)
class Look:
    side_by_side: bool = True
    morph: float = 1.0  # from 0, before, to 1, after
    colouring: str = "sides"
    deformation: str = "none"
    opacity: float = 1.0

    def __post_init__(self) -> None:
        for name, choices in (("colouring", COLOURINGS), ("deformation", DEFORMATIONS)):
            if getattr(self, name) not in choices:
                raise InputError(f"The {name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if not (0 <= self.morph <= 1 and 0 <= self.opacity <= 1):
            raise InputError("The morph and the opacity must be from 0 to 1.")


class Overlay:
    def __init__(self, store: Store, views: Views, title: str) -> None:
        self._store, self._views, self._title = store, views, title

    @property
    def look(self) -> Look:
        return Look(**self._store.values().get("look", {}))

    @property
    def models(self) -> dict[str, Node]:
        """Empty if the user has deleted any, or the scene was saved without one."""
        models = {role: self._store.node(role) for role in MODELS}
        return models if all(model and model.GetPolyData() for model in models.values()) else {}

    @property
    def is_mirrored(self) -> bool:
        transform = self._store.node("Transform")
        return bool(transform) and mirrors(node_to_world(transform))

    def replace_with(self, moving: vtkPolyData, fixed: vtkPolyData) -> None:
        morphing = vtkPolyData()
        morphing.ShallowCopy(moving)
        for role, mesh in {"Fixed": fixed, "Before": moving, "After": morphing}.items():
            model = self._store.helper(role, "vtkMRMLModelNode", f"{self._title} {NAMES[role]}")
            model.CreateDefaultDisplayNodes()
            with modifying(model.GetDisplayNode()) as display:
                display.SetVisibility(False)
                display.SetVisibility2D(True)
                display.SetColor(1, 1, 1)
                display.SetAmbient(0.2)
                display.SetPointSize(2)
                display.SetLineWidth(2)
            model.SetAndObservePolyData(mesh)
            model.SetSelectable(False)
        self._store.update(look=asdict(replace(self.look, morph=1.0)))
        self._morph(1.0)

    def show(self, **changes: Any) -> None:
        """`changes` are fields of `Look`. Each call draws from the stored result, so repeating it changes nothing."""
        old, look = self.look, replace(self.look, **changes)
        self._store.update(look=asdict(look))
        if look.morph != old.morph:
            self._morph(look.morph)
        if changes.keys() != {"morph"}:
            self._colour(look, MODELS)
            show_deformation(self._store, self.models["Before"].GetPolyData(), look.deformation)
        elif (look.morph < 0.5) != (old.morph < 0.5):  # the colours change once, halfway
            self._colour(look, ["After"])

    def hide(self) -> None:
        for model in self.models.values():
            model.GetDisplayNode().SetVisibility(False)
            set_legend(model, None)
        hide_deformation(self._store)
        self._show_error_volume(None)

    def frame(self) -> None:
        fixed, moving = (self.models[role].GetPolyData() for role in ("Fixed", "Before"))
        aligned = arrays.aligned_box(moving, fixed)
        both = np.vstack([arrays.box_of(moving), aligned])
        # Scanner frames can lie far apart, and showing both would then shrink the result to a speck.
        self._views.frame(both if np.ptp(both, axis=0).max() < 1.5 * np.ptp(aligned, axis=0).max() else aligned)

    def _morph(self, share: float) -> None:
        start, mesh = (self.models[role].GetPolyData() for role in ("Before", "After"))
        positions = arrays.points_of(start) + share * arrays.get(start, arrays.DISPLACEMENT)
        if start.GetNumberOfPolys() and self.is_mirrored:
            # On the way to its mirror image the surface is flat at half way, and comes out with its inside outward.
            moved = vtkPolyData(polys=reversed_faces(start) if share > 0.5 else start.GetPolys())
            arrays.set_points(moved, positions)
            arrays.add_normals(moved)
            arrays.set_normals(mesh, arrays.get(moved, "Normals"))
            mesh.SetPolys(moved.GetPolys())
        elif start.GetNumberOfPolys():
            before, after = arrays.get(start, "Normals"), arrays.get(start, arrays.ALIGNED_NORMALS)
            arrays.set_normals(mesh, before + share * (after - before))
        arrays.set_points(mesh, positions)  # redraws

    def _colour(self, look: Look, roles: Iterable[str]) -> None:
        models, sides = self.models, side_table(self._store)
        scale = None if look.colouring == "sides" else self._scale(look.colouring)
        for role in roles:
            mesh, is_after = models[role].GetPolyData(), role == "Fixed" or (role == "After" and look.morph >= 0.5)
            if scale and role != "Fixed" and (is_after or look.colouring == "distance"):
                table, bands = scale.table, _bands(mesh, look.colouring, is_after, scale.edges)
            else:
                table, bands = sides, side_bands(role == "Fixed", (arrays.get(mesh, arrays.MATCHED) == 0) & is_after)
            with modifying(models[role].GetDisplayNode()) as display:
                arrays.put(mesh, arrays.BAND, bands)
                display.Modified()  # the array is new, even where no setting is
                display.SetAndObserveColorNodeID(table.GetID())
                display.SetScalarRangeFlag(display.UseColorNodeScalarRange)
                display.SetActiveScalar(arrays.BAND, vtkDataObject.POINT)
                display.SetScalarVisibility(not (scale and role == "Fixed"))  # a white outline stands out from a map
                display.SetOpacity(look.opacity)
                display.SetSliceIntersectionThickness(4 if role == "Fixed" else 2)  # both show where they coincide
                show_only_in(display, MODELS[role])
                display.SetVisibility3D(not (scale and role == "Fixed"))  # it would cover half of the map
                display.SetVisibility(True)
        has_bands = models["After"].GetDisplayNode().GetColorNode() is not sides
        title = COLOURINGS[look.colouring] if has_bands else None
        set_legend(models["After"], title, in_wide_view=not look.side_by_side)
        self._show_error_volume(scale if look.colouring == "error" else None)

    def _scale(self, colouring: str) -> Scale:
        """Distances span decades from before to after. The error's bands are even, as a volume's colours must be."""
        mesh = self.models["Before"].GetPolyData()
        if colouring == "distance":
            typical = float(np.median(arrays.get(mesh, arrays.DISTANCE_AFTER)))
            edges = round_steps(max(typical, FINEST_BAND * arrays.size_of(mesh)), EDGE_COUNT)
        else:
            edges = even_edges(self._store.values()["error_top"])
        table = band_table(self._store, f"{colouring} colours", edges, with_unmatched=colouring == "distance")
        return Scale(table, edges)

    def _show_error_volume(self, scale: Scale | None) -> None:
        if not (volume := self._store.node(error_map.ROLE)):
            return
        if scale:
            with modifying(volume.GetDisplayNode()) as display:
                display.SetAutoWindowLevel(False)
                display.SetWindowLevelMinMax(0, scale.edges[-1] + scale.edges[0])
                display.SetAndObserveColorNodeID(scale.table.GetID())
            self._views.blend(volume, after=True)
        else:
            self._views.unblend(volume)


def _bands(mesh: vtkPolyData, colouring: str, is_after: bool, edges: list[float]) -> np.ndarray:
    if colouring == "error":
        return bands_of(arrays.get(mesh, arrays.EXPECTED_ERROR), edges)
    if not is_after:
        return bands_of(arrays.get(mesh, arrays.DISTANCE_BEFORE), edges)
    bands = bands_of(arrays.get(mesh, arrays.DISTANCE_AFTER), edges)
    return np.where(arrays.get(mesh, arrays.MATCHED), bands, UNMATCHED_BAND)
