"""From the user's nodes and options to a job. It checks and copies, and changes nothing."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from anatreg.errors import InputError
from anatreg.files.segments import SegmentChoice
from anatreg.files.treatments import Treatments
from anatreg.options import Options
from anatreg.scene.fingerprints import fingerprint_of
from anatreg.scene.further_pairs import FurtherPair
from anatreg.scene.initial_transform import has_mirrored, remaining_matrix
from anatreg.scene.job import Job
from anatreg.scene.landmark_pairs import landmark_pairs, twin_of
from anatreg.scene.nodes import Node
from anatreg.scene.pairing import pairing_of
from anatreg.scene.regions import Region
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.scans import check_scan, own_scans
from anatreg.scene.selection import Selection
from anatreg.scene.translation import tr as _

Landmarks = Node | np.ndarray | None


def prepare_job(
    kind: str,
    moving: Node,
    fixed: Node,
    *,
    segment: SegmentChoice = None,
    moving_segment: SegmentChoice = None,
    fixed_segment: SegmentChoice = None,
    pair_by_name: bool = False,
    further_pairs: Sequence[Any] = (),
    treat: Treatments | None = None,
    moving_landmarks: Landmarks = None,
    fixed_landmarks: Landmarks = None,
    initial_transform: Any = None,
    moving_scan: Node | str | None = "own",
    fixed_scan: Node | str | None = "own",
    **options: Any,
) -> Job:
    """The options are those of `anatreg.register`, and `further_pairs`, each as `FurtherPair.of` takes it.

    A side's "own" scan is the one it was segmented on.
    """
    use = Options(**options).landmark_use
    first, second = (
        Selection.of(node, role, segment if own is None else own, all_by_default=pair_by_name)
        for node, role, own in ((moving, "moving", moving_segment), (fixed, "fixed", fixed_segment))
    )
    landmarks = landmark_pairs(moving_landmarks, fixed_landmarks, use)
    lists = {"MovingLandmarks": moving_landmarks, "FixedLandmarks": fixed_landmarks}
    nodes = {role: one for role, one in lists.items() if hasattr(one, "IsA")}
    scans = zip(("MovingScan", "FixedScan"), (moving_scan, fixed_scan), own_scans(moving, fixed), strict=True)
    nodes |= {role: own if given == "own" else check_scan(given) for role, given, own in scans}
    further = [FurtherPair.of(pair) for pair in further_pairs]
    pairing = pairing_of(kind, first, second, further, pair_by_name, {} if treat is None else treat)
    selections = (first, second, *(side for pair in further for side in (pair.moving, pair.fixed)))
    names = tuple(side.name for side in selections)
    job = Job(pairing, selections, names, options, nodes, _fingerprints(selections), landmarks)
    return starting_from(job, initial_transform)


def starting_from(job: Job, start: Any) -> Job:
    """`start` is a linear transform node, or whatever the API takes as `initial_transform`."""
    if start is None:
        return job
    if not hasattr(start, "GetScene"):
        return replace(job, arguments=job.arguments | {"initial_transform": deepcopy(start)}, start_name=None)
    moving = job.selections[0].node
    arguments = job.arguments | {"initial_transform": remaining_matrix(start, moving)}
    if has_mirrored(start, moving):  # a second mirror would undo it
        arguments["mirror"] = False
    return replace(job, arguments=arguments, start_name=start.GetName())


def corrected(
    job: Job,
    *,
    moving_landmarks: Landmarks = None,
    fixed_landmarks: Landmarks = None,
    leave_out: Node | None = None,
    leave_out_segment: SegmentChoice = None,
    leave_out_of: str = "fixed",
    initial_transform: Any = None,
) -> Job:
    """The job with these landmarks and this region in place of earlier corrections. Its start stays, unless given."""
    if leave_out_of not in ("moving", "fixed"):
        raise InputError(_("A region is left out of 'moving' or 'fixed', not {side!r}.").format(side=leave_out_of))
    landmarks = [pair for pair in job.landmarks if pair.use != "correction"]
    landmarks += landmark_pairs(moving_landmarks, fixed_landmarks, "correction")
    region = None if leave_out is None else Region.of(leave_out, leave_out_segment, leave_out_of)
    job = replace(job, landmarks=landmarks, region=region, nodes=job.nodes | {"LeftOut": leave_out})
    if initial_transform is not None:
        job = starting_from(replace(job, arguments=job.arguments | {"pose": "keep"}), initial_transform)
    return job


def can_go_on(job: Job, result: SavedResult, *, is_in_memory: bool) -> bool:
    """Whether a correction may go on from the result. A failed fit, or one with another region, is no guide.

    A saved transform alone does not say what rivals its pose had, or undo the pull of a pair that is gone.
    """
    if result.verdict == "failed" or (job.region and job.region.description) != result.store.values().get("left_out"):
        return False
    has_all_pairs = all(twin_of(pair, job.landmarks) for pair in result.landmarks)
    return is_in_memory or (result.verdict == "good" and has_all_pairs)


def _fingerprints(selections: Sequence[Selection]) -> list[Any]:
    return [fingerprint_of(side.node, [one.identifier for one in side.segments]) for side in selections]
