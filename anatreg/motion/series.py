"""What the registration of a sequence gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from anatreg.files.inputs import Source, load_structure
from anatreg.files.landmarks import LandmarkSource, load_landmarks
from anatreg.files.names import loose_name
from anatreg.geometry.anatomy import Anatomy
from anatreg.motion.curves import Curves, curves_of
from anatreg.motion.envelope import swept
from anatreg.motion.following import BodyMotion
from anatreg.motion.saving import check_series_folder, write_series
from anatreg.motion.warps import composed
from anatreg.options import Options
from anatreg.pose.bodies import Body
from anatreg.progress import Progress, part_of, silent
from anatreg.result import Result
from anatreg.transform.blending import blended
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Warp


@dataclass(frozen=True, eq=False)
class Series:
    """`series[k]` is a `Result` from frame 0 to frame k. Its transform is made on first use."""

    names: tuple[str, ...]  # of the frames
    cyclic: bool
    spoilt: dict[int, list[str]]  # by frame: the structures whose motion there was taken from the other frames
    notes: tuple[str, ...]
    options: Options
    device: str
    space: str
    seconds: dict[str, float]  # by stage, for all frames
    _pairs: list[tuple[Anatomy, Anatomy]] = field(repr=False)
    _motions: list[BodyMotion] = field(repr=False)
    _results: dict[int, Result] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Result]:
        return (self[frame] for frame in range(len(self)))

    def __getitem__(self, frame: int) -> Result:
        return self.between(0, frame)

    def results(self, progress: Progress = silent) -> list[Result]:
        """`list(series)`, with progress and cancelling."""
        count = len(self)
        found = [self.between(0, k, part_of(progress, k / count, (k + 1) / count)) for k in range(count)]
        progress("Done", 1.0)
        return found

    def between(self, moving: int, fixed: int, progress: Progress = silent) -> Result:
        """From any frame to any other."""
        moving, fixed = range(len(self))[moving], range(len(self))[fixed]
        if not moving and fixed in self._results:
            return self._results[fixed]
        progress("Making the transforms", 0.0)
        sides = (self._pairs[moving][1], self._pairs[fixed][1]) if moving else self._pairs[fixed]
        supports = [motion.supports[frame] for motion in self._motions for frame in (fixed, moving)]
        result = Result(
            "register",
            *sides,
            Warp(np.eye(4)) if moving == fixed else self._warp(moving, fixed, progress),
            self.options,
            self.device,
            {stage: seconds / len(self) for stage, seconds in self.seconds.items()},
            notes=self.notes,
            space=self.space,
            pose=min(supports, key=lambda one: one.log_odds),
        )
        if not moving:
            self._results[fixed] = result
        return result

    def tracks(self, points: ArrayLike) -> np.ndarray:
        """(frames, ..., 3): where points (..., 3) of frame 0 lie in each frame."""
        return np.array([result.to_fixed(points) for result in self])

    @cached_property
    def curves(self) -> dict[str, Curves]:
        """The volume and strain of each structure, by name."""
        return curves_of(list(self))

    def envelope(self, structure: Source) -> sitk.Image:
        """A mask of all that a structure of frame 0 sweeps. Give the name of one in the frames, or any input."""
        own = {loose_name(name): one for name, one in self._pairs[0][0].parts.items()}
        if isinstance(structure, str) and loose_name(structure) in own:
            structure = own[loose_name(structure)]
        loaded = load_structure(structure, role="swept", space=self.space)
        return swept(loaded, [result.warp for result in self], self.cyclic)

    def save(
        self,
        folder: str | PathLike[str],
        *,
        points: LandmarkSource | None = None,
        envelope: Source | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> None:
        """Writes the transforms, the curves and a report, with the tracks of `points` and the `envelope` if given."""
        check_series_folder(Path(folder), overwrite)
        marks = None if points is None else load_landmarks(points, "tracked", self.space)
        results = self.results(part_of(progress, 0.0, 0.3))
        mask = None if envelope is None else self.envelope(envelope)
        for number, result in enumerate(results[1:], 1):
            result.measure(part_of(progress, *(0.3 + 0.6 * done / len(self) for done in (number - 1, number))))
        about = {"cyclic": self.cyclic, "notes": list(self.notes), "seconds": self.seconds}
        progress("Writing", 0.9)
        write_series(Path(folder), overwrite, results, self.names, self.spoilt, about, self.curves, marks, mask)
        progress("Done", 1.0)

    def _warp(self, moving: int, fixed: int, progress: Progress) -> Warp:
        warps = [composed(one.onward[moving], inverted(one.onward[fixed])) for one in self._motions]
        if len(warps) == 1:
            return warps[0]
        bodies = [Body(one.frames[moving], one.frames[fixed]) for one in self._motions]
        regions = [body.region(warp) for body, warp in zip(bodies, warps, strict=True)]
        return Warp(np.eye(4), blended(warps, regions, progress))
