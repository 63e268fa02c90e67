"""The long part of a registration. It works on copies, so it can run on a thread while the scene changes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.files.report import report_of
from anatreg.progress import Progress, part_of, silent
from anatreg.scene import arrays
from anatreg.scene.error_map import ErrorMap
from anatreg.scene.fingerprints import Fingerprint
from anatreg.scene.landmark_pairs import LandmarkPair
from anatreg.scene.meshes import overlay_meshes
from anatreg.scene.pairing import Pairing, Side
from anatreg.scene.regions import Region
from anatreg.scene.scales import round_steps
from anatreg.scene.selection import Selection

if TYPE_CHECKING:
    from anatreg.quality.measures import Quality
    from anatreg.result import Result

HISTOGRAM_EDGES = 8
FINEST_BIN = 0.0003  # of the anatomy's size


@dataclass(frozen=True)
class Outcome:
    """All that a finished job puts into the scene."""

    result: "Result"
    report: dict[str, Any]
    histogram: dict[str, Any]
    moving_mesh: vtkPolyData
    fixed_mesh: vtkPolyData
    error_map: ErrorMap
    landmarks: list[LandmarkPair]
    start: list[list[float]] | None  # (4, 4) in RAS, from moving to fixed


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

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.pairing.sides

    def run(self, progress: Progress = silent) -> Outcome:
        progress("Starting", 0.0)
        from anatreg.registration import register  # importing torch takes seconds, so it belongs to the job

        pairing = self.region.cut_from_pairing(self.pairing) if self.region else self.pairing
        arguments: dict[str, Any] = self.arguments | self._landmark_arguments() | {"treat": pairing.treatments}
        result = register(pairing.kind, *pairing.sides, space="RAS", progress=_without_end(progress), **arguments)
        result = replace(result, unpaired=pairing.unpaired, notes=result.notes + pairing.notes)
        result.measure(part_of(progress, 0.85, 0.92))
        names = {role: ", ".join(self.names[side::2]) for side, role in enumerate(("moving", "fixed"))}
        report: dict[str, Any] = report_of(result) | names
        if self.start_name:
            report["settings"]["initial_transform"] = self.start_name
        progress("Drawing", 0.92)
        moving, fixed = overlay_meshes(result)
        progress("Estimating the error", 0.96)
        error_map = ErrorMap.around(arrays.aligned_box(moving, fixed), result)
        histogram = _histogram(result.quality, arrays.size_of(fixed))
        start: Any = self.arguments.get("initial_transform")
        start = np.asarray(start).tolist() if np.shape(start) == (4, 4) else None
        landmarks = self._with_residuals(result)
        progress("Done", 1.0)
        return Outcome(result, report, histogram, moving, fixed, error_map, landmarks, start)

    def _landmark_arguments(self) -> dict[str, Any]:
        """The engine takes one set. Where some guide, those that only check are measured here."""
        guides = [pair for pair in self.landmarks if pair.use != "check"]
        if not (pairs := guides or self.landmarks):
            return {}
        return {
            "moving_landmarks": np.array([pair.moving for pair in pairs]),
            "fixed_landmarks": np.array([pair.fixed for pair in pairs]),
            "landmark_use": "guide" if guides else "check",
        }

    def _with_residuals(self, result: "Result") -> list[LandmarkPair]:
        if not self.landmarks:
            return []
        landed = result.to_fixed([pair.moving for pair in self.landmarks])
        gaps = np.linalg.norm(landed - [pair.fixed for pair in self.landmarks], axis=1).tolist()
        return [replace(pair, residual=gap) for pair, gap in zip(self.landmarks, gaps, strict=True)]


def _without_end(progress: Progress) -> Progress:
    """The registration's own last report would say that the job is done."""
    part = part_of(progress, 0.0, 0.85)
    return lambda stage, done: part(stage, done) if done < 1 else None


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
