"""The long part of a registration. It works on copies, so it can run on a thread while the scene changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.files.landmarks import LandmarkList
from anatreg.files.report import report_of
from anatreg.progress import Progress, part_of, silent
from anatreg.scene import arrays
from anatreg.scene.error_map import ErrorMap
from anatreg.scene.fingerprints import Fingerprint
from anatreg.scene.landmark_pairs import LandmarkPair
from anatreg.scene.meshes import Drawing, drawings_of, overlay_meshes
from anatreg.scene.pairing import Pairing, Side
from anatreg.scene.regions import Region
from anatreg.scene.scales import round_steps
from anatreg.scene.selection import Selection
from anatreg.scene.transforms import warp_of
from anatreg.space import flip_points

if TYPE_CHECKING:
    from anatreg.quality.measures import Quality
    from anatreg.result import Result

HISTOGRAM_EDGES = 8
FINEST_BIN = 0.0003  # of the anatomy's size


@dataclass(frozen=True)
class Fit:
    """Enough to show where the moving side went. Judging that takes longer than a refit does."""

    result: "Result"
    drawings: list[Drawing]
    aligned: np.ndarray  # the moving drawing's vertices on the fixed side, in LPS

    @classmethod
    def of(cls, result: "Result", known: Sequence[Drawing]) -> "Fit":
        drawings = drawings_of(result, known)
        return cls(result, drawings, result.warp.to_fixed(drawings[0].vertices))


@dataclass(frozen=True)
class Outcome:
    """All that a finished job puts into the scene, and what the next correction can use again."""

    result: "Result"
    report: dict[str, Any]
    histogram: dict[str, Any]
    moving_mesh: vtkPolyData
    fixed_mesh: vtkPolyData
    error_map: ErrorMap
    landmarks: list[LandmarkPair]
    start: list[list[float]] | None  # (4, 4) in RAS, from moving to fixed
    drawings: list[Drawing]


@dataclass(frozen=True)
class Job:
    """`run` must not touch any of its nodes."""

    pairing: Pairing
    selections: tuple[Selection, ...]  # moving and fixed, and so on for each further pair
    names: tuple[str, ...]  # of the selections
    arguments: dict[str, Any]  # for `register`
    nodes: dict[str, Any]  # landmark lists, scans and the left-out region, by their role in the result
    fingerprints: list[Fingerprint]
    landmarks: list[LandmarkPair]
    start_name: str | None = None  # of the initial transform, if it was given as a node
    region: Region | None = None  # to leave out
    corrects: Any = None  # the node of the result that this job corrects
    earlier: Outcome | sitk.Transform | None = None  # what the fit goes on from
    drawings: tuple[Drawing, ...] = ()  # which need not be made again for the same anatomy

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.pairing.sides

    def run(self, progress: Progress = silent) -> Outcome:
        outcome = self.outcome_of(self.fit(part_of(progress, 0.0, 0.75)), part_of(progress, 0.75, 1.0))
        progress("Done", 1.0)
        return outcome

    def fit(self, progress: Progress = silent) -> Fit:
        result = self.register(part_of(progress, 0.0, 0.9))
        progress("Drawing", 0.9)
        return Fit.of(result, self.drawings)

    def register(self, progress: Progress = silent) -> "Result":
        progress("Starting", 0.0)
        from anatreg.registration import register  # importing torch takes seconds, so it belongs to the job

        pairing = self.region.cut_from_pairing(self.pairing) if self.region else self.pairing
        arguments: dict[str, Any] = self.arguments | self._landmark_arguments() | {"treat": pairing.treatments}
        if self.earlier is not None:
            arguments["start_from"] = (
                self.earlier.result if isinstance(self.earlier, Outcome) else warp_of(self.earlier)
            )
        result = register(pairing.kind, *pairing.sides, space="RAS", progress=without_end(progress), **arguments)
        return replace(result, unpaired=pairing.unpaired, notes=result.notes + pairing.notes)

    def outcome_of(self, fit: Fit, progress: Progress = silent) -> Outcome:
        result, drawings = fit.result, fit.drawings
        result.measure(part_of(progress, 0.0, 0.5))
        names = {role: ", ".join(self.names[side::2]) for side, role in enumerate(("moving", "fixed"))}
        report: dict[str, Any] = report_of(result) | names
        if self.start_name:
            report["settings"]["initial_transform"] = self.start_name
        progress("Drawing", 0.5)
        moving, fixed = overlay_meshes(result, drawings, fit.aligned)
        progress("Estimating the error", 0.7)
        error_map = ErrorMap.around(
            arrays.aligned_box(moving, fixed), result, arrays.get(moving, arrays.EXPECTED_ERROR)
        )
        histogram = _histogram(result.quality, arrays.size_of(fixed))
        start: Any = self.arguments.get("initial_transform")
        start = np.asarray(start).tolist() if np.shape(start) == (4, 4) else None
        return Outcome(result, report, histogram, moving, fixed, error_map, self._judged(result), start, drawings)

    @property
    def _given_landmarks(self) -> list[LandmarkPair]:
        """The engine takes one set. Where some guide, those that only check are measured here."""
        return [pair for pair in self.landmarks if pair.use != "check"] or self.landmarks

    def _landmark_arguments(self) -> dict[str, Any]:
        if not (pairs := self._given_landmarks):
            return {}
        names = [pair.name for pair in pairs]
        return {
            f"{side}_landmarks": LandmarkList(side, names, flip_points([getattr(pair, side) for pair in pairs]))
            for side in ("moving", "fixed")
        } | {"landmark_use": "check" if pairs[0].use == "check" else "guide"}

    def _judged(self, result: "Result") -> list[LandmarkPair]:
        if not self.landmarks:
            return []
        landed = result.to_fixed([pair.moving for pair in self.landmarks])
        gaps = np.linalg.norm(landed - [pair.fixed for pair in self.landmarks], axis=1).tolist()
        rows = {id(pair): row for pair, row in zip(self._given_landmarks, result.quality.landmarks, strict=True)}
        return [
            replace(pair, residual=gap, left_out=row.left_out if row else None, disagrees=bool(row and row.disagrees))
            for pair, gap, row in zip(self.landmarks, gaps, map(rows.get, map(id, self.landmarks)), strict=True)
        ]


def without_end(progress: Progress) -> Progress:
    """The registration's own last report would say that the job is done."""
    return lambda stage, done: progress(stage, done) if done < 1 else None


def _histogram(quality: "Quality", size: float) -> dict[str, Any]:
    """The share of both sides' samples below each edge and above the one before, and last the share above all."""
    edges = round_steps(FINEST_BIN * size, HISTOGRAM_EDGES)
    histogram = {"edges": edges}
    for when in ("before", "after"):
        distances = np.concatenate([getattr(side, when) for side in (quality.moving, quality.fixed)])
        histogram[when] = (
            np.bincount(np.digitize(distances, edges), minlength=len(edges) + 1) / len(distances)
        ).tolist()
    return histogram
