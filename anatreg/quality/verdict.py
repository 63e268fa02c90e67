"""Good, check or failed, with the reason. `benchmarks/verdict.py` measures how often these limits are right."""

from anatreg.pose.support import PoseSupport
from anatreg.quality.evidence import Evidence

FAR_APART_IN_SIZE = 8.0
# For vessels, and for shapes:
FAILED_BELOW_AGREEMENT = 0.13, 0.35
GOOD_FROM_AGREEMENT = 0.25, 0.65
GOOD_UP_TO_POOR_REGIONS = 0.2, 0.03
GOOD_UP_TO_STRAIN = 0.3, 0.13
GOOD_UP_TO_STRAIN_IF_TURNED = 0.3, 0.1  # among all its turns, a rounded organ soon finds a wrong one that fits
GOOD_FROM_RADIUS_CORRELATION = 0.3
GOOD_UP_TO_GROWTH = 1.5
FAILED_FROM_POOR_REGIONS = 0.45
NOTABLE_TURN = 60.0
SURE_FROM_LOG_ODDS, CLOSE_RIVAL_ODDS = 3.0, 0.1


def judge(evidence: Evidence, pose: PoseSupport, is_shape: bool) -> tuple[str, str]:
    if evidence.size_ratio > FAR_APART_IN_SIZE and not pose.is_scale_given:
        return "failed", f"One structure is {evidence.size_ratio:.0f} times the size of the other: check their units."
    is_patchy = evidence.poor_regions > FAILED_FROM_POOR_REGIONS and evidence.agreement < GOOD_FROM_AGREEMENT[is_shape]
    if is_patchy or evidence.agreement < FAILED_BELOW_AGREEMENT[is_shape]:
        return "failed", (
            "The structures agree little better than by chance. They may be different anatomy or mirror images, "
            "or overlap too little."
        )
    is_unsure = pose.log_odds < SURE_FROM_LOG_ODDS
    if is_unsure and evidence.strain > GOOD_UP_TO_STRAIN[is_shape]:
        return "failed", f"No place was found where the two fit without stretching tissue by {evidence.strain:.0%}."
    away = max((rival.distance for rival in pose.rivals if rival.odds > CLOSE_RIVAL_ODDS), default=0)
    correlation, growth = evidence.radius_correlation, max(evidence.growth, 1 / evidence.growth)
    is_turned = evidence.turn > NOTABLE_TURN
    doubts = {
        "Too little is seen to be sure of the position. Three pairs of guiding landmarks would settle it.": is_unsure,
        f"Another position, {away:.3g} mm away, fits nearly as well. Guiding landmarks would decide.": away > 0,
        f"They agree only loosely: at most {evidence.matched:.0%} of either has a counterpart.": (
            evidence.agreement < GOOD_FROM_AGREEMENT[is_shape]
        ),
        f"About {evidence.poor_regions:.0%} of the overlap fits far worse than the rest, and may be misplaced.": (
            evidence.poor_regions > GOOD_UP_TO_POOR_REGIONS[is_shape]
        ),
        f"The fit stretches tissue by about {evidence.strain:.0%}, at which a close fit can still be a wrong one.": (
            evidence.strain > (GOOD_UP_TO_STRAIN_IF_TURNED if is_turned else GOOD_UP_TO_STRAIN)[is_shape]
        ),
        f"The fit changes the size by a factor of {growth:.1f}.": growth > GOOD_UP_TO_GROWTH
        and not pose.is_scale_given,
        "Wide vessels are matched with narrow ones.": correlation is not None
        and correlation < GOOD_FROM_RADIUS_CORRELATION,
    }
    reasons = [reason for reason, applies in doubts.items() if applies]
    turn = [f"One had to be turned by {evidence.turn:.0f} degrees."] if is_turned else []
    if reasons:
        return "check", " ".join(reasons + turn)
    return "good", " ".join(["The structures agree far beyond chance.", *turn])
