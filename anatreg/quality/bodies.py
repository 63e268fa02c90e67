"""The bodies of a registration, each with what its error and its verdict rest on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anatreg.geometry.anatomy import Anatomy
from anatreg.options import ORGAN, VESSELS
from anatreg.points import OrientedPoints, PointPairs, joined
from anatreg.pose.bodies import Body, holders_of, owners_of
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress
from anatreg.quality.body_error import BodyError
from anatreg.quality.evidence import Evidence, gather_evidence
from anatreg.quality.matching import Matching
from anatreg.transform.warp import Warp

STAGE = "Measuring"

Names = tuple[str, ...]


@dataclass(frozen=True)
class BodyQuality:
    """An organ with what it holds, or all the vessels that lie in none. Mappings are by kind, the organ first."""

    names: Names  # of its structures, the organ that holds the others first
    matchings: Mapping[str, Matching]
    evidence: Mapping[str, Evidence]
    error: BodyError
    guide_numbers: np.ndarray  # of the guiding landmarks that lie nearest to it


def bodies_in(
    moving: Anatomy,
    fixed: Anatomy,
    warp: Warp,
    known: Mapping[Names, Matching],
    guides: PointPairs | None,
    pose: PoseSupport,
    progress: Progress,
) -> list[BodyQuality]:
    """`known` holds the matchings under this `warp` that have been made already, by their structures."""
    holders, names = holders_of(Body(moving.fitted, fixed.fitted)), list(moving.members)
    groups = [
        sorted((part for part, own in holders.items() if own == holder), key=lambda part: part != holder)
        for holder in dict.fromkeys(holders.values())
    ]
    sides = [[_by_kind(side, parts) for side in (moving, fixed)] for parts in groups]
    owners = (
        owners_of([Body((*ours.values(),), (*theirs.values(),)) for ours, theirs in sides], guides) if guides else None
    )
    bodies = []
    for number, (parts, (ours, theirs)) in enumerate(zip(groups, sides, strict=True)):
        progress(STAGE, number / len(groups))
        keys = {kind: tuple(names[part] for part in moving.fitted_members(kind) if part in parts) for kind in ours}
        matchings = {kind: known.get(keys[kind]) or Matching(ours[kind], theirs[kind], warp) for kind in ours}
        # The organ's size sets the tolerance of its vessels too.
        least = next(iter(matchings.values())).tolerance
        evidence = {
            kind: gather_evidence(*one.sides, warp, max(one.tolerance, least)) for kind, one in matchings.items()
        }
        own = np.flatnonzero(owners == number) if guides else np.empty(0, int)
        own_guides = guides.only(own) if guides and len(own) else None
        error = BodyError([*matchings.values()], [*evidence.values()][-1], warp, own_guides, pose)
        bodies.append(BodyQuality(tuple(names[part] for part in parts), matchings, evidence, error, own))
    return bodies


def _by_kind(side: Anatomy, parts: list[int]) -> dict[str, OrientedPoints]:
    clouds = {
        kind: {part: one.points for part, one in side.fitted_members(kind).items() if part in parts}
        for kind in (ORGAN, VESSELS)
    }
    return {kind: joined(own) for kind, own in clouds.items() if own}
