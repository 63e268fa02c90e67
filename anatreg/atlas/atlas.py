"""What building an atlas gives."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.atlas import folder as layout
from anatreg.atlas.entries import LEFT_OUT, Entry
from anatreg.atlas.fitting import register_template
from anatreg.atlas.statistics import Modes, aligned_shapes, principal_modes
from anatreg.atlas.subjects import Subject
from anatreg.atlas.template import STRUCTURE_ARRAY, Template
from anatreg.errors import InputError
from anatreg.files.arrays import point_array
from anatreg.files.carrying.directed_warp import DirectedWarp
from anatreg.files.exports import as_text, write_csv
from anatreg.files.landmarks import POINT_READERS
from anatreg.files.models import read_model
from anatreg.files.outputs import TRANSFORM
from anatreg.files.reading import readable_extension
from anatreg.files.transforms import read_transform
from anatreg.files.whole import check_file, whole_files
from anatreg.geometry.triangles import arrays_of, vertices_of
from anatreg.result import Result
from anatreg.space import to_lps
from anatreg.transform.warp import Warp


class Atlas:
    """A finished atlas, read from its folder as it is needed. Points and meshes are in `space`.

    A subject goes by its place in the list that was given, or by its name. In arrays, one that was left out is NaN.
    """

    def __init__(self, folder: Path, subjects: Sequence[Subject], options: Mapping[str, Any]) -> None:
        self.folder, self.space, self.names = folder, subjects[0].space, [one.name for one in subjects]
        self._subjects, self._options, self._index = subjects, options, layout.read_index(folder)
        entries = {one["name"]: Entry(**one) for one in self._index["subjects"]}
        self.entries = [entries[name] for name in self.names]
        self.kept = [index for index, one in enumerate(self.entries) if one.status != LEFT_OUT]
        self.left_out = {one.name: one.reason for one in self.entries if one.status == LEFT_OUT}
        self.structures: list[str] = self._index["structures"]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, key: int | str) -> Result:
        """From the template (moving) to the subject (fixed).

        A result holds its subject's anatomy, too much to keep for hundreds. So it is made anew, around the transform
        that the atlas stored.
        """
        subject = self._subject(key)
        return replace(register_template(self._template, subject, self._options), warp=self._warp(subject))

    @property
    def template(self) -> vtkPolyData:
        """The mean shape."""
        return self._template.model(space=self.space)

    def mesh(self, key: int | str) -> vtkPolyData:
        """The template's mesh on one subject, in that subject's own coordinates."""
        return self._template.model(self._vertices(self._subject(key)), self.space)

    @cached_property
    def modes(self) -> Modes:
        shapes = np.array([self._vertices(self._subjects[index]) for index in self.kept])
        modes = principal_modes(
            aligned_shapes(shapes, self._template, self._index["ignore_size"]), self._template.areas
        )
        scores = np.full((len(self), modes.scores.shape[1]), np.nan)
        scores[self.kept] = modes.scores
        mean, vectors = to_lps(modes.mean, self.space), to_lps(modes.vectors, self.space)
        return replace(modes, mean=mean, vectors=vectors, scores=scores)

    def carry(self, points: ArrayLike) -> np.ndarray:
        """(subjects, N, 3): where (N, 3) points on or in the template lie in each subject."""
        points = point_array("The points to carry", points)
        carried = np.full((len(self), *points.shape), np.nan)
        for index in self.kept:
            carried[index] = DirectedWarp(self._warp(self._subjects[index]), "fixed", self.space).forth(points)
        return carried

    def carry_landmarks(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a copy of the file for each subject into the atlas's folder, and one table of them all."""
        extension = readable_extension(path := Path(path).expanduser(), tuple(POINT_READERS))
        landmarks = POINT_READERS[extension](path)
        if not np.isfinite(positions := landmarks.positions).any():
            raise InputError(f"{path} holds no landmarks.")
        subjects, folder = [self._subjects[index] for index in self.kept], self.folder / layout.LANDMARKS
        files = [subject.file_name + extension for subject in subjects]
        for target in (self.folder / layout.LANDMARK_TABLE, *(folder / file for file in files)):
            check_file(target, overwrite, [path])
        rows = [["subject", "label", "l", "p", "s"]]
        with whole_files(folder, files, overwrite) as staging:
            for subject, file in zip(subjects, files, strict=True):
                move = DirectedWarp(self._warp(subject), "fixed").forth
                landmarks.write_moved(staging / file, move)
                rows += [
                    [as_text(subject.name), as_text(label or str(number)), *(f"{one:.9g}" for one in point)]
                    for number, (label, point) in enumerate(zip(landmarks.labels, move(positions), strict=True), 1)
                    if np.isfinite(point).all()
                ]
        write_csv(self.folder / layout.LANDMARK_TABLE, rows)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Copies the atlas's files to `folder`."""
        inputs = [path for one in self._subjects for path in one.paths]
        with layout.new_atlas(Path(folder).expanduser(), self._index["fingerprint"], overwrite, inputs) as staged:
            for source in filter(Path.exists, (self.folder / name for name in layout.CONTENTS)):
                if source.is_dir():
                    shutil.copytree(source, staged / source.name, dirs_exist_ok=True)
                else:
                    shutil.copy(source, staged)

    @cached_property
    def _template(self) -> Template:
        model, _ = read_model(self.folder / layout.TEMPLATE, ".vtp")
        numbers = model.GetPointData().GetArray(STRUCTURE_ARRAY)
        parts = vtk_to_numpy(numbers) - 1 if numbers else np.zeros(model.GetNumberOfPoints(), int)
        vertices, faces = arrays_of(model)
        return Template(vertices, faces.copy(), parts, tuple(self.structures))

    def _subject(self, key: int | str) -> Subject:
        subject = (
            dict(zip(self.names, self._subjects, strict=True))[key] if isinstance(key, str) else self._subjects[key]
        )
        if subject.name in self.left_out:
            raise InputError(f"{subject.name} was left out of the atlas. {self.left_out[subject.name]}")
        return subject

    def _vertices(self, subject: Subject) -> np.ndarray:
        return vertices_of(read_model(self.folder / layout.MESHES / f"{subject.file_name}.vtp", ".vtp")[0])

    def _warp(self, subject: Subject) -> Warp:
        path = self.folder / layout.RESULTS / subject.file_name / TRANSFORM
        if not isinstance(warp := read_transform(path), Warp):
            raise InputError(f"{path} is not the transform that the atlas stored.")
        return warp
