"""What lets a long run go on where it stopped."""

import hashlib
import json
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anatreg.files.reading import check_readable
from anatreg.files.whole import SCRATCH_PREFIX


def fingerprint_of(job: object) -> str:
    """Of nested lists and dicts. Files count by their contents, so a cohort can be moved or copied between runs."""
    return hashlib.sha256(json.dumps(job, sort_keys=True, default=_digest).encode()).hexdigest()


@contextmanager
def tidy_folder(output: Path) -> Iterator[None]:
    """Makes the folder for a run. If it is new and the run leaves nothing in it, it goes again."""
    is_new = not output.exists()
    output.mkdir(parents=True, exist_ok=True)
    _sweep(output)
    try:
        yield
    finally:
        _sweep(output)
        if is_new and not any(output.iterdir()):
            output.rmdir()


def _sweep(output: Path) -> None:
    """Removes what a worker was writing when it was killed."""
    for scratch in [*output.glob(f"{SCRATCH_PREFIX}*"), *output.glob(f"*/{SCRATCH_PREFIX}*")]:
        shutil.rmtree(scratch, ignore_errors=True)


def _digest(source: object) -> str:
    if not isinstance(source, Path):  # an image, a mesh or an array
        return hashlib.sha256(pickle.dumps(source)).hexdigest()
    from anatreg.files.folders import structure_files  # it loads ITK, which only a worker needs

    if files := structure_files(source):  # their names pair them
        return hashlib.sha256(ascii({name: _digest(one) for name, one in files.items()}).encode()).hexdigest()
    if source.is_dir():  # of DICOM slices
        return hashlib.sha256(
            str(sorted(_digest(one) for one in source.iterdir() if one.is_file())).encode()
        ).hexdigest()
    check_readable(source)
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
