"""Which file each input is carried into."""

from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from anatreg.errors import InputError
from anatreg.files.formats import IMAGES, MODELS, POINTS, format_of, is_image
from anatreg.files.reading import known_extension


def targets_of(sources: Sequence[Path], output: Path) -> list[Path]:
    """`output` is a file if it has the extension of one, and otherwise a folder for files of the same names."""
    formats = [format_of(source) for source in sources]
    if ".swc" in formats:
        raise InputError(f"{sources[formats.index('.swc')]} is an SWC file, which cannot be carried.")
    if (
        wanted := known_extension(output, (*IMAGES, *MODELS, *POINTS, ".nhdr", ".mhd", ".dcm"))
    ) and not output.is_dir():
        if len(sources) > 1:
            raise InputError(f"{output} names one file, but there are {len(sources)} to carry: name a folder.")
        if wanted not in (possible := IMAGES if is_image(formats[0]) else MODELS if formats[0] in MODELS else formats):
            raise InputError(f"{sources[0]} can be written as {', '.join(possible)}, not as {wanted}.")
        return [output]
    targets = [output / _name(source, one) for source, one in zip(sources, formats, strict=True)]
    names = [normalize("NFC", target.name).casefold() for target in targets]
    for source, name in zip(sources, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"{source} has the name of another input, so they cannot go into one folder.")
    return targets


def _name(source: Path, file_format: str) -> str:
    if file_format in IMAGES or not is_image(file_format):
        return source.name
    stem = source.stem if source.suffix[1:2].isalpha() else source.resolve().name  # a DICOM UID has dots too
    return stem + (".mha" if source.suffix.lower() == ".mhd" else ".nrrd")
