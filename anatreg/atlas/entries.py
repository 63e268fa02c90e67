"""What is known of each subject, and which ones to leave out or to look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

GOOD, LOOK, LEFT_OUT = "good", "look", "left out"
FITTED = "notes", "verdict", "fit_distance", "coverage", "size"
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


def entries_of(fits: Mapping[str, Mapping[str, Any]], ignore_size: bool) -> dict[str, Entry]:
    """`fits` holds what `fitting.fit` gave, by name. A smooth organ can be made to fit another, but its size tells."""
    reasons = {name: _reason_to_leave_out(one) for name, one in fits.items()}
    if not ignore_size and (sizes := {name: one["size"] for name, one in fits.items() if not reasons[name]}):
        ratios = np.array(list(sizes.values())) / np.median(list(sizes.values()))
        limit = max(UNUSUAL_SPREADS * _spread(np.log(ratios)), np.log(UNUSUAL_RATIO))
        for name, ratio in zip(sizes, ratios, strict=True):
            if abs(np.log(ratio)) > limit:
                reasons[name] = f"Its size is {ratio:.2g} times the usual, so it may be other anatomy."
    return {
        name: Entry(name, LEFT_OUT if reasons[name] else GOOD, reasons[name], **{key: one[key] for key in FITTED})
        for name, one in fits.items()
    }


def _reason_to_leave_out(fitted: Mapping[str, Any]) -> str:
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
    return values > max(median + UNUSUAL_SPREADS * _spread(values), UNUSUAL_RATIO * median)


def _spread(values: np.ndarray) -> float:
    """A standard deviation that outliers do not widen."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))
