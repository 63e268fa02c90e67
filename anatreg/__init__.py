"""Deformable registration of vessel trees and organ surfaces.

result = anatreg.register_vessels("planning.seg.nrrd", "today.nii.gz")
tumour_today = result.to_fixed(tumour_points)
result.save("result")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anatreg.errors import AnatregError, CancelledError, InputError

if TYPE_CHECKING:
    from anatreg.atlas.building import build_atlas
    from anatreg.motion.tracking import register_sequence
    from anatreg.registration import register_anatomy as register
    from anatreg.registration import register_shapes, register_vessels
    from anatreg.result import Result

__version__ = "0.4.0"
__all__ = [
    "AnatregError",
    "CancelledError",
    "InputError",
    "Result",
    "build_atlas",
    "register",
    "register_sequence",
    "register_shapes",
    "register_vessels",
]

# Loaded on first use: Slicer imports this package at start-up, when torch may not even be installed.
_HOMES = {
    "register": "registration.register_anatomy",
    "register_shapes": "registration.register_shapes",
    "register_vessels": "registration.register_vessels",
    "register_sequence": "motion.tracking.register_sequence",
    "build_atlas": "atlas.building.build_atlas",
    "Result": "result.Result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anatreg' has no attribute {name!r}")
    module, member = _HOMES[name].rsplit(".", 1)
    return getattr(import_module(f"anatreg.{module}"), member)
