"""The before-and-after overlay: three models of its own, so that no control can move or recolour the user's data."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataObject, vtkPolyData

from anatreg.errors import InputError
from anatreg.scene import arrays, error_map
from anatreg.scene.deformation import DEFORMATIONS, hide_deformation, show_deformation
from anatreg.scene.handedness import mirrors, reversed_faces
from anatreg.scene.layouts import BEFORE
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
from anatreg.scene.scans import SCAN_MODES
from anatreg.scene.store import Store
from anatreg.scene.structure_colours import holders, structure_bands, structure_table
from anatreg.scene.transforms import node_to_world
from anatreg.scene.translation import tr as _
from anatreg.scene.views import show_only_in

Places = Mapping[str, tuple[str, ...]]  # the views that each model is in
COLOURED_AFTER = "AnatomyRegistration.ColouredAfter"
ROLES = {"Fixed": "fixed", "Before": "moving before", "After": "moving after"}
COLOURINGS = ("sides", "distance", "error", "structures")
MAPS = ("distance", "error")  # the colourings that have a scale
FINEST_BAND = 0.0015  # of the anatomy's size; finer bands would show only the noise of sampling


@dataclass(frozen=True)
class Look:
    side_by_side: bool = True
    morph: float = 1.0  # from 0, before, to 1, after
    colouring: str = "sides"
    deformation: str = "none"
    opacity: float = 1.0
    scans: str = "blend"

    def __post_init__(self) -> None:
        for name, choices in (("colouring", COLOURINGS), ("deformation", DEFORMATIONS), ("scans", SCAN_MODES)):
            if getattr(self, name) not in choices:
                raise InputError(f"The {name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if not (0 <= self.morph <= 1 and 0 <= self.opacity <= 1):
            raise InputError("The morph and the opacity must be from 0 to 1.")

    @property
    def fixed_is_white(self) -> bool:
        """A white outline stands out from a map, and blue behind see-through orange would turn olive."""
        return self.colouring in MAPS or (self.colouring == "sides" and self.opacity < 1)


class Overlay:
    def __init__(self, store: Store, title: str) -> None:
        self.store, self._title = store, title

    @property
    def look(self) -> Look:
        look = Look(**self.store.values().get("look", {}))
        is_moot = look.colouring == "structures" and not self.has_several_structures
        return replace(look, colouring="sides") if is_moot else look

    @property
    def has_several_structures(self) -> bool:
        """That it can tell apart, which an older version's overlay cannot."""
        return len(self.store.values().get("see_through", ())) > 1

    @property
    def models(self) -> dict[str, Node]:
        """Empty if the user has deleted any, or the scene was saved without one."""
        models = {role: self.store.node(role) for role in ROLES}
        return models if all(model and model.GetPolyData() for model in models.values()) else {}

    def whole_models(self) -> dict[str, Node]:
        if not (models := self.models):
            raise InputError(_("The overlay's models are no longer in the scene: register again."))
        return models

    @property
    def is_mirrored(self) -> bool:
        transform = self.store.node("Transform")
        return bool(transform) and mirrors(node_to_world(transform))

    def replace_with(self, moving: vtkPolyData, fixed: vtkPolyData, kinds: Sequence[str]) -> None:
        """`kinds` has "organ" or "vessels" for each structure."""
        self.store.update(see_through=holders(moving, kinds))
        for role, mesh in {"Fixed": fixed, "Before": moving, "After": arrays.copy_of(moving)}.items():
            model = self.store.helper(role, "vtkMRMLModelNode", f"{self._title} {ROLES[role]}")
            model.CreateDefaultDisplayNodes()
            with modifying(model.GetDisplayNode()) as display:
                display.SetVisibility(False)
                display.SetVisibility2D(True)
                display.SetColor(1, 1, 1)
                display.SetAmbient(0.2)
                display.SetPointSize(2)
                display.SetLineWidth(2)
            model.SetAndObservePolyData(mesh)
        self.store.update(look=asdict(replace(self.look, morph=1.0)))
        self._morph(1.0)

    def show_meshes(self, moving: vtkPolyData, fixed: vtkPolyData) -> None:
        """Another frame of the same structures. It has no colours until it is drawn."""
        if models := self.models:
            for role, mesh in {"Fixed": fixed, "Before": moving, "After": arrays.copy_of(moving)}.items():
                models[role].SetAndObservePolyData(mesh)
            self._morph(self.look.morph)

    def bend_to(self, positions: np.ndarray | None) -> None:
        """Only for show. None brings back the result's own shape."""
        if models := self.models:
            if positions is None:
                self._morph(self.look.morph)
            else:
                arrays.set_points(models["After"].GetPolyData(), positions)

    def change(self, **changes: Any) -> None:
        """`changes` are fields of `Look`. Each draws from the stored result, so repeating it changes nothing."""
        old, look = self.look, replace(self.look, **changes)
        self.store.update(look=asdict(look))
        if look.morph != old.morph and self.models:
            self._morph(look.morph)

    def draw(self, places: Places, *, is_plain: bool = False, only_morphed: bool = False) -> None:
        """`is_plain` sets the maps and the see-through aside, as they would confuse a click."""
        look, models = self.look, self.models
        if is_plain:
            look = replace(look, colouring="sides", deformation="none", opacity=1.0)
        if only_morphed and models["After"].GetAttribute(COLOURED_AFTER) == str(look.morph >= 0.5):
            return  # the colours change once, halfway
        scale = self._scale(look.colouring) if look.colouring in MAPS else None
        for role in ["After"] if only_morphed else ROLES:
            self._colour(models[role], role, places[role], look, scale)
        models["After"].SetAttribute(COLOURED_AFTER, str(look.morph >= 0.5))
        has_bands = scale and models["After"].GetDisplayNode().GetColorNode() is scale.table
        set_legend(models["After"], _legend(look.colouring) if has_bands else None)
        if not only_morphed:
            show_deformation(self.store, models["Before"].GetPolyData(), look.deformation)

    def draw_other(self, other: "Overlay", views: tuple[str, ...]) -> None:
        """Another result's moved structure, on this one's scale of colours."""
        look = replace(self.look, morph=1.0)
        other.change(morph=1.0)
        scale = self._scale(look.colouring) if look.colouring in MAPS else None
        if scale:  # in a table of its own, as this result may be removed first
            scale = other._scale(look.colouring, scale.edges)
        other._colour(other.models["After"], "After", views, look, scale)

    def hide(self) -> None:
        for model in self.models.values():
            model.GetDisplayNode().SetVisibility(False)
            set_legend(model, None)
        hide_deformation(self.store)

    def error_volume(self) -> Node | None:
        """In the colours of the legend, if the look asks for it."""
        if self.look.colouring != "error" or not (volume := self.store.node(error_map.ROLE)):
            return None
        scale = self._scale("error")
        with modifying(volume.GetDisplayNode()) as display:
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(0, scale.edges[-1] + scale.edges[0])
            display.SetAndObserveColorNodeID(scale.table.GetID())
        return volume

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

    def _colour(self, model: Node, role: str, views: tuple[str, ...], look: Look, scale: Scale | None) -> None:
        mesh, is_fixed = model.GetPolyData(), role == "Fixed"
        is_after = is_fixed or (role == "After" and look.morph >= 0.5)
        if scale and not is_fixed and (is_after or look.colouring == "distance"):
            table, bands = scale.table, _bands(mesh, look.colouring, is_after, scale.edges)
        elif look.colouring == "structures" and self.has_several_structures:
            table = structure_table(self.store, self.store.values()["see_through"])
            bands = structure_bands(mesh, is_fixed)
        else:
            unmatched = (arrays.get(mesh, arrays.MATCHED) == 0) & is_after
            table, bands = side_table(self.store), side_bands(is_fixed, unmatched)
        with modifying(model.GetDisplayNode()) as display:
            arrays.put(mesh, arrays.BAND, bands)
            display.Modified()  # the array is new, even where no setting is
            display.SetAndObserveColorNodeID(table.GetID())
            display.SetScalarRangeFlag(display.UseColorNodeScalarRange)
            display.SetActiveScalar(arrays.BAND, vtkDataObject.POINT)
            display.SetScalarVisibility(not (is_fixed and look.fixed_is_white))
            display.SetOpacity(look.opacity)
            display.SetSliceIntersectionThickness(4 if is_fixed else 2)  # both show where they coincide
            show_only_in(display, views or BEFORE)
            display.SetVisibility3D(not (scale and is_fixed))  # it would cover half of the map
            display.SetVisibility(bool(views))
        model.SetSelectable(True)  # or a click goes through it; version 0.3.0 saved it so

    def _scale(self, colouring: str, edges: list[float] | None = None) -> Scale:
        """Distances span decades from before to after. The error's bands are even, as a volume's colours must be."""
        mesh = self.models["Before"].GetPolyData()
        if not edges and colouring == "distance":
            matched = arrays.get(mesh, arrays.DISTANCE_AFTER)[arrays.get(mesh, arrays.MATCHED) > 0]
            typical = float(np.median(matched)) if len(matched) else 0.0  # the rest has a colour of its own
            edges = round_steps(max(typical, FINEST_BAND * arrays.size_of(mesh)), EDGE_COUNT)
        elif not edges:
            edges = even_edges(self.store.values()["error_top"])
        table = band_table(self.store, f"{colouring} colours", edges, with_unmatched=colouring == "distance")
        return Scale(table, edges)


def _legend(colouring: str) -> str:
    return {"distance": _("Distance (mm)"), "error": _("Expected error (mm)")}[colouring]


def _bands(mesh: vtkPolyData, colouring: str, is_after: bool, edges: list[float]) -> np.ndarray:
    if colouring == "error":
        return bands_of(arrays.get(mesh, arrays.EXPECTED_ERROR), edges)
    if not is_after:
        return bands_of(arrays.get(mesh, arrays.DISTANCE_BEFORE), edges)
    bands = bands_of(arrays.get(mesh, arrays.DISTANCE_AFTER), edges)
    return np.where(arrays.get(mesh, arrays.MATCHED), bands, UNMATCHED_BAND)
