"""Distances from points to sampled anatomy."""

from dataclasses import dataclass

import numpy as np

from anatreg.geometry.arrays import lengths_of, unit
from anatreg.geometry.clouds import quick_tree
from anatreg.points import Orientation, OrientedPoints, parts_of
from anatreg.threads import threads_for

AVERAGED = 48  # samples at most


@dataclass(frozen=True)
class Nearest:
    partners: np.ndarray  # the nearest sample of the same part
    to_sample: np.ndarray
    to_anatomy: np.ndarray  # to the piece of centerline or surface that the sample stands for

    def only(self, kept: np.ndarray) -> "Nearest":
        return Nearest(self.partners[kept], self.to_sample[kept], self.to_anatomy[kept])


class Target:
    """Each sample stands for a short segment or a small disc, so a perfect fit scores 0 however it was sampled."""

    def __init__(self, points: OrientedPoints) -> None:
        self.points, parts = points, parts_of(points)
        self._members = {part: np.flatnonzero(parts == part) for part in np.unique(parts)}
        self._trees = {part: quick_tree(points.positions[members]) for part, members in self._members.items()}

    def mean_directions(self, points: OrientedPoints, reach: float) -> np.ndarray:
        """Around some of its own points, which evens out noise. The far wall of a thin lobe is left out."""
        means, parts, anatomy = np.empty_like(points.directions), parts_of(points), self.points
        for part in np.unique(parts):
            own, members = points.only(parts == part), self._members[part]
            distances, nearest = self._trees[part].query(own.positions, range(1, min(AVERAGED, len(members)) + 1))
            directions = anatomy.directions[members[nearest]]
            cosines = np.einsum("nki,ni->nk", directions, own.directions)
            signs = cosines > -0.5 if anatomy.orientation is Orientation.NORMAL else np.sign(cosines)
            means[parts == part] = np.einsum("nk,nki->ni", signs * (1 - distances / reach).clip(0), directions)
        return unit(means)

    def nearest(self, positions: np.ndarray, parts: np.ndarray) -> Nearest:
        anatomy, partners = self.points, np.empty(len(positions), int)
        for part in np.unique(parts):
            queries = positions.compress(asking := parts == part, axis=0)
            partners[asking] = self._members[part][self._trees[part].query(queries, workers=threads_for(queries))[1]]
        offsets = positions - anatomy.positions.take(partners, axis=0)
        to_sample = lengths_of(offsets)
        along = np.abs(np.einsum("ni,ni->n", offsets, anatomy.directions.take(partners, axis=0)))
        across = np.sqrt((to_sample**2 - along**2).clip(0))
        if anatomy.orientation is not Orientation.TANGENT:
            to_anatomy = np.hypot(along, (across - np.sqrt(anatomy.weights[partners])).clip(0))
        elif anatomy.edges is not None:
            to_anatomy = np.hypot(across, (along - anatomy.weights[partners] / 2).clip(0))
        else:
            to_anatomy = to_sample  # nothing is known of what lies between bare points
        return Nearest(partners, to_sample, to_anatomy)
