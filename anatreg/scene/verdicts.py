"""A report's verdict in the user's language, and the places and poses that it speaks of, in world RAS."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from anatreg.quality.sentences import about_targets, text_of
from anatreg.scene.target_errors import PointError
from anatreg.scene.translation import tr as _
from anatreg.scene.translation import translated_template
from anatreg.space import flip_placement, flip_points

Report = Mapping[str, Any]


def headline(report: Report, targets: Sequence[PointError] = ()) -> str:
    verdicts = {"good": _("Good."), "check": _("Check this result."), "failed": _("Failed, and not applied.")}
    return f"{verdicts[report['verdict']]} {reason(report, targets)}"


def reason(report: Report, targets: Sequence[PointError] = ()) -> str:
    """It speaks of the `targets`, if the error is known at all of them. Earlier releases kept only English text."""
    if not (sentences := list(report.get("sentences", ()))):
        return report["reason"]
    if _speaks_of(report, targets):
        worst, typical = _worst(targets), fmean(one.expected for one in targets)
        sentences[bool(report["doubt"])] = about_targets(typical, worst.bound, worst.name, len(targets))
    return text_of(*sentences, translate=translated_template)


def place_to_look_at(report: Report, targets: Sequence[PointError] = ()) -> np.ndarray | None:
    """What is in doubt, or else where the error is highest. None for a report from an earlier release."""
    if not report.get("doubt") and _speaks_of(report, targets):
        return np.array(_worst(targets).position)
    subject = report.get("doubt") or report.get("expected_error")
    return flip_points(np.array(subject["place"])) if subject else None


def rival_poses(report: Report) -> list[np.ndarray]:
    """Each (4, 4), from moving to fixed."""
    mirror = flip_placement(np.eye(4))
    return [mirror @ np.linalg.inv(rival["transform"]) @ mirror for rival in report.get("rivals", ())]


def _speaks_of(report: Report, targets: Sequence[PointError]) -> bool:
    is_known = bool(targets) and all(np.isfinite(one.bound) for one in targets)
    return is_known and "sentences" in report and report["verdict"] != "failed"


def _worst(targets: Sequence[PointError]) -> PointError:
    return max(targets, key=lambda one: one.bound)
