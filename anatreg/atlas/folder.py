"""An atlas's folder. The atlas is built in a subfolder, and takes the place of an earlier one only when it is whole."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

from anatreg.cohort.resuming import tidy_folder
from anatreg.errors import InputError
from anatreg.files.reading import read_text
from anatreg.files.whole import check_folder

TEMPLATE, MODES, PAGE, SUBJECT_TABLE, MODE_TABLE = (
    "template.vtp",
    "modes.vtp",
    "atlas.html",
    "subjects.csv",
    "modes.csv",
)
STRUCTURES, MESHES, RESULTS, LANDMARKS, LANDMARK_TABLE = "template", "meshes", "results", "landmarks", "landmarks.csv"
INDEX, UNFINISHED = "atlas.json", "unfinished-atlas"
# The index is the first to leave and the last to arrive, so a folder that has one has the rest.
CONTENTS = (
    *(TEMPLATE, STRUCTURES, MESHES, RESULTS, MODES, MODE_TABLE, SUBJECT_TABLE, PAGE, LANDMARKS, LANDMARK_TABLE),
    INDEX,
)


def read_index(folder: Path) -> dict[str, Any]:
    """Empty if the folder holds no finished atlas."""
    if not (folder / INDEX).is_file():
        return {}
    try:
        index = dict(json.loads(read_text(folder / INDEX)))
    except (ValueError, TypeError):
        index = {}
    if "fingerprint" not in index:
        raise InputError(f"{folder / INDEX} is not from an atlas that anatreg built: choose another folder.")
    return index


@contextmanager
def new_atlas(folder: Path, fingerprint: str, overwrite: bool, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yields where to write. That is kept for resuming if the block is stopped, but not if it refuses its input."""
    staged = folder / UNFINISHED / fingerprint[:12]
    _check(folder, staged, overwrite, inputs)
    with tidy_folder(folder):
        staged.mkdir(parents=True, exist_ok=True)
        try:
            with tidy_folder(staged):
                yield staged
        except InputError:
            shutil.rmtree(staged)
            if not any(staged.parent.iterdir()):
                staged.parent.rmdir()
            raise
        _publish(staged, folder)


def _check(folder: Path, staged: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuses a folder where the atlas would replace an input, someone else's files, or another atlas unasked."""
    check_folder(folder)
    taken = [folder / name for name in (*CONTENTS, UNFINISHED) if (folder / name).exists()]
    for path in inputs:
        if any(path.resolve().is_relative_to(one.resolve()) for one in taken):
            raise InputError(f"{path} is an input, and the atlas would replace it: choose another folder.")
    if staged.exists() or set(taken) <= {staged.parent}:  # this run was allowed before, or nothing here is finished
        return
    if not (read_index(folder) or (folder / UNFINISHED).exists()):
        raise InputError(f"{taken[0]} is not from an atlas, and would be replaced: choose another folder.")
    if not overwrite:
        raise InputError(
            f"{folder} holds another atlas, of other subjects or options: choose another folder, or overwrite it."
        )


def _publish(staged: Path, folder: Path) -> None:
    """Moves the atlas up from `staged`, and drops what was stored for resuming."""
    # First, so that after a kill no stored step stands for a result that has already moved.
    leaving = staged.rename(staged.with_name(token_hex(4)))
    staged.mkdir()
    (earlier := leaving / "earlier").mkdir()
    for name in reversed(CONTENTS):
        if (folder / name).exists():
            (folder / name).rename(earlier / name)
    for name in CONTENTS:
        if (leaving / name).exists():
            (leaving / name).rename(folder / name)
    shutil.rmtree(folder / UNFINISHED)
