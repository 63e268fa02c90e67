"""Sets up .venv on first use, then runs `anatreg` or the tests in it.

python run.py demo           or any other anatreg command
python run.py test           further words go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = {
    "linux": "torch==2.13.0",  # the release that the tests and figures were run with
    "win32": "torch!=2.13.*",  # its licence files lie so deep that their paths pass Windows' 260 characters
}.get(sys.platform, "torch")  # on a Mac, the last release that has a wheel for it


def set_up(extras: str) -> None:
    stamp, wanted = ENVIRONMENT / f"installed{extras}", TORCH.encode() + (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; this takes a few minutes, once.", file=sys.stderr, flush=True)
    if not (ENVIRONMENT / "pyvenv.cfg").exists():  # an environment that is in use cannot be made again
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", TORCH, "--editable", f".{extras}"], cwd=ROOT, check=True)
    stamp.write_bytes(wanted)


def main(words: list[str]) -> int:
    if words[:1] == ["test"]:
        set_up("[test]")
        return subprocess.call([PYTHON, "-m", "pytest", *words[1:]], cwd=ROOT)
    set_up("")
    return subprocess.call([PYTHON, "-m", "anatreg", *words])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
