"""The figures of each structure, where several were paired by name."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import main_points, parts_of

if TYPE_CHECKING:
    from anatreg.geometry.anatomy import Anatomy
    from anatreg.quality.measures import Residuals
    from anatreg.result import Result


def structure_figures(result: "Result") -> list[dict[str, Any]]:
    """Distances are in mm. Empty for a single structure, whose figures are the report's own."""
    if len(result.moving.parts) < 2:
        return []
    sides = result.quality.moving, result.quality.fixed
    parts = _parts(result.moving, sides[0]), _parts(result.fixed, sides[1])
    figures = []
    for index, name in enumerate(result.moving.parts):
        before, after, matched = (
            [getattr(side, measure)[own == index] for side, own in zip(sides, parts, strict=True)]
            for measure in ("before", "after", "matched")
        )
        if all(map(len, after)):
            figures.append(
                {
                    "name": name,
                    "before": _mean_of_both(before),
                    "after": _mean_of_both(after),
                    "matched_moving": float(matched[0].mean()),
                    "matched_fixed": float(matched[1].mean()),
                }
            )
    return figures


def _mean_of_both(distances: list[np.ndarray]) -> float:
    """Each side counts the same, as in the report's mean distance."""
    return float(np.mean([side.mean() for side in distances]))


def _parts(anatomy: "Anatomy", residuals: "Residuals") -> np.ndarray:
    """The samples are some of the anatomy's points, but do not say of which part."""
    points = main_points(anatomy.points)
    return parts_of(points)[cKDTree(points.positions).query(residuals.positions)[1]]
