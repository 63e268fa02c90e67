"""The control points of Slicer's .mrk.json files."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anatreg.errors import InputError
from anatreg.files.arrays import check_finite
from anatreg.files.reading import read_text
from anatreg.space import to_lps

PLACED_BY_A_FRAME = "Plane", "ROI"
MILLIMETRES = {"m": 1000, "cm": 10, "mm": 1, "um": 1e-3, "\N{MICRO SIGN}m": 1e-3, "nm": 1e-6}


@dataclass(frozen=True)
class Markup:
    kind: str
    space: str
    unit: float  # the file's, in mm
    labels: list[str]
    positions: np.ndarray  # (N, 3) in LPS, and NaN for a point that is listed but not placed

    @property
    def placed(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.positions[:, 0]))


@dataclass(frozen=True)
class MarkupsFile:
    path: Path
    document: dict[str, Any]
    markups: list[Markup]

    @property
    def labels(self) -> list[str]:
        return [label for markup in self.markups for label in markup.labels]

    @property
    def positions(self) -> np.ndarray:
        return np.vstack([np.empty((0, 3)), *(markup.positions for markup in self.markups)])

    def write_moved(self, path: Path, move: Callable[[np.ndarray], np.ndarray]) -> None:
        """The same file with other positions."""
        document = deepcopy(self.document)
        for markup, entry in zip(self.markups, document["markups"], strict=True):
            if markup.kind in PLACED_BY_A_FRAME:
                raise InputError(f"{self.path} holds a markup of the type {markup.kind}, which cannot bend.")
            moved = to_lps(move(markup.positions[markup.placed]), markup.space) / markup.unit
            for index, position in zip(markup.placed, moved, strict=True):
                entry["controlPoints"][index]["position"] = position.tolist()
            for measurement in entry.get("measurements", []):
                measurement.pop("value", None)  # a length from before the move; Slicer measures it again
        path.write_text(json.dumps(document, indent=2), encoding="utf-8")


def read_markups_file(path: Path) -> MarkupsFile:
    text = read_text(path)
    try:
        document = json.loads(text)
        return MarkupsFile(path, document, [_markup(path, entry) for entry in document["markups"]])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be read as markups: {cause}.") from error


def _markup(path: Path, entry: dict[str, Any]) -> Markup:
    points, space = entry.get("controlPoints", []), entry.get("coordinateSystem") or "LPS"
    if space not in ("RAS", "LPS"):
        raise InputError(f"{path} is in the coordinate system {space!r}, not in RAS or LPS.")
    unit = str(np.ravel(entry.get("coordinateUnits") or "mm")[0])  # a name, or a list that starts with one
    if unit not in MILLIMETRES:
        raise InputError(f"{path} is in the unit {unit!r}, not in one of {', '.join(MILLIMETRES)}.")
    positions = np.full((len(points), 3), np.nan)
    for index, point in enumerate(points):
        if "position" in point and point.get("positionStatus", "defined") == "defined":
            positions[index] = np.reshape(point["position"], 3)
            check_finite(str(path), positions[index])
    labels = [str(point.get("label") or "") for point in points]
    return Markup(entry["type"], space, MILLIMETRES[unit], labels, MILLIMETRES[unit] * to_lps(positions, space))
