"""Imports point one way."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "anatreg"
BASICS = {"errors", "progress", "points", "procrustes", "space", "options", "colours"}
NUMERIC = {"numpy", "scipy", "torch"}
IMAGING = {"numpy", "scipy", "vtkmodules", "SimpleITK"}
CORE = {"devices", "threads", "transform", "clouds", "pose", "terms", "priors", "solver", "network", "alignment"}
LOGIC = CORE | {"geometry", "phantoms", "quality", "files", "maps", "result", "registration"}
SLICER = {"slicer", "vtk"}
IN_THE_APPLICATION = {"qt", "ctk", "PyTorchUtils", "SampleData"}
NOT_IN_SLICER = {"nibabel", "pydicom", "tqdm"}
# What each layer may import, besides itself, the basics and the standard library.
ALLOWED = dict.fromkeys(BASICS, frozenset({"numpy"})) | {
    "devices": NUMERIC,
    "threads": NUMERIC,
    "transform": NUMERIC | {"devices", "threads"},
    "clouds": NUMERIC | {"devices", "threads", "transform"},
    "pose": NUMERIC | {"transform", "clouds"},
    "terms": NUMERIC | {"devices", "clouds"},
    "priors": NUMERIC | {"devices", "transform", "clouds", "terms"},
    "solver": NUMERIC | {"devices", "transform", "clouds", "pose", "terms", "priors", "network"},
    "network": NUMERIC | {"devices", "transform", "clouds"},
    "alignment": NUMERIC | CORE,
    "geometry": IMAGING | {"threads"},
    "phantoms": IMAGING | {"geometry"},
    "quality": IMAGING | {"devices", "threads", "geometry", "clouds", "pose", "priors", "transform"},
    "files": IMAGING | {"PIL", "nibabel", "pydicom", "threads", "geometry", "transform"},
    "record": IMAGING | {"alignment", "devices", "pose", "geometry", "transform", "quality"},
    "maps": IMAGING | {"geometry", "transform", "quality", "files", "record"},
    "result": IMAGING | {"geometry", "transform", "quality", "files", "maps", "record"},
    "registration": NUMERIC | LOGIC,
    "cohort": NUMERIC | LOGIC,
    "motion": NUMERIC | IMAGING | LOGIC | {"PIL"},
    "atlas": NUMERIC | IMAGING | LOGIC | {"PIL", "cohort"},
    "commands": NUMERIC | IMAGING | LOGIC | {"cohort", "motion", "atlas"},
    "cli": {"commands", "tqdm"},
    "scene": IMAGING | LOGIC | SLICER | {"motion"},
    "gui": IMAGING | LOGIC | SLICER | {"motion", "scene", "torch", "packaging"} | IN_THE_APPLICATION,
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


def imports_between_modules():
    """Those inside functions and those for annotations count too."""
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                graph[name] |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return {name: imported & paths.keys() for name, imported in graph.items()}


def test_no_modules_import_each_other_in_a_circle():
    graph, circles = imports_between_modules(), []
    while True:
        try:
            TopologicalSorter(graph).prepare()
            break
        except CycleError as error:
            circles.append(circle := error.args[1])
            graph[circle[1]].remove(circle[0])  # to find the next one
    assert not circles


def test_only_the_command_line_and_two_readers_load_a_package_that_slicer_lacks():
    readers = {"anatreg.files.nifti", "anatreg.files.dicom"}
    loading = set()
    for path in PACKAGE.rglob("*.py"):
        lines = [
            node for node in ast.parse(path.read_text("utf-8")).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        if NOT_IN_SLICER & set().union(*map(imported_by, lines)) or any(
            reader in ast.unparse(line) for reader in readers for line in lines
        ):
            loading.add(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    assert loading == readers | {"anatreg.cli"}


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("anatreg.alignment", ["vtkmodules", "SimpleITK", "PIL"]),
        ("anatreg.cli", ["torch"]),
        ("anatreg.geometry.anatomy", ["torch"]),
        ("anatreg", ["numpy"]),
        ("anatreg.registration, anatreg.files.exports", sorted(NOT_IN_SLICER - {"tqdm"})),  # torch tries it
    ],
)
def test_importing_stays_light(module, absent):
    check = f"import sys, {module}; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
