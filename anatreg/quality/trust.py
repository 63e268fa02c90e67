"""How far to trust a result: its error, its verdict, and the words for both."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from anatreg.clouds.cloud import every_nth
from anatreg.geometry.anatomy import Anatomy
from anatreg.options import Options
from anatreg.points import PointPairs
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress, part_of
from anatreg.quality.bodies import Names, bodies_in
from anatreg.quality.evidence import Evidence
from anatreg.quality.landmarks import LandmarkQuality, judge_checking, judge_guiding
from anatreg.quality.matching import Matching
from anatreg.quality.outlook import PROBES, Outlook, outlook_at, outlook_in, tissue_of
from anatreg.quality.sentences import Sentence, say, structure_called, text_of
from anatreg.quality.sentences import translatable as _
from anatreg.quality.uncertainty import Errors
from anatreg.quality.verdict import NOTABLE_TURN, Doubt, doubts_about
from anatreg.transform.warp import Warp

VERDICTS = {"good": say(_("Good.")), "check": say(_("Check.")), "failed": say(_("Failed."))}


class Registered(Protocol):
    """A finished registration, which can be run again in two other ways."""

    @property
    def moving(self) -> Anatomy: ...
    @property
    def fixed(self) -> Anatomy: ...
    @property
    def warp(self) -> Warp: ...
    @property
    def options(self) -> Options: ...
    @property
    def landmarks(self) -> PointPairs | None: ...
    @property
    def pose(self) -> PoseSupport: ...

    def deformable_warp(self, progress: Progress) -> Warp: ...

    def log_odds_if_flipped(self, signs: Sequence[int], progress: Progress) -> float: ...


@dataclass(frozen=True)
class Trust:
    doubt: Doubt | None
    outlook: Outlook  # at the structures that are only measured, if there are any
    landmarks: tuple[LandmarkQuality, ...]
    evidence: Evidence  # what the verdict rests on
    errors: Errors = field(repr=False)
    targets: np.ndarray = field(repr=False)  # (N, 3), the points that the outlook is about

    @property
    def verdict(self) -> str:
        return "good" if self.doubt is None else "failed" if self.doubt.is_failure else "check"

    @property
    def reason(self) -> str:
        return text_of(*self.sentences(self.outlook))

    def sentences(self, outlook: Outlook) -> list[Sentence]:
        """What follows the verdict."""
        said = []
        if doubt := self.doubt:
            name = structure_called(doubt.structure)
            said.append(say(_("In {name}: {doubt}"), name=name, doubt=doubt.sentence) if name else doubt.sentence)
        if self.verdict != "failed":
            said.append(outlook.sentence)
            if self.evidence.turn > NOTABLE_TURN:
                said.append(say(_("One side had to be turned by {angle} degrees."), angle=f"{self.evidence.turn:.0f}"))
        return said

    def headline(self, outlook: Outlook) -> str:
        return text_of(VERDICTS[self.verdict], *self.sentences(outlook))

    def figures(self) -> dict[str, Any]:
        """Ready for JSON."""
        doubt, outlook = self.doubt, self.outlook
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "sentences": self.sentences(outlook),
            "doubt": doubt and {"cause": doubt.cause, "structure": doubt.structure, "place": doubt.place.tolist()},
            "expected_error": {"typical": outlook.typical, "highest": outlook.highest, "place": outlook.place.tolist()},
            "landmarks": [asdict(one) for one in self.landmarks],
            "evidence": asdict(self.evidence),
        }


def assess(
    result: Registered, known: Mapping[Names, Matching], overlapping: Collection[str], progress: Progress
) -> Trust:
    """`known` are the result's matchings so far, and `overlapping` the structures that mostly overlap their partners.

    A rigid or affine result is judged by the deformable fit that it stopped short of.
    """
    pairs, pose, is_stopped = result.landmarks, result.pose, result.options.stop_at != "deformable"
    guides = pairs if result.options.landmark_use == "guide" else None
    warp = result.deformable_warp(part_of(progress, 0.0, 0.8)) if is_stopped else result.warp
    progress = part_of(progress, 0.8 * is_stopped, 1.0)
    bodies = bodies_in(result.moving, result.fixed, warp, {} if is_stopped else known, guides, pose, progress)
    errors = Errors([body.error for body in bodies], result.warp if is_stopped else None)

    if_flipped = partial(result.log_odds_if_flipped, progress=part_of(progress, 1.0, 1.0)) if len(bodies) == 1 else None
    found_among_others = overlapping if len(bodies) > 1 else ()  # any one organ can be made to overlap any other
    found = [
        one for body in bodies for one in doubts_about(body, pose, body.names[0] in found_among_others, if_flipped)
    ]
    doubt, evidence = max(
        found, key=lambda one: one[0].is_failure, default=(None, next(iter(bodies[0].evidence.values())))
    )
    if doubt and len({one.structure for one, _ in found if one.is_failure}) <= len(bodies) / 2:
        doubt = replace(doubt, is_failure=False)  # most of the bodies were found
    if doubt and len(bodies) == 1:
        doubt = replace(doubt, structure="")
    if doubt and (doubt.is_failure or doubt.cause in ("mirror", "axes")):
        errors = replace(errors, least=max(body.frame.radius for body in errors.bodies))

    rows: list[LandmarkQuality] = []
    if pairs:
        rows, theirs, least = (
            (*judge_guiding(pairs, result.warp, bodies), 0.0) if guides else judge_checking(pairs, result.warp, errors)
        )
        errors = replace(errors, least=max(errors.least, least))
        if theirs:  # the user's own word comes first
            doubt = replace(theirs, is_failure=theirs.is_failure or bool(doubt and doubt.is_failure))

    measured = {name: one.points.positions for name, one in result.moving.members.items() if not one.is_fitted}
    if targets := {name: result.warp.to_fixed(own[every_nth(len(own), PROBES)]) for name, own in measured.items()}:
        return Trust(doubt, outlook_at(targets, errors), tuple(rows), evidence, errors, np.vstack([*targets.values()]))
    tissue = tissue_of(bodies, warp)
    return Trust(doubt, outlook_in(bodies, tissue, errors), tuple(rows), evidence, errors, tissue)
