"""The before-and-after overlay: three models of its own, so that no control can move or recolour the user's data."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataObject, vtkPolyData

from anatreg import colours
from anatreg.errors import InputError
from anatreg.scene import arrays
from anatreg.scene.deformation import DEFORMATIONS, show_deformation
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import Node, modifying
from anatreg.scene.scales import BAND_COLOURS, UNMATCHED_BAND, band_table, band_width, bands_of, set_legend
from anatreg.scene.store import Store
from anatreg.scene.views import Views, show_only_in

MODELS = {"Fixed": BEFORE + AFTER, "Before": BEFORE, "After": AFTER}  # and the views that each is in
NAMES = {"Fixed": "fixed", "Before": "moving, before", "After": "moving, after"}
COLOURINGS = {"sides": None, "distance": "Distance (mm)", "error": "Expected error (mm)"}  # and their legends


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

    def replace_with(self, moving: vtkPolyData, fixed: vtkPolyData) -> None:
        morphing = vtkPolyData()
        morphing.ShallowCopy(moving)
        for role, mesh in {"Fixed": fixed, "Before": moving, "After": morphing}.items():
            model = self._store.helper(role, "vtkMRMLModelNode", f"{self._title} {NAMES[role]}")
            model.CreateDefaultDisplayNodes()
            model.GetDisplayNode().SetVisibility(False)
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
        if changes.keys() == {"morph"} and (look.morph < 0.5) == (old.morph < 0.5):
            return  # the slider is being dragged
        self._colour(look)
        show_deformation(self._store.node("Transform"), self.models["Fixed"], look.deformation)

    def hide(self) -> None:
        for model in self.models.values():
            model.GetDisplayNode().SetVisibility(False)
            set_legend(model, None)
        show_deformation(self._store.node("Transform"), None, "none")
        self._show_error_volume(None, 0.0)

    def frame(self) -> None:
        fixed, moving = (self.models[role].GetPolyData() for role in ("Fixed", "Before"))
        before = arrays.points_of(moving)
        aligned = np.vstack([arrays.points_of(fixed), before + arrays.get(moving, arrays.DISPLACEMENT)])
        self._views.frame(np.vstack([before, aligned]), aligned)

    def _morph(self, share: float) -> None:
        start, mesh = (self.models[role].GetPolyData() for role in ("Before", "After"))
        arrays.set_points(mesh, arrays.points_of(start) + share * arrays.get(start, arrays.DISPLACEMENT))
        if start.GetNumberOfPolys():
            before, after = arrays.get(start, "Normals"), arrays.get(start, arrays.ALIGNED_NORMALS)
            arrays.set_normals(mesh, before + share * (after - before))
        mesh.Modified()

    def _colour(self, look: Look) -> None:
        models, is_map = self.models, look.colouring != "sides"
        table, width = self._scale(look.colouring) if is_map else (None, 0.0)
        for role, model in models.items():
            mesh, is_after = model.GetPolyData(), role == "Fixed" or (role == "After" and look.morph >= 0.5)
            unmatched = arrays.get(mesh, arrays.MATCHED) == 0
            own = colours.FIXED if role == "Fixed" else colours.MOVING
            is_mapped = is_map and role != "Fixed" and (is_after or look.colouring == "distance")
            with modifying(model.GetDisplayNode()) as display:
                if table and is_mapped:
                    arrays.put(mesh, arrays.BAND, _bands(mesh, look.colouring, is_after, width))
                    display.SetAndObserveColorNodeID(table.GetID())
                    display.SetScalarRangeFlag(display.UseColorNodeScalarRange)
                else:
                    rgba = np.where(unmatched[:, None] & is_after, (*colours.UNMATCHED, 255), (*own, 255))
                    arrays.put(mesh, arrays.COLOUR, rgba, np.uint8)
                    display.SetScalarRangeFlag(display.UseDirectMapping)
                display.SetActiveScalar(arrays.BAND if is_mapped else arrays.COLOUR, vtkDataObject.POINT)
                display.SetScalarVisibility(True)
                display.SetColor(np.divide(own, 255))
                display.SetOpacity(look.opacity)
                display.SetAmbient(0.2)
                display.SetPointSize(3)
                display.SetLineWidth(2)
                display.SetSliceIntersectionThickness(4 if role == "Fixed" else 2)  # both show where they coincide
                show_only_in(display, MODELS[role])
                display.SetVisibility3D(not (is_map and role == "Fixed"))  # it would cover half of the map
                display.SetVisibility2D(True)
                display.SetVisibility(True)
            mesh.Modified()
        set_legend(
            models["After"], COLOURINGS[look.colouring] if look.morph >= 0.5 or look.colouring != "error" else None
        )
        self._show_error_volume(table if look.colouring == "error" else None, width)

    def _scale(self, colouring: str) -> tuple[Node, float]:
        mesh = self.models["Before"].GetPolyData()
        if colouring == "error":
            width = band_width(arrays.get(mesh, arrays.EXPECTED_ERROR))
        else:
            width = band_width(arrays.get(mesh, arrays.DISTANCE_AFTER)[arrays.get(mesh, arrays.MATCHED) != 0])
        return band_table(self._store, f"{colouring}Colours", width, with_unmatched=colouring == "distance"), width

    def _show_error_volume(self, table: Node | None, width: float) -> None:
        volume = self._store.node("ExpectedError")
        if volume and table:
            display = volume.GetDisplayNode()
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(0, len(BAND_COLOURS) * width)
            display.SetAndObserveColorNodeID(table.GetID())
            self._views.blend(volume, after=True)
        elif volume:
            for composite in self._views.composites():
                if composite.GetForegroundVolumeID() in (None, volume.GetID()):
                    # Unseen, it still gives the slice's slider a range where there is no scan.
                    composite.SetForegroundVolumeID(volume.GetID())
                    composite.SetForegroundOpacity(0)


def _bands(mesh: vtkPolyData, colouring: str, is_after: bool, width: float) -> np.ndarray:
    if colouring == "error":
        return bands_of(arrays.get(mesh, arrays.EXPECTED_ERROR), width)
    if not is_after:
        return bands_of(arrays.get(mesh, arrays.DISTANCE_BEFORE), width)
    bands = bands_of(arrays.get(mesh, arrays.DISTANCE_AFTER), width)
    return np.where(arrays.get(mesh, arrays.MATCHED), bands, UNMATCHED_BAND + 0.99)
