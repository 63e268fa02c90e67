"""Reference cases: folders with a case.json, the two files that it names, and true point pairs in truth.csv."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.files.inputs import Source
from anatreg.files.sides import load_sides, load_whole_sides
from anatreg.geometry.anatomy import Anatomy, Parts, mixed_anatomies
from anatreg.points import PointPairs
from anatreg.progress import silent
from anatreg.registration import EXTRACTORS

Map = Callable[[np.ndarray], np.ndarray]
"""From (N, 3) points to where they go."""


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    kind: str  # "vessels", "shape" or "register"
    sources: tuple[Source, Source]  # moving, then fixed, as in every pair here
    truth: PointPairs | None

    @classmethod
    def read(cls, folder: Path) -> "Case":
        description, truth = json.loads((folder / "case.json").read_text()), None
        if (folder / "truth.csv").exists():
            truth = PointPairs(*np.hsplit(np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1, ndmin=2), 2))
        files = folder / description["moving"], folder / description["fixed"]
        return cls(folder.name, description["kind"], files, truth)

    @cached_property
    def inputs(self) -> tuple[Parts, Parts]:
        if self.kind not in EXTRACTORS:
            return load_whole_sides(*self.sources, (None, None), "LPS", silent)[:2]
        return load_sides(*self.sources, (None, None), False, "LPS")[:2]

    @cached_property
    def anatomies(self) -> tuple[Anatomy, Anatomy]:
        return self.extract()

    @property
    def is_bare(self) -> bool:
        """Whether it is only points, with no voxels, lines or faces."""
        data = next(iter(self.inputs[0].values())).data
        return isinstance(data, vtkPolyData) and not data.GetNumberOfLines() + data.GetNumberOfPolys()

    def extract(self) -> tuple[Anatomy, Anatomy]:
        return EXTRACTORS.get(self.kind, mixed_anatomies)(*self.inputs, silent)

    def error(self, to_moving: Map, most: int | None = None) -> float:
        """The mean distance from the mapped fixed truth points, or from `most` of them, to their moving partners."""
        assert self.truth is not None
        fixed, moving = thinned(self.truth.fixed, most), thinned(self.truth.moving, most)
        return float(np.linalg.norm(to_moving(fixed) - moving, axis=1).mean())


def read_cases(data: Path, words: Sequence[str] = ()) -> list[Case]:
    """The cases in `data`/cases that have true pairs, and if there are `words`, one of them in their name."""
    folders = [path.parent for path in sorted(data.glob("cases/*/truth.csv"))]
    cases = [Case.read(folder) for folder in folders if not words or any(word in folder.name for word in words)]
    if not cases:
        raise SystemExit(f"{data / 'cases'} holds no such case.")
    return cases


def thinned(values: np.ndarray, most: int | None) -> np.ndarray:
    """Rows at equal steps. Samples come in order along a vessel or across a surface, so these are evenly spread."""
    return values if most is None or len(values) <= most else values[np.linspace(0, len(values) - 1, most).astype(int)]
