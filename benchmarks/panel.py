"""What the panel adds to the API's time, and how quickly its overlay responds. It runs inside Slicer:

Slicer --additional-module-paths VesselRegistration ShapeRegistration --python-script benchmarks/panel.py [CASE ...]

Each CASE is a folder with a case.json that names its kind and its moving and fixed files. With none, the generated
examples are measured. The API's time is from files to a result with its quality; the panel's is from the click on
Register to the overlay in the scene. Drawing depends on the graphics card, so it is timed apart.
"""

import json
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer

from anatreg.files.formats import MODELS
from anatreg.gui.self_test import wait_until
from anatreg.registration import register
from anatreg.scene.examples import PHANTOMS

MODULES = {"vessels": "VesselRegistration", "shape": "ShapeRegistration"}
REPEATS = 5
COLUMNS = (
    "Case | API, CPU s | Panel, CPU s | Added | Panel, s | Longest freeze, s | Toggle, ms | Morph, ms | Drawing, ms"
)


def cases(folders: list[str], scratch: Path) -> Iterator[tuple[str, str, list[Path]]]:
    for folder in map(Path, folders):
        case = json.loads((folder / "case.json").read_text())
        yield folder.name, case["kind"], [readable(folder / case[side], scratch) for side in ("moving", "fixed")]
    for kind, (make, name) in () if folders else PHANTOMS.items():
        pair, paths = make(), [scratch / f"{kind}-{side}.nrrd" for side in ("moving", "fixed")]
        for mask, path in zip((pair.moving, pair.fixed), paths, strict=True):
            sitk.WriteImage(mask, path, useCompression=True)
        yield f"{name} example", kind, paths


def readable(path: Path, scratch: Path) -> Path:
    """The API reads NIfTI with nibabel, which Slicer lacks."""
    if ".nii" not in path.suffixes:
        return path
    sitk.WriteImage(sitk.ReadImage(path), copy := scratch / f"{path.name}.nrrd", useCompression=True)
    return copy


def timed(action: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time, which other work on the machine disturbs less."""
    start = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - start[0], time.process_time() - start[1]


def press_register(widget: Any, freezes: list[float]) -> None:
    """Notes the longest time between two turns of the event loop."""
    turns = [time.perf_counter()]

    def is_done() -> bool:
        turns.append(time.perf_counter())
        return not widget.panel.runner.is_running

    widget.ui.registerButton.click()
    wait_until(is_done)
    if message := widget.ui.messageLabel.text:
        raise RuntimeError(message)
    freezes.append(max(later - earlier for earlier, later in pairwise(turns)))


def measure(name: str, kind: str, paths: list[Path]) -> str:
    slicer.mrmlScene.Clear()
    slicer.util.selectModule(MODULES[kind])
    widget = slicer.util.getModuleWidget(MODULES[kind])
    freezes: list[float] = []
    for side, path in zip((widget.panel.form.moving, widget.panel.form.fixed), paths, strict=True):
        side.select((slicer.util.loadModel if path.suffix in MODELS else slicer.util.loadSegmentation)(str(path)))
    press_register(widget, [])  # imports torch and makes the views
    with slicer.util.RenderBlocker():
        runs = [
            (timed(lambda: register(kind, *paths).quality), timed(lambda: press_register(widget, freezes)))
            for _ in range(REPEATS)
        ]
        api, panel = ([statistics.median(run[who][clock] for run in runs) for clock in (0, 1)] for who in (0, 1))
        buttons, steps = cycle((widget.ui.beforeButton, widget.ui.afterButton)), iter(range(95, 50, -5))
        toggle = statistics.median(timed(next(buttons).click)[0] for _ in range(8))
        morph = statistics.median(timed(lambda: widget.ui.morphSlider.setValue(next(steps)))[0] for _ in range(8))
    drawing = statistics.median(timed(slicer.util.forceRenderAllViews)[0] for _ in range(3))
    return (
        f"{name} | {api[1]:.1f} | {panel[1]:.1f} | {panel[1] / api[1] - 1:.0%} | {panel[0]:.1f} | "
        f"{statistics.median(freezes):.2f} | {1000 * toggle:.0f} | {1000 * morph:.0f} | {1000 * drawing:.0f}"
    )


def main() -> None:
    print(COLUMNS)
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(sys.argv[1:], Path(scratch)):
            print(measure(*case), flush=True)


if __name__ == "__main__":
    try:
        main()
    except Exception:  # Slicer would stay open
        traceback.print_exc()
        slicer.util.exit(1)
    else:
        slicer.util.exit(0)
