import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_and_runs_away_from_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "anatreg", source / "anatreg", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE.txt"):
        shutil.copy(ROOT / name, source)
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *options, source], check=True)

    def files(folder):
        return {path.relative_to(folder) for path in (folder / "anatreg").rglob("*.*")}

    assert files(site) == files(source)
    script = "import sys, anatreg.cli as cli; print(cli.__file__); sys.exit(cli.main(['demo']))"
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(str(site))
    report = json.loads((tmp_path / "anatreg-demo/shape/report.json").read_text("utf-8"))
    assert report["after"]["landmark_error"] < 0.2 * report["before"]["landmark_error"]
