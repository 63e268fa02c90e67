"""One verdict from the organs' evidence and the vessels'."""

from collections.abc import Mapping

import numpy as np

from anatreg.options import ORGAN, VESSELS
from anatreg.points import parts_of
from anatreg.pose.support import PoseSupport
from anatreg.quality.evidence import Evidence, gather_evidence
from anatreg.quality.matching import Matching
from anatreg.quality.verdict import judge
from anatreg.transform.warp import Warp

WORST_FIRST = "failed", "check", "good"
HELD = 0.5  # the share of the vessels that lies in an organ's box


def worst_verdict(matchings: Mapping[str, Matching], warp: Warp, pose: PoseSupport) -> tuple[str, str, Evidence]:
    """With its reason and the evidence behind it.

    An organ and the vessels in it are one body, so the organ's size sets the tolerance of both. The limits for a
    surface are strict because it can slide unseen. Vessels that agree rule that out, and then theirs hold for it too.
    """
    is_one_body = len(matchings) == 2 and _holds(matchings[ORGAN], matchings[VESSELS])
    shared = matchings[ORGAN].tolerance if is_one_body else 0
    evidence = {kind: gather_evidence(*one.sides, warp, max(one.tolerance, shared)) for kind, one in matchings.items()}
    judged = {kind: judge(one, pose, is_shape=kind == ORGAN) for kind, one in evidence.items()}
    if is_one_body and judged[VESSELS][0] == "good" and judged[ORGAN][0] == "check":
        judged[ORGAN] = judge(evidence[ORGAN], pose, is_shape=False)
    worst = min(judged, key=lambda kind: WORST_FIRST.index(judged[kind][0]))
    verdict, reason = judged[worst]
    if verdict != "good" and len(set(judged.values())) > 1:
        reason = f"Judged by the {'organs' if worst == ORGAN else 'vessels'}: {reason}"
    return verdict, reason, evidence[worst]


def _holds(organs: Matching, vessels: Matching) -> bool:
    """Whether there is one organ, with the vessels in it on the side that shows more of it."""
    side = max((0, 1), key=lambda side: organs.sides[side].samples.weights.sum())
    organ, inside = organs.sides[side].samples, vessels.sides[side].samples.positions
    in_box = (inside >= organ.positions.min(axis=0)) & (inside <= organ.positions.max(axis=0))
    return bool(np.ptp(parts_of(organ)) == 0 and in_box.all(axis=1).mean() > HELD)
