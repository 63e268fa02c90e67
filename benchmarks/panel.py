"""What the panel adds to the API's time, and how quickly its overlay responds. It runs inside Slicer:

Slicer --additional-module-paths VesselRegistration ShapeRegistration --python-script benchmarks/panel.py [CASE ...]

Each CASE is a folder with a case.json that names its kind and its moving and fixed files or folders. With none, the
generated examples are measured. The API's time is from files to a result with its quality; the panel's is from the
click on Register, or on Fit again, to the verdict and the overlay in the scene. Drawing depends on the graphics card,
so it is timed apart, except for the report's pictures.
"""

import json
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer

from anatreg.files.formats import MODELS
from anatreg.gui.self_test import wait_until
from anatreg.registration import register
from anatreg.scene.arrays import points_of
from anatreg.scene.examples import PHANTOMS
from anatreg.scene.landmark_pairs import LandmarkPair
from anatreg.scene.selection import segments_of
from anatreg.scene.transforms import through

MODULES = {"vessels": "VesselRegistration", "shape": "ShapeRegistration", "register": "ShapeRegistration"}
REPEATS = 5
COLUMNS = (
    "Case | API, CPU s | Panel, CPU s | Refit shown | Refit judged | Longest freeze, s (CPU s) | "
    "The same for the report | Toggle, ms | Morph, ms | Drawing, ms"
)


def cases(folders: list[str], scratch: Path) -> Iterator[tuple[str, str, list[list[Path]]]]:
    for folder in map(Path, folders):
        case = json.loads((folder / "case.json").read_text())
        sides = [folder / case[side] for side in ("moving", "fixed")]
        files = [sorted(side.iterdir()) if side.is_dir() else [side] for side in sides]
        yield folder.name, case["kind"], [[readable(path, scratch) for path in own] for own in files]
    for kind, (make, name) in () if folders else PHANTOMS.items():
        pair, paths = make(), [scratch / f"{kind}-{side}.nrrd" for side in ("moving", "fixed")]
        for mask, path in zip((pair.moving, pair.fixed), paths, strict=True):
            sitk.WriteImage(mask, path, useCompression=True)
        yield f"{name} example", kind, [[path] for path in paths]


def readable(path: Path, scratch: Path) -> Path:
    """The API reads NIfTI with nibabel, which Slicer lacks."""
    if ".nii" not in path.suffixes:
        return path
    sitk.WriteImage(sitk.ReadImage(path), copy := scratch / f"{path.parent.name}-{path.name}.nrrd", useCompression=True)
    return copy


def timed(action: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time, which other work on the machine disturbs less."""
    start = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - start[0], time.process_time() - start[1]


def press(widget: Any, action: Callable[[], object], freezes: list[np.ndarray]) -> None:
    """Notes the longest time between two turns of the event loop: by the clock, and in the main thread's CPU time."""
    turns = [(time.perf_counter(), time.thread_time())]

    def is_done() -> bool:
        turns.append((time.perf_counter(), time.thread_time()))
        return not widget.panel.runner.is_running

    action()
    wait_until(is_done)
    if message := widget.ui.messageLabel.text:
        raise RuntimeError(message)
    freezes.append(np.diff(turns, axis=0).max(axis=0))


def refit_with_one_more_pair(widget: Any, freezes: list[np.ndarray]) -> tuple[float, float]:
    """CPU seconds until the overlay has moved, and until the verdict is there. The pair asks for a shift of 3 mm."""
    workspace = widget.logic.workspace
    vertices, pairs = points_of(workspace.overlay.models["Before"].GetPolyData()), workspace.marks.pairs()
    moving = vertices[len(vertices) * (len(pairs) + 1) // (REPEATS + 2)].astype(float)
    fixed = through(workspace.transform.GetTransformToParent(), moving) + np.array([3, 0, 0])
    workspace.marks.set_pairs([*pairs, LandmarkPair("", moving.tolist(), fixed.tolist(), "correction")])
    shown, moves, start = workspace.overlay.models["After"], [], time.process_time()
    tag = shown.AddObserver(shown.MeshModifiedEvent, lambda *_: moves.append(time.process_time() - start))
    press(widget, widget.ui.refitButton.click, freezes)
    whole = time.process_time() - start
    shown.RemoveObserver(tag)
    return min(moves, default=whole), whole


def choose(form: Any, sides: list[list[Path]]) -> None:
    """Each side has a file for each structure."""
    load = slicer.util.loadModel, slicer.util.loadSegmentation
    nodes = [load[path.suffix not in MODELS](str(path)) for pair in zip(*sides, strict=True) for path in pair]
    further = [(node, [one.identifier for one in segments_of(node)]) for node in nodes[2:]]
    form.pairs.set_to(further, [None] * (len(further) // 2), {})
    form.moving.select(nodes[0])
    form.fixed.select(nodes[1])


def measure(name: str, kind: str, sides: list[list[Path]], scratch: Path) -> str:
    slicer.mrmlScene.Clear()
    slicer.util.selectModule(MODULES[kind])
    widget = slicer.util.getModuleWidget(MODULES[kind])
    ui, freezes, exports = widget.ui, list[np.ndarray](), list[np.ndarray]()
    choose(widget.panel.form, sides)
    inputs = [dict(zip(map(str, range(len(own))), own, strict=True)) if own[1:] else own[0] for own in sides]
    press(widget, ui.registerButton.click, [])  # imports torch and makes the views
    with slicer.util.RenderBlocker():
        runs = [
            (
                timed(lambda: register(kind, *inputs).quality),
                timed(lambda: press(widget, ui.registerButton.click, freezes)),
            )
            for _ in range(REPEATS)
        ]
        api, panel = (statistics.median(run[who][1] for run in runs) for who in (0, 1))
        moved, judged = np.median([refit_with_one_more_pair(widget, freezes) for _ in range(REPEATS)], axis=0)
        buttons, steps = cycle((ui.beforeButton, ui.afterButton)), iter(range(95, 50, -5))
        toggle = statistics.median(timed(next(buttons).click)[0] for _ in range(8))
        morph = statistics.median(timed(lambda: ui.morphSlider.setValue(next(steps)))[0] for _ in range(8))
    drawing = statistics.median(timed(slicer.util.forceRenderAllViews)[0] for _ in range(3))
    press(widget, lambda: widget.panel.export_tab.export_to(scratch / "report.html"), exports)
    held = " | ".join("{:.2f} ({:.2f})".format(*np.max(own, axis=0)) for own in (freezes, exports))
    return (
        f"{name} | {api:.2f} | {panel:.2f} | {moved:.2f} ({moved / panel:.0%}) | {judged:.2f} ({judged / panel:.0%}) | "
        f"{held} | {1000 * toggle:.0f} | {1000 * morph:.0f} | {1000 * drawing:.0f}"
    )


def main() -> None:
    print(COLUMNS)
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(sys.argv[1:], Path(scratch)):
            print(measure(*case, Path(scratch)), flush=True)


if __name__ == "__main__":
    try:
        main()
    except Exception:  # Slicer would stay open
        traceback.print_exc()
        slicer.util.exit(1)
    else:
        slicer.util.exit(0)
