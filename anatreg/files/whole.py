"""Makes files appear whole or not at all: they are written in a hidden folder on the same disk, then renamed."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from anatreg.errors import InputError

SCRATCH_PREFIX = ".anatreg-partial-"


def check_folder(folder: Path) -> None:
    """Refuses a folder that cannot be made or written to. It leaves nothing, so it can run before the work does."""
    try:
        nearest = _nearest_existing(folder)
        if not nearest.is_dir():
            raise InputError(f"{folder} cannot be a folder, as {nearest} is a file.")
        with _scratch_in(nearest) as scratch:
            (scratch / "probe").write_bytes(b"0")  # an empty file fits on a full disk
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}.") from error


def check_file(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuses a path that is an input under any name, or, without `overwrite`, that is taken."""
    check_folder(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder, so no file can be written there.")
    if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
        raise InputError(f"{path} is an input, and inputs are never overwritten: choose another output.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists: choose another output, or ask to overwrite it.")


@contextmanager
def whole_files(folder: Path, names: Sequence[str], overwrite: bool = True) -> Iterator[Path]:
    """Yields an empty folder in which to write `names`. They reach `folder` only if the block ends well.

    A new folder appears in one step. In an existing one all the earlier files leave before any new one arrives, and
    the last name is the first to leave and the last to arrive, so even after a kill it vouches for the others.
    Without `overwrite`, a name that another run has taken in the meantime is an error.
    """
    try:
        with _scratch_in(_nearest_existing(folder)) as scratch:
            (new := scratch / "new").mkdir()
            yield new
            for name in names:
                with (new / name).open("r+b") as file:
                    os.fsync(file.fileno())  # a network disk may not report that it is full until now
            if folder.exists():
                _exchange(folder, new, scratch, names, overwrite)
            else:
                folder.resolve().parent.mkdir(parents=True, exist_ok=True)
                new.rename(folder.resolve())
    except FileExistsError as error:
        raise InputError(f"Another run has written to {folder} meanwhile: choose another output.") from error
    except OSError as error:
        place = folder / names[0] if len(names) == 1 else folder
        raise OSError(f"{place} could not be written: {error.strerror or error}.") from error


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields where to write. It has the same name as `path`, since libraries choose the format by that."""
    with whole_files(path.parent, [path.name]) as staging:
        yield staging / path.name


@contextmanager
def read_back() -> Iterator[None]:
    """For a block that writes with ITK or VTK and then reads the file, as they can cut one short without a word."""
    try:
        yield
    except (RuntimeError, InputError) as error:
        raise OSError("it came out incomplete, so the disk may be full") from error


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """On Windows `tempfile` retries an unwritable folder for hours, and its private permissions follow the files."""
    scratch = folder / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}"
    try:
        scratch.mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _nearest_existing(folder: Path) -> Path:
    return next(place for place in (folder.resolve(), *folder.resolve().parents) if place.exists())


def _exchange(folder: Path, new: Path, earlier: Path, names: Sequence[str], overwrite: bool) -> None:
    if overwrite and len(names) == 1:
        (new / names[0]).replace(folder / names[0])
        return
    leaving = [
        (folder / name, earlier / f"earlier-{name}")
        for name in reversed(names)
        if overwrite and (folder / name).is_file()
    ]
    with ExitStack() as undo:
        for source, target in [*leaving, *((new / name, folder / name) for name in names)]:
            target.touch(exist_ok=False)  # of two runs, only one can claim the name
            undo.callback(_move_back, source, target)  # first, since Ctrl-C can land just after the move
            source.replace(target)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        target.replace(source)
    target.unlink(missing_ok=True)
