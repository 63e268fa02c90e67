"""Good, check or failed, with the one thing that is in doubt. `benchmarks/verdict.py` measures how right it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from anatreg.options import ORGAN, VESSELS
from anatreg.pose.start import LEFT_TO_RIGHT, RAS_TO_LPS
from anatreg.pose.support import PoseSupport
from anatreg.quality.bodies import BodyQuality
from anatreg.quality.evidence import Evidence
from anatreg.quality.sentences import Sentence, say
from anatreg.quality.sentences import translatable as _

FAR_APART_IN_SIZE = 8.0
# For vessels, and for a surface alone, which can slide unseen:
FAILED_BELOW_AGREEMENT = 0.13, 0.3
GOOD_FROM_AGREEMENT = 0.17, 0.4
GOOD_UP_TO_POOR_REGIONS = 0.25, 0.1
FAILED_FROM_POOR_REGIONS = 0.45
GOOD_FROM_RADIUS_CORRELATION = 0.3
GOOD_UP_TO_GROWTH, FAILED_FROM_GROWTH = 1.5, 2.5
GOOD_UP_TO_STRAIN, FAILED_FROM_STRAIN = 0.3, 0.9
STRAIN_IF_ROUGH, STRAIN_PER_GROWTH = 0.15, 0.4
STRAIN_IF_TURNED = 0.13  # among all its turns, a rounded organ soon finds a wrong one that fits
STRAIN_OF_A_MIRROR = 0.05  # under less, no flipped image can fit much better
SMALL_ORGANS, STRAIN_OF_OUTLINES = (22.0, 40.0), 0.2  # radii in mm, at which two outlines of a gland look like strain
ONE_PATIENTS_TURN, NOTABLE_TURN = 25.0, 60.0
SURE_FROM_LOG_ODDS, MIRROR_LOG_ODDS = 3.0, 3.0


@dataclass(frozen=True)
class Doubt:
    """Why a result is not good."""

    cause: str  # a word for programs, such as "rival" or "region"
    sentence: Sentence  # what may be wrong, and what to do about it
    place: np.ndarray  # (3,), where to look, on the fixed side in LPS
    is_failure: bool = False
    structure: str = ""  # the one that it is about, if there are several


def doubts_about(
    body: BodyQuality, pose: PoseSupport, overlaps: bool, if_flipped: Callable[[Sequence[int]], float] | None
) -> Iterator[tuple[Doubt, Evidence]]:
    """At most one for each kind of structure. An organ that `overlaps` its partner has been found, however loosely."""
    is_held_by_vessels = False
    for kind in reversed(list(body.evidence)):
        evidence, is_surface = body.evidence[kind], kind == ORGAN and not is_held_by_vessels
        doubt = _failure(body, evidence, pose, is_surface, overlaps) or _doubt(body, evidence, pose, is_surface)
        if not doubt and is_surface and if_flipped and (body.error.is_rough or evidence.strain > STRAIN_OF_A_MIRROR):
            doubt = _flipped(body, evidence, pose, if_flipped)
        is_held_by_vessels = kind == VESSELS and not doubt
        if doubt:
            yield replace(doubt, structure=body.names[0] if ORGAN in body.evidence else ", ".join(body.names)), evidence


def _failure(
    body: BodyQuality, evidence: Evidence, pose: PoseSupport, is_surface: bool, overlaps: bool
) -> Doubt | None:
    centre, growth = body.error.frame.centre, _growth(evidence, pose)
    if evidence.size_ratio > FAR_APART_IN_SIZE and not pose.is_scale_given:
        words = say(_("One side is {ratio} times the size of the other. Check their units."), ratio=evidence.size_ratio)
        return Doubt("units", words, centre, is_failure=True)
    if growth > FAILED_FROM_GROWTH or evidence.strain > FAILED_FROM_STRAIN:
        words = say(_("The sides fit only when stretched further than tissue can be. Check their units and anatomy."))
        return Doubt("strain", words, np.array(evidence.most_strained), is_failure=True)
    is_patchy = evidence.poor_regions > FAILED_FROM_POOR_REGIONS and evidence.agreement < 2 * FAILED_BELOW_AGREEMENT[0]
    is_forced = pose.log_odds < SURE_FROM_LOG_ODDS and evidence.strain > _strain_limit(body, evidence, is_surface)
    if not overlaps and (is_patchy or is_forced or evidence.agreement < FAILED_BELOW_AGREEMENT[is_surface]):
        words = say(
            _(
                "No alignment was found. The sides may be different anatomy or mirror images, or overlap too little. "
                "If they do belong together, add three pairs of guiding landmarks."
            )
        )
        return Doubt("no fit", words, centre, is_failure=True)
    return None


def _doubt(body: BodyQuality, evidence: Evidence, pose: PoseSupport, is_surface: bool) -> Doubt | None:
    centre, worst, correlation = body.error.frame.centre, np.array(evidence.worst_region), evidence.radius_correlation
    if rivals := pose.close_rivals:
        words = _("Another position, {distance} mm away, fits nearly as well. Look at both, or add guiding landmarks.")
        return Doubt("rival", say(words, distance=rivals[0].distance), centre)
    if evidence.strain > _strain_limit(body, evidence, is_surface):
        words = _(
            "The fit stretches tissue by about {percent}%, as between two people. "
            "Check that both sides are the same anatomy, or add guiding landmarks."
        )
        return Doubt("strain", say(words, percent=100 * evidence.strain), np.array(evidence.most_strained))
    if pose.log_odds < SURE_FROM_LOG_ODDS:
        words = _("Too little is seen to be sure of the position. Add three pairs of guiding landmarks.")
        return Doubt("position", say(words), centre)
    if (growth := _growth(evidence, pose)) > GOOD_UP_TO_GROWTH:
        words = _("The fit changes the size by a factor of {factor}. Check that both sides show the same extent.")
        return Doubt("size", say(words, factor=growth), centre)
    is_together = len(body.evidence) > 1  # each kind then holds the regions in which the other is poor
    if evidence.poor_regions > (FAILED_FROM_POOR_REGIONS if is_together else GOOD_UP_TO_POOR_REGIONS[is_surface]):
        words = _("One region fits far worse than the rest. Look at it, and add a landmark there or leave it out.")
        return Doubt("region", say(words), worst)
    if evidence.agreement < GOOD_FROM_AGREEMENT[is_surface]:
        words = _("The sides agree only loosely. Look at both segmentations, and add landmarks where they differ.")
        return Doubt("loose fit", say(words), worst)
    if correlation is not None and correlation < GOOD_FROM_RADIUS_CORRELATION:
        words = _("Wide vessels are matched with narrow ones. Check that both sides show the same vessels.")
        return Doubt("widths", say(words), centre)
    return None


def _flipped(
    body: BodyQuality, evidence: Evidence, pose: PoseSupport, if_flipped: Callable[[Sequence[int]], float]
) -> Doubt | None:
    if np.isinf(pose.log_odds):
        return None
    if if_flipped(LEFT_TO_RIGHT) > pose.log_odds + MIRROR_LOG_ODDS:
        words = _(
            "One side fits far better as its mirror image. Check its axes, or mirror it if they are left and right."
        )
        return Doubt("mirror", say(words), body.error.frame.centre)
    if evidence.turn < NOTABLE_TURN and if_flipped(RAS_TO_LPS) > pose.log_odds + MIRROR_LOG_ODDS:
        words = _("One side fits far better when turned by half a circle. Check whether its points are RAS or LPS.")
        return Doubt("axes", say(words), body.error.frame.centre)
    return None


def _strain_limit(body: BodyQuality, evidence: Evidence, is_surface: bool) -> float:
    """Tissue bends smoothly. Two different organs also fit each other, but only under a rough deformation.

    A heart or a lung deforms roughly too, as it fills.
    """
    if is_surface and evidence.turn > NOTABLE_TURN:
        return STRAIN_IF_TURNED
    if not (is_surface and body.error.is_rough):
        return GOOD_UP_TO_STRAIN
    if evidence.turn > ONE_PATIENTS_TURN:
        return STRAIN_IF_ROUGH
    outlines = float(np.interp(body.error.frame.radius, SMALL_ORGANS, (STRAIN_OF_OUTLINES, 0)))
    return STRAIN_IF_ROUGH + STRAIN_PER_GROWTH * min(abs(np.log(evidence.growth)), 0.25) + outlines


def _growth(evidence: Evidence, pose: PoseSupport) -> float:
    return 1.0 if pose.is_scale_given else max(evidence.growth, 1 / evidence.growth)
