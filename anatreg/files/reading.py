"""Opening a file that the user names."""

from collections.abc import Iterable
from pathlib import Path

from anatreg.errors import InputError


def check_readable(path: Path, or_folder: bool = False) -> None:
    try:
        if not (or_folder and path.is_dir()):
            path.open("rb").close()  # the system names the cause better than the readers do
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def known_extension(path: Path, extensions: Iterable[str]) -> str | None:
    return next((known for known in extensions if path.name.lower().endswith(known)), None)


def readable_extension(path: Path, extensions: tuple[str, ...]) -> str:
    """Refuses a file that cannot be opened or is of an unknown type."""
    check_readable(path)
    if extension := known_extension(path, extensions):
        return extension
    raise InputError(f"{path} is not of a type that can be read ({', '.join(extensions)}).")


def read_text(path: Path) -> str:
    check_readable(path)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text: save it as UTF-8 (in a spreadsheet, "CSV UTF-8").') from error
