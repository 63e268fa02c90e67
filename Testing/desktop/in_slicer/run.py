"""Slicer runs this with a report's path and the names of files of checks."""

import json
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import slicer

import anatreg

HERE = Path(__file__).parent
sys.path += [str(HERE), str(HERE.parents[1] / "scene")]
report, *names = sys.argv[1:]
failures, unhandled = {}, []
sys.excepthook = lambda *error: unhandled.extend(traceback.format_exception(*error))  # Qt and VTK swallow these

for name in names:
    for title, check in vars(import_module(name)).items():
        if title.startswith("check_"):
            start = time.perf_counter()
            try:
                with tempfile.TemporaryDirectory() as folder:
                    check(*[Path(folder)] * check.__code__.co_argcount)
                slicer.mrmlScene.Clear()
            except Exception:
                unhandled.append(traceback.format_exc())
            failures[f"{name}.{title}"] = "".join(unhandled)
            unhandled.clear()
            print(f"{title}: {time.perf_counter() - start:.1f} s")

about = {"slicer_home": slicer.app.slicerHome, "package": anatreg.__file__}
Path(report).write_text(json.dumps(about | {"failures": failures}))
