"""Imports point one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "anatreg"
BASICS = {"errors", "progress", "points", "space", "options", "colours"}
NUMERIC = {"numpy", "scipy", "torch"}
IMAGING = {"numpy", "scipy", "vtkmodules", "SimpleITK"}
CORE = {"devices", "threads", "transform", "clouds", "pose", "terms", "priors", "solver", "network", "alignment"}
LOGIC = CORE | {"geometry", "phantoms", "quality", "files", "result", "registration"}
SLICER = {"slicer", "vtk"}
# What each layer may import, besides itself, the basics and the standard library.
ALLOWED = dict.fromkeys(BASICS, frozenset({"numpy"})) | {
    "devices": NUMERIC,
    "threads": NUMERIC,
    "transform": NUMERIC | {"devices", "threads"},
    "clouds": NUMERIC | {"devices", "threads", "transform"},
    "pose": NUMERIC | {"transform", "clouds"},
    "terms": NUMERIC | {"devices", "clouds"},
    "priors": NUMERIC | {"devices", "transform", "clouds", "terms"},
    "solver": NUMERIC | {"devices", "transform", "clouds", "pose", "terms", "priors"},
    "network": NUMERIC | {"devices", "transform"},
    "alignment": NUMERIC | CORE,
    "geometry": IMAGING,
    "phantoms": IMAGING | {"geometry"},
    "quality": IMAGING | {"devices", "geometry", "clouds", "pose", "transform"},
    "files": IMAGING | {"PIL", "geometry", "transform"},
    "result": IMAGING | {"geometry", "transform", "quality", "files"},
    "registration": NUMERIC | LOGIC,
    "cohort": NUMERIC | LOGIC,
    "commands": NUMERIC | IMAGING | LOGIC | {"cohort"},
    "cli": {"commands"},
    "scene": IMAGING | LOGIC | SLICER,
    "gui": IMAGING | LOGIC | SLICER | {"scene", "qt", "ctk", "PyTorchUtils", "SampleData", "torch", "packaging"},
    "__init__": set(),
    "__main__": {"cli"},
}


def imported_by(node):
    """Layers and outside packages, less those that only annotations use."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return set()
    if isinstance(node, ast.Import | ast.ImportFrom):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        return {f"{prefix}{alias.name}".removeprefix("anatreg.").partition(".")[0] for alias in node.names}
    return set().union(*map(imported_by, ast.iter_child_nodes(node)))


def test_each_layer_imports_only_those_below_it():
    faults = {}
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = {layer, "__version__", *BASICS, *ALLOWED[layer], *sys.stdlib_module_names}
        if forbidden := imported_by(ast.parse(path.read_text("utf-8"))) - allowed:
            faults[str(path.relative_to(PACKAGE))] = forbidden
    assert not faults


@pytest.mark.parametrize(
    ("module", "absent"),
    [("anatreg.alignment", ["vtkmodules", "SimpleITK", "PIL"]), ("anatreg.cli", ["torch"]), ("anatreg", ["numpy"])],
)
def test_importing_stays_light(module, absent):
    check = f"import sys, {module}; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
