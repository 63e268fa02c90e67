"""The long part of a registration. It works on copies, so it can run on a thread while the scene changes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.files.report import report_of
from anatreg.geometry.structure import Structure
from anatreg.progress import Progress, part_of, silent
from anatreg.scene import arrays
from anatreg.scene.error_map import ErrorMap
from anatreg.scene.meshes import overlay_meshes
from anatreg.scene.scales import round_steps
from anatreg.scene.selection import Selection

if TYPE_CHECKING:
    from anatreg.quality.measures import Quality
    from anatreg.result import Result

HISTOGRAM_EDGES = 8
FINEST_BIN = 0.0003  # of the anatomy's size
Side = Structure | dict[str, Structure]


@dataclass(frozen=True)
class Outcome:
    """All that a finished job puts into the scene."""

    result: "Result"
    report: dict[str, Any]
    histogram: dict[str, Any]
    moving_mesh: vtkPolyData
    fixed_mesh: vtkPolyData
    error_map: ErrorMap


@dataclass(frozen=True)
class Job:
    kind: str
    selections: tuple[Selection, Selection]  # moving and fixed; `run` must not touch their nodes
    names: tuple[str, str]
    sides: tuple[Side, Side]
    landmark_nodes: tuple[Any, ...]
    arguments: dict[str, Any]  # for `register`
    start_node: Any = None  # the initial transform, if it was given as a node
    start_name: str | None = None

    def run(self, progress: Progress = silent) -> Outcome:
        progress("Starting", 0.0)
        from anatreg.registration import register  # importing torch takes seconds, so it belongs to the job

        result = register(self.kind, *self.sides, space="RAS", progress=_without_end(progress), **self.arguments)
        progress("Measuring", 0.85)
        report: dict[str, Any] = report_of(result) | dict(zip(("moving", "fixed"), self.names, strict=True))
        if self.start_name:
            report["settings"]["initial_transform"] = self.start_name
        progress("Drawing", 0.92)
        moving, fixed = overlay_meshes(result)
        progress("Estimating the error", 0.96)
        error_map = ErrorMap.around(arrays.aligned_box(moving, fixed), result)
        progress("Done", 1.0)
        return Outcome(result, report, _histogram(result.quality, arrays.size_of(fixed)), moving, fixed, error_map)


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
