"""Two lists of landmarks, paired."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from anatreg.errors import InputError
from anatreg.files.arrays import check_finite, point_array
from anatreg.files.markups import MarkupsFile, read_markups_file
from anatreg.files.point_tables import PointTable, read_csv_points, read_fcsv
from anatreg.files.reading import readable_extension
from anatreg.files.segments import loose_name
from anatreg.points import PointPairs
from anatreg.space import to_lps

POINT_READERS: dict[str, Callable[[Path], MarkupsFile | PointTable]] = {
    ".mrk.json": read_markups_file,
    ".fcsv": read_fcsv,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xyz"), read_csv_points),
}


@dataclass(frozen=True)
class LandmarkList:
    name: str
    labels: list[str]  # empty where a point has none
    positions: np.ndarray  # (N, 3) in LPS, and NaN for a point that is listed but not placed


LandmarkSource = str | PathLike[str] | np.ndarray | LandmarkList


def load_landmark_pairs(moving: LandmarkSource | None, fixed: LandmarkSource | None, space: str) -> PointPairs | None:
    """`space` is that of bare arrays: files state their own."""
    if moving is None and fixed is None:
        return None
    if moving is None or fixed is None:
        given, role, missing = (fixed, "fixed", "moving") if moving is None else (moving, "moving", "fixed")
        name = given if isinstance(given, str | PathLike) else f"The {role} landmark array"
        raise InputError(f"{name} has nothing to pair with: give the {missing} landmarks too.")
    return pair_landmarks(load_landmarks(moving, "moving", space), load_landmarks(fixed, "fixed", space))


def load_landmarks(source: LandmarkSource, role: str, space: str) -> LandmarkList:
    if isinstance(source, LandmarkList):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        points = POINT_READERS[readable_extension(path, tuple(POINT_READERS))](path)
        return LandmarkList(str(path), points.labels, points.positions)
    name = f"The {role} landmark array"
    check_finite(name, positions := point_array(name, source))
    return LandmarkList(name, [""] * len(positions), to_lps(positions, space))


def pair_landmarks(moving: LandmarkList, fixed: LandmarkList) -> PointPairs:
    """By label where both sides have the same labels, else by order. A pair with an unplaced point is left out."""
    for side in (moving, fixed):
        if not len(side.positions):
            raise InputError(f"{side.name} holds no landmarks.")
    partners = fixed.positions[_partner_indices(moving, fixed)]
    placed = np.isfinite(moving.positions + partners).all(axis=1)
    if not placed.any():
        raise InputError(f"{moving.name} and {fixed.name} have no landmark that is placed in both.")
    names = tuple(label or str(number) for number, label in enumerate(moving.labels, 1))
    return PointPairs(moving.positions, partners, names).only(np.flatnonzero(placed))


def _partner_indices(moving: LandmarkList, fixed: LandmarkList) -> list[int]:
    ours, theirs = ([loose_name(label) for label in side.labels] for side in (moving, fixed))
    if len(ours) != len(theirs):
        raise InputError(
            f"{moving.name} has {len(ours)} landmarks and {fixed.name} has {len(theirs)}, so they do not pair up."
        )
    index_of = {label: index for index, label in enumerate(theirs)}
    if len(index_of) == len(theirs) and set(ours) == set(theirs):
        return [index_of[label] for label in ours]
    for index, label in enumerate(ours):
        if label and label in index_of and theirs[index] != label:
            raise InputError(
                f"{moving.name} and {fixed.name} pair neither by label nor by order: {moving.labels[index]!r} is "
                f"point {index + 1} in one and {index_of[label] + 1} in the other, and not all labels match one to one."
            )
    return list(range(len(ours)))
