"""The two layouts, and the names of their views. Slicer imports this as it starts."""

from collections.abc import Sequence
from typing import Any

SIDE_BY_SIDE, SINGLE = 7301, 7302  # layout IDs
VIEW_GROUP = 73  # linking reaches only the views of one group
BEFORE_3D, AFTER_3D = "RegistrationBefore", "RegistrationAfter"
SLICES = {
    "RegistrationBeforeSlice": "Axial",
    "RegistrationAfterSlice": "Axial",
    "RegistrationCoronal": "Coronal",
    "RegistrationSagittal": "Sagittal",
}
BEFORE_SLICE, *AFTER_SLICES = SLICES
BEFORE = (f"vtkMRMLViewNode{BEFORE_3D}", f"vtkMRMLSliceNode{BEFORE_SLICE}")
AFTER = (f"vtkMRMLViewNode{AFTER_3D}", *(f"vtkMRMLSliceNode{name}" for name in AFTER_SLICES))


def class_of(name: str) -> str:
    return "vtkMRMLSliceNode" if name in SLICES else "vtkMRMLViewNode"


def _view(name: str) -> str:
    return f'<item><view class="{class_of(name)}" singletontag="{name}"/></item>'


def _rows(upper: Sequence[str], lower: Sequence[str]) -> str:
    rows = (
        f'<item splitSize="{size}"><layout type="horizontal">{"".join(map(_view, names))}</layout></item>'
        for size, names in ((600, upper), (400, lower))
    )
    return f'<layout type="vertical" split="true">{"".join(rows)}</layout>'


LAYOUTS = {
    SIDE_BY_SIDE: _rows([BEFORE_3D, AFTER_3D], [BEFORE_SLICE, AFTER_SLICES[0]]),
    SINGLE: _rows([AFTER_3D, AFTER_SLICES[0]], AFTER_SLICES[1:]),  # three slices in a row need a wide screen
}


def add_layouts(scene: Any) -> Any:
    """Returns the layout node. A saved scene names its layout by ID alone, so this must run before one is opened."""
    layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode") or scene.AddNewNodeByClass("vtkMRMLLayoutNode")
    for identifier, description in LAYOUTS.items():
        if not layout.IsLayoutDescription(identifier):
            layout.AddLayoutDescription(identifier, description)
    return layout
