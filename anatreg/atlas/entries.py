"""What is known of each subject, and which ones to leave out or to look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

GOOD, LOOK, LEFT_OUT = "good", "look", "left out"
LEAST_COVERAGE = 0.6
UNUSUAL_SPREADS = 3.5  # Iglewicz and Hoaglin's limit for robust z-scores
UNUSUAL_RATIO = 1.5  # to the median; among very alike subjects, a z-score alone would flag trifles
UNUSUAL_GAP_IN_COVERAGE = 0.08


@dataclass(frozen=True)
class Entry:
    name: str
    status: str
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    verdict: str = ""  # of its registration, if it has one
    fit_distance: float | None = None  # the mean distance that the transform leaves between the surfaces
    coverage: float | None = None  # the share of the template that has a counterpart
    size: float | None = None  # the root mean square radius
    distance_from_mean: float | None = None  # root mean square, between corresponding vertices


def entry_of(name: str, fitted: Mapping[str, Any] | None, errors: Mapping[str, str]) -> Entry:
    """`fitted` is what `fitting.fit` gave, or None for a subject that is in `errors`."""
    if fitted is None:
        return Entry(name, LEFT_OUT, errors[name])
    reason = reason_to_leave_out(fitted)
    figures = {key: fitted[key] for key in ("notes", "verdict", "fit_distance", "coverage")}
    return Entry(name, LEFT_OUT if reason else GOOD, reason, **figures)


def reason_to_leave_out(fitted: Mapping[str, Any]) -> str:
    """Empty for a subject whose correspondences can be used."""
    if fitted["verdict"] == "failed":
        return f"The template could not be registered to it. {fitted['reason']}"
    if (coverage := fitted["coverage"]) < LEAST_COVERAGE:
        return f"It shows only {coverage:.0%} of the template, so it is partial or is other anatomy."
    return ""


def with_doubts(kept: Sequence[Entry]) -> list[Entry]:
    """Judges each by the others. The verdict `check` says little here, as two people always differ by much."""
    shapes, fits, coverages = (
        np.array(values, float)
        for values in zip(*((one.distance_from_mean, one.fit_distance, one.coverage) for one in kept), strict=True)
    )
    doubts = {
        "Its shape is far from the mean.": _stands_out(shapes),
        "The template fits it loosely.": _stands_out(fits),
        "Part of the template has no counterpart in it, and is guessed.": (
            coverages < np.median(coverages) - UNUSUAL_GAP_IN_COVERAGE
        ),
    }
    reasons = [" ".join(doubt for doubt, applies in doubts.items() if applies[index]) for index in range(len(kept))]
    return [replace(one, status=LOOK, reason=why) if why else one for one, why in zip(kept, reasons, strict=True)]


def _stands_out(values: np.ndarray) -> np.ndarray:
    median = np.median(values)
    spread = 1.4826 * np.median(np.abs(values - median))
    return values > max(median + UNUSUAL_SPREADS * spread, UNUSUAL_RATIO * median)
