"""The frames of a sequence, from whatever the user gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.folders import EXTENSIONS
from anatreg.files.formats import format_of, is_image
from anatreg.files.grid import Grid, layers_of
from anatreg.files.images import as_volume, read_image
from anatreg.files.inputs import Side, load_named_structures
from anatreg.files.names import loose_name
from anatreg.files.reading import known_extension
from anatreg.files.segments import SegmentChoice, declared_segments
from anatreg.geometry.anatomy import Parts
from anatreg.geometry.structure import Structure
from anatreg.progress import Progress, part_of

FEWEST_FRAMES, MOST_FRAMES = 3, 200

Frames: TypeAlias = Sequence[Side] | str | PathLike[str] | sitk.Image


@dataclass(frozen=True)
class Frame:
    name: str  # for messages
    parts: Parts  # with the first frame's names, in its order
    notes: list[str]


def load_frames(frames: Frames, segment: SegmentChoice, space: str, progress: Progress) -> list[Frame]:
    sides, loaded = _listed(frames), list[Frame]()
    for number, (name, side) in enumerate(sides):
        own = part_of(progress, number / len(sides), (number + 1) / len(sides))
        own("Reading", 0.0)
        try:
            parts, notes = load_named_structures(
                side, role=f"frame {number}", segment=segment, space=space, progress=own
            )
        except InputError as error:
            raise InputError(f"In {name}: {error}") if name not in str(error) else error from None
        notes += [note for part in parts.values() for note in part.notes]
        if loaded:
            parts = _like(loaded[0], name, parts)
        elif list(parts) == ["frame 0"]:
            parts = {"structure": parts["frame 0"]}
        loaded.append(Frame(name, parts, notes))
    paths = [str(side) for _, side in sides if isinstance(side, str | PathLike)]
    if paths == sorted(paths) != sorted(paths, key=_by_number):
        loaded[0].notes.append("The frames came in alphabetical order, which is not the order of their numbers.")
    return loaded


def _listed(frames: Frames) -> list[tuple[str, Side]]:
    """With their names."""
    owner = "The sequence"
    if isinstance(frames, Sequence) and not isinstance(frames, str) and len(frames) == 1:
        frames = frames[0] if isinstance(frames[0], str | PathLike | sitk.Image) else frames
    if isinstance(frames, str | PathLike):
        owner = str(path := Path(frames).expanduser())
        frames = _entries(path) if path.is_dir() else read_image(path) if is_image(format_of(path)) else [path]
    if isinstance(frames, sitk.Image):
        image = as_volume(owner, frames)
        _check_count(owner, 1 if declared_segments(image) else image.GetNumberOfComponentsPerPixel())
        grid, layers = Grid.of(image), layers_of(image)
        return [
            (f"frame {k} of {owner.replace('The s', 'the s', 1)}", grid.image(layers[..., k]))
            for k in range(layers.shape[3])
        ]
    if isinstance(frames, Mapping) or not hasattr(frames, "__len__"):
        raise InputError("The frames must be a list of inputs, a folder of them, or one 4D image.")
    _check_count(owner, len(frames))
    return [(str(one) if isinstance(one, str | PathLike) else f"frame {k}", one) for k, one in enumerate(frames)]


def _entries(folder: Path) -> list[Path]:
    """Its folders if it has any, and otherwise its files, in the order of their numbers."""
    try:
        entries = sorted((one for one in folder.iterdir() if not one.name.startswith(".")), key=_by_number)
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
    files = [one for one in entries if known_extension(one, EXTENSIONS)]
    return [one for one in entries if one.is_dir()] or files


def _by_number(path: str | Path) -> list[int | str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", str(path)))]


def _check_count(owner: str, count: int) -> None:
    if not FEWEST_FRAMES <= count <= MOST_FRAMES:
        frames = "frame" if count == 1 else "frames"
        raise InputError(f"{owner} has {count} {frames}, but a sequence needs {FEWEST_FRAMES} to {MOST_FRAMES}.")


def _like(first: Frame, name: str, parts: Parts) -> dict[str, Structure]:
    """A lone model or mask is named for its file, so it needs no namesake."""
    if len(first.parts) == len(parts) == 1:
        return dict(zip(first.parts, parts.values(), strict=True))
    by_name = {loose_name(key): part for key, part in parts.items()}
    if by_name.keys() != set(map(loose_name, first.parts)):
        raise InputError(
            f"The structures of {name} ({', '.join(parts)}) are not those of {first.name} ({', '.join(first.parts)})."
        )
    return {key: by_name[loose_name(key)] for key in first.parts}
