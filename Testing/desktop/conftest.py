"""Starts desktop Slicer: the one that SLICER_EXECUTABLE names, or else `Slicer` on the PATH."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MODULE_FOLDERS = [HERE.parents[1] / name for name in ("VesselRegistration", "ShapeRegistration")]
LONGEST_SESSION = 900  # seconds


@pytest.fixture(scope="session")
def run_in_slicer(tmp_path_factory):
    """Runs files of checks from in_slicer/, and returns what `in_slicer/run.py` reports."""
    executable = os.environ.get("SLICER_EXECUTABLE") or shutil.which("Slicer")
    if not executable:
        pytest.skip("needs desktop Slicer: set SLICER_EXECUTABLE, or put Slicer on the PATH")
    needs_screen = sys.platform == "linux" and not os.environ.get("DISPLAY")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24"] if needs_screen else []

    def run(checks, module_folders=MODULE_FOLDERS, options=()):
        folder = tmp_path_factory.mktemp("slicer")
        report, log = folder / "report.json", folder / "log.txt"
        command = [
            *screen,
            executable,
            "--no-splash",
            "--testing",
            *options,
            "--additional-module-paths",
            *module_folders,
        ]
        command += ["--python-script", HERE / "in_slicer" / "run.py", report, *checks]
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
            try:
                process.wait(LONGEST_SESSION)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)  # the launcher and the screen too
        assert process.returncode == 0 and report.exists(), log.read_text(errors="replace")[-4000:]
        return json.loads(report.read_text())

    return run
