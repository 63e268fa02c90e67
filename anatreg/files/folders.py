"""Folders with a file for each structure, as TotalSegmentator writes them."""

from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.formats import IMAGES, MODELS, POINTS, is_dicom
from anatreg.files.names import loose_name
from anatreg.files.reading import known_extension

EXTENSIONS = ".seg.nrrd", ".seg.nhdr", *IMAGES, ".nhdr", ".mhd", *MODELS, *POINTS, ".swc"


def structure_files(folder: Path) -> dict[str, Path] | None:
    """By the name of each structure. None for a file, or for a folder of DICOM slices."""
    if not folder.is_dir():
        return None
    try:
        files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
        known = [path for path in files if known_extension(path, EXTENSIONS)]
        # A scan's folder may hold a few other files, and a segmentation's folder its RTSTRUCT.
        if sum(is_dicom(path) for path in files if path not in known) > len(known):
            return None
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
    found: dict[str, Path] = {}
    for path in known:
        if (other := found.setdefault(loose_name(structure_name(path)), path)) != path:
            raise InputError(f"{folder} has two files for {structure_name(other)!r}: {other.name} and {path.name}.")
    return {structure_name(path): path for path in known}


def structure_name(path: Path) -> str:
    """The file's name without its extension."""
    extension = known_extension(path, EXTENSIONS)
    return path.name[: -len(extension)] if extension else path.stem
