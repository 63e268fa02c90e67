"""Each function named check_* in in_slicer/ is a test. They share one session, as Slicer is slow to start."""

import ast
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = [
    "starting",
    "running",
    "results",
    "faults",
    "mending",
    "several",
    "judging",
    "motion",
    "older_scene",
    "documents",
    "self_tests",
]  # the first needs a fresh Slicer


def checks_in(name):
    tree = ast.parse((Path(__file__).with_name("in_slicer") / f"{name}.py").read_text(encoding="utf-8"))
    return [f"{name}.{node.name}" for node in tree.body if getattr(node, "name", "").startswith("check_")]


def assert_passed(session, check):
    if failure := session["failures"][check]:
        pytest.fail(failure, pytrace=False)


@pytest.fixture(scope="module")
def session(run_in_slicer):
    return run_in_slicer(FILES)


@pytest.mark.parametrize("check", [check for name in FILES for check in checks_in(name)])
def test_from_a_clone(session, check):
    assert_passed(session, check)


def test_the_installed_tree_is_whole_and_passes_its_self_tests_with_no_main_window(session, run_in_slicer, tmp_path):
    slicer_build = Path(session["slicer_home"])
    if not (slicer_build / "SlicerConfig.cmake").exists():
        pytest.skip("needs a Slicer that was built from source, as a download has no CMake files")
    cache = (slicer_build / "CMakeCache.txt").read_text()
    cmake, ctest = (re.search(f"^CMAKE_{name}:INTERNAL=(.*)", cache, re.M)[1] for name in ("COMMAND", "CTEST_COMMAND"))
    compilers = [f"-D{line}" for line in re.findall(r"^CMAKE_(?:C|CXX)_COMPILER:.*", cache, re.M)]  # Slicer insists
    build, prefix = tmp_path / "build", tmp_path / "installed"
    for arguments in (
        ["-S", ROOT, "-B", build, f"-DSlicer_DIR={slicer_build}", "-DCMAKE_BUILD_TYPE=Release", *compilers],
        ["--build", build],
        ["--install", build, "--prefix", prefix],
    ):
        subprocess.run([cmake, *arguments], check=True)
    listed = subprocess.run([ctest, "--test-dir", build, "-N"], capture_output=True, text=True, check=True).stdout
    assert {"py_VesselRegistration", "py_ShapeRegistration"} <= set(listed.split())

    (modules,) = prefix.rglob("qt-scripted-modules")
    sources = [path for path in (ROOT / "anatreg").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert any(path.suffix == ".pt" for path in sources)
    assert [path for path in sources if not (modules / path.relative_to(ROOT)).is_file()] == []
    assert len(list(modules.glob("Resources/Icons/*.png"))) == 2

    installed = run_in_slicer(["self_tests"], [modules], ["--no-main-window"])
    assert Path(installed["package"]).is_relative_to(modules)
    for check in checks_in("self_tests"):
        assert_passed(installed, check)
