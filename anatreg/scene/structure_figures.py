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
    """Distances in mm, over the samples of both sides. Empty for a single structure, whose figures are the report's."""
    if len(result.moving.parts) < 2:
        return []
    sides = result.quality.moving, result.quality.fixed
    parts = np.concatenate([_parts(result.moving, sides[0]), _parts(result.fixed, sides[1])])
    before, after, matched = (
        np.concatenate([getattr(side, name) for side in sides]) for name in ("before", "after", "matched")
    )
    return [
        {
            "name": name,
            "before": float(before[own].mean()),
            "after": float(after[own].mean()),
            "percentile_95": float(np.percentile(after[own], 95)),
            "matched": float(matched[own].mean()),
        }
        for index, name in enumerate(result.moving.parts)
        if (own := parts == index).any()
    ]


def _parts(anatomy: "Anatomy", residuals: "Residuals") -> np.ndarray:
    """The samples are some of the anatomy's points, but do not say of which part."""
    points = main_points(anatomy.points)
    return parts_of(points)[cKDTree(points.positions).query(residuals.positions)[1]]
