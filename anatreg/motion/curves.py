"""The volume and the strain of each structure through the frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import Spread
from anatreg.geometry.anatomy import Member
from anatreg.geometry.arrays import lengths_of, unit
from anatreg.geometry.rasterise import capped
from anatreg.geometry.triangles import arrays_of, volume_of
from anatreg.options import VESSELS
from anatreg.result import Result
from anatreg.transform.warp import Warp

PROBES = 1000
STEP = 0.02  # in radii: the length of the lines whose stretch is measured
MM3_PER_ML = 1000


@dataclass(frozen=True)
class Curves:
    """(frames,) each, and NaN where one does not apply. A strain is the mean of length / first length - 1."""

    volume: np.ndarray  # mL, of the first frame's surface as the motion carries it
    segmented_volume: np.ndarray  # mL, of each frame's own surface
    strain_along: np.ndarray  # of the wall in the direction of the longest axis, or of a vessel's centerline
    strain_around: np.ndarray  # of the wall at right angles to that


def curves_of(results: Sequence[Result]) -> dict[str, Curves]:
    """The k-th result goes from the first frame to frame k."""
    warps, still = [result.warp for result in results], Warp(np.eye(4))
    return {
        name: Curves(
            np.array([_volume(member, warp) for warp in warps]),
            np.array([_volume(result.fixed.members[name], still) for result in results]),
            *_strains(member, warps),
        )
        for name, member in results[0].moving.members.items()
    }


def _volume(member: Member, warp: Warp) -> float:
    """Openings, such as a ventricle's valves, are capped."""
    if member.kind == VESSELS or member.surface is None or not member.surface.GetNumberOfPolys():
        return np.nan
    vertices, faces = arrays_of(member.surface)
    return volume_of(*capped(warp.to_fixed(vertices), faces)) / MM3_PER_ML


def _strains(member: Member, warps: Sequence[Warp]) -> tuple[np.ndarray, np.ndarray]:
    points, spread = member.points.only(every_nth(len(member.points), PROBES)), Spread.of(member.points)

    def along(directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        ends = [points.positions + sign * STEP * spread.radius / 2 * directions for sign in (1, -1)]
        lengths = [lengths_of(warp.to_fixed(ends[0]) - warp.to_fixed(ends[1])) for warp in warps]
        return np.average(lengths, axis=1, weights=weights) / (STEP * spread.radius) - 1

    if member.kind == VESSELS:
        return along(points.directions, points.weights), np.full(len(warps), np.nan)
    around = np.cross(points.directions, spread.axes[:, 0])
    weights = points.weights * lengths_of(around) ** 2  # at the poles, neither direction means anything
    return along(unit(np.cross(around, points.directions)), weights), along(unit(around), weights)
