"""Which file each input is carried into."""

from collections.abc import Sequence
from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.images import IMAGE_READERS
from anatreg.files.landmarks import POINT_READERS
from anatreg.files.models import MODEL_READERS
from anatreg.files.reading import known_extension, readable_extension
from anatreg.files.segments import loose_name

EXTENSIONS = (*IMAGE_READERS, *MODEL_READERS, *POINT_READERS)
ATTACHED = {".nhdr": ".nrrd", ".mhd": ".mha"}  # a header and its data could not be replaced in one step


def targets_of(sources: Sequence[Path], output: Path) -> list[Path]:
    """`output` is a file if it has the extension of one, and otherwise a folder for files of the same names."""
    extensions = [readable_extension(source, EXTENSIONS) for source in sources]
    if (wanted := known_extension(output, EXTENSIONS)) and not output.is_dir():
        if len(sources) > 1:
            raise InputError(f"{output} names one file, but there are {len(sources)} to carry: name a folder.")
        if wanted not in (possible := _outputs_for(extensions[0])):
            raise InputError(f"{sources[0]} can be written as {', '.join(possible)}, not as {wanted}.")
        return [output]
    targets = [
        output / (source.stem + ATTACHED[extension] if extension in ATTACHED else source.name)
        for source, extension in zip(sources, extensions, strict=True)
    ]
    names = [loose_name(target.name) for target in targets]
    for source, name in zip(sources, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"{source} has the name of another input, so they cannot go into one folder.")
    return targets


def _outputs_for(extension: str) -> list[str]:
    family = next((list(readers) for readers in (IMAGE_READERS, MODEL_READERS) if extension in readers), [extension])
    return [one for one in family if one not in ATTACHED]
