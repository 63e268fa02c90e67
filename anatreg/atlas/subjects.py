"""The subjects as given: their names, what they hold, and which one is the most typical."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import vtkmodules.util.pickle_support  # noqa: F401  (lets a mesh go to a worker)

from anatreg.cohort.file_names import file_name_for
from anatreg.errors import InputError
from anatreg.files.folders import structure_name
from anatreg.files.inputs import Side, load_named_structures
from anatreg.files.names import loose_name
from anatreg.files.segments import SegmentChoice
from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import area_vectors, arrays_of
from anatreg.points import Item

Subjects: TypeAlias = Sequence[Side] | Mapping[str, Side]
Survey: TypeAlias = dict[str, list[float] | None]
"""The measurements of each structure of one subject; None for one without faces."""

FEWEST_SUBJECTS = 3
ONLY_STRUCTURE = "shape"  # the name of a structure that each subject calls something else


@dataclass(frozen=True)
class Subject:
    name: str
    source: Side
    segment: SegmentChoice
    space: str

    @property
    def file_name(self) -> str:
        return file_name_for(self.name)

    @property
    def paths(self) -> list[Path]:
        sources = self.source.values() if isinstance(self.source, Mapping) else [self.source]
        return [one for one in sources if isinstance(one, Path)]

    def structures(self, names: Sequence[str] | None = None) -> dict[str, Structure]:
        """All, or those of the atlas under its `names`."""
        found, _ = load_named_structures(self.source, role=self.name, segment=self.segment, space=self.space)
        return found if names is None else picked(found, names)


def named_subjects(subjects: Subjects, segment: SegmentChoice, space: str) -> list[Subject]:
    if isinstance(subjects, str | PathLike):
        raise InputError(f"{subjects} is one path, and an atlas needs a list of at least {FEWEST_SUBJECTS} subjects.")
    sources = list(map(_with_paths, subjects.values() if isinstance(subjects, Mapping) else subjects))
    names = list(map(str, subjects)) if isinstance(subjects, Mapping) else _names(sources)
    if len(names) < FEWEST_SUBJECTS:
        given = ", ".join(str(one) if isinstance(one, Path) else name for name, one in zip(names, sources, strict=True))
        raise InputError(f"An atlas needs at least {FEWEST_SUBJECTS} subjects, and got only: {given or 'none'}.")
    named = [Subject(name, source, segment, space) for name, source in zip(names, sources, strict=True)]
    counts = Counter(one.file_name.casefold() for one in named)
    if repeated := [one.name for one in named if counts[one.file_name.casefold()] > 1]:
        raise InputError(f"Two subjects have the name {repeated[0]!r}: give each once, or rename one.")
    return named


def _with_paths(source: Any) -> Side:
    if isinstance(source, Mapping):
        return {str(name): _with_paths(one) for name, one in source.items()}
    return Path(source).expanduser() if isinstance(source, str | PathLike) else source


def _names(sources: Sequence[Side]) -> list[str]:
    """A file's own name, with the folders that tell it apart if another has the same."""
    paths = {
        index: Path(os.path.normpath(one.absolute())) for index, one in enumerate(sources) if isinstance(one, Path)
    }
    steps = {
        index: [*path.parent.parts[1:], path.name if path.is_dir() else structure_name(path)]
        for index, path in paths.items()
    }
    if len({one[-1] for one in steps.values()}) == len(steps):
        names = {index: one[-1] for index, one in steps.items()}
    else:
        common = set.intersection(*map(set, steps.values()))
        names = {index: "-".join(step for step in one if step not in common) or one[-1] for index, one in steps.items()}
    return [names.get(index, f"subject-{index + 1}") for index in range(len(sources))]


def survey(subject: Subject) -> dict[str, Survey]:
    return {"structures": {name: _measurements(one) for name, one in subject.structures().items()}}


def _measurements(structure: Structure) -> list[float] | None:
    """The logarithms of the surface's width along each of its own axes, and of the root of its area."""
    vertices, faces = arrays_of(surface_of(structure))
    if len(faces) < 2:
        return None
    areas = lengths_of(area_vectors(vertices, faces))
    variances = np.linalg.eigvalsh(np.cov(vertices[faces].mean(axis=1).T, aweights=areas, ddof=0))
    return (np.log([*variances.clip(1e-9 * areas.sum()), areas.sum()]) / 2).tolist()


def common_structures(surveys: Sequence[Survey]) -> list[str]:
    """Those that most subjects have. Where most hold just one, its name does not matter."""
    spellings = {loose_name(name): name for one in surveys for name in one}
    counts = Counter(loose_name(name) for one in surveys for name in one)
    names = [spellings[name] for name in sorted(counts) if counts[name] > len(surveys) / 2]
    if sum(len(one) == 1 for one in surveys) > len(surveys) / 2 and len(names) != 1:
        return [ONLY_STRUCTURE]
    return names


def picked(found: Mapping[str, Item], names: Sequence[str]) -> dict[str, Item]:
    if len(found) == len(names) == 1:
        return dict(zip(names, found.values(), strict=True))
    values = {loose_name(name): one for name, one in found.items()}
    if list(names) == [ONLY_STRUCTURE] and ONLY_STRUCTURE not in values:
        raise InputError(f"It holds several structures ({', '.join(found)}), where most subjects hold one.")
    if missing := [name for name in names if loose_name(name) not in values]:
        raise InputError(f"It lacks {', '.join(missing)}, which most subjects have.")
    return {name: values[loose_name(name)] for name in names}


def most_typical(surveys: Mapping[str, Survey]) -> str:
    """The subject whose measurements are nearest to the median ones, of those that have surfaces."""
    rows = {name: list(one.values()) for name, one in surveys.items() if None not in one.values()}
    if not rows:
        raise InputError("An atlas needs at least one subject that is a mask or a mesh, not only points or lines.")
    table = np.reshape(np.array(list(rows.values())), (len(rows), -1))
    return list(rows)[np.abs(table - np.median(table, axis=0)).sum(axis=1).argmin()]
