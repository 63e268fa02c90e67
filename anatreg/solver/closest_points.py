"""Closest-point matches for the elastic body, on the host. Lengths are in radii of the organ."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.nearest import nearest_points
from anatreg.points import Orientation, OrientedPoints, in_order, main_points, parts_of
from anatreg.priors.elastic import ElasticBody, cofactors, deformation_gradients

MATCHES = 350  # from each side
CLOSED_GAP = 0.02  # the length of the mean normal
DEGREES = 3.0  # of Student's t
VESSEL_WEIGHT = 0.4  # against the surface, whose closest points are more often the right ones
FIRST_SIGMA, LEAST_SIGMA = 0.1, 0.006
FACING, FACING_IN_SIGMAS = 0.15, 2.0  # the distance that a unit of difference in direction counts as


@dataclass(frozen=True)
class Matches:
    values: np.ndarray  # (B, N), the nodes' weights at the body's end of each match
    gaps: np.ndarray  # (N, 3), from there to the other end
    across: np.ndarray  # (N, 3), the unit direction in which a gap counts
    heights: np.ndarray  # (N,), the gap in that direction
    weights: np.ndarray  # (N,), about 1 in all
    sigma: float  # the heights' Student-t scale
    gap: float  # their root mean square

    @classmethod
    def robust(
        cls, values: np.ndarray, gaps: np.ndarray, across: np.ndarray, shares: np.ndarray, last: "Matches | None"
    ) -> "Matches":
        """w_i = (nu + 1) / (nu + h_i^2 / sigma^2) and sigma^2 = mean w_i h_i^2, from the `last` sigma on."""
        heights, shares = (gaps * across).sum(axis=1), shares / max(shares.sum(), 1e-9)
        gap = float(np.sqrt(shares @ heights**2))
        sigma = last.sigma if last else gap
        for _ in range(2):
            weights = shares * (DEGREES + 1) / (DEGREES + heights**2 / max(sigma, LEAST_SIGMA) ** 2)
            sigma = float(np.sqrt(weights @ heights**2))
        return cls(values, gaps, across, heights, weights.astype(np.float32), sigma, gap)


class SurfaceMatcher:
    """Matches the other side's surface to the body's, and the reverse too if both are whole."""

    def __init__(
        self, own: OrientedPoints, values: np.ndarray, slopes: np.ndarray, other: OrientedPoints, is_whole: bool
    ) -> None:
        """`values` and `slopes` are the body's shape functions at its `own` points."""
        self._own, self._values, self._slopes, self._other, self._is_whole = own, values, slopes, other, is_whole
        self._edges = [0 if is_closed(side) else _spacing(main_points(side)) for side in (own, other)]
        asking = [np.flatnonzero((parts_of(side) >= 0) | is_whole) for side in (own, other)]
        self._asking = [indices[every_nth(len(indices), MATCHES)] for indices in asking]
        self._last: Matches | None = None
        self.seen = 1.0  # the share of the other side that lies over the body's surface

    def match(self, nodes: np.ndarray) -> Matches:
        other, (own, there), is_signed = self._other, self._asking, self._other.orientation is Orientation.NORMAL
        normals = (cofactors(deformation_gradients(nodes, self._slopes)) * self._own.directions.T).sum(axis=1)
        bent = replace(self._own, positions=self._own.positions + (nodes @ self._values).T, directions=_unit(normals.T))
        facing = _facing(self._last) * is_signed
        here, in_view = _closest(other.only(there), bent, facing, self._edges[0])
        shares, self.seen = in_view / len(there), float(in_view.mean())
        if self._is_whole:
            partners, in_view = _closest(bent.only(own), other, facing, self._edges[1])
            here, there, shares = np.r_[here, own], np.r_[there, partners], np.r_[shares, in_view / len(own)]
        cosines = (bent.directions[here] * other.directions[there]).sum(axis=1)
        # Halfway between two normals lies the direction in which a curved surface's samples do not differ.
        across = _unit(bent.directions[here] + np.copysign(1, cosines)[:, None] * other.directions[there])
        gaps = other.positions[there] - bent.positions[here]
        self._last = matches = Matches.robust(self._values[:, here], gaps, across, shares, self._last)
        return replace(matches, weights=matches.weights * cosines.clip(0.1)) if is_signed else matches


class VesselMatcher:
    """Matches the shorter side's vessels to the other's. A match counts in both directions across the vessel."""

    def __init__(self, own: OrientedPoints, body: ElasticBody, other: OrientedPoints) -> None:
        self._own, self._values, self._other = own, body.shape_functions(own.positions)[0], other
        self._other_asks = other.weights.sum() <= own.weights.sum()
        self._last: Matches | None = None

    def match(self, nodes: np.ndarray) -> Matches:
        bent = replace(self._own, positions=self._own.positions + (nodes @ self._values).T)
        asking, asked = in_order(self._other, bent, self._other_asks)
        queries = np.arange(len(asking))[every_nth(len(asking), MATCHES)]
        partners = _closest(asking.only(queries), asked, _facing(self._last) / 2, 0)[0]
        there, here = in_order(queries, partners, self._other_asks)
        tangents, gaps = self._other.directions[there], self._other.positions[there] - bent.positions[here]
        first = _unit(np.cross(tangents, np.eye(3, dtype=np.float32)[np.abs(tangents).argmin(axis=1)]))
        across, shares = np.vstack([first, np.cross(tangents, first)]), (tangents * bent.directions[here]).sum(1) ** 2
        twice = np.tile(self._values[:, here], 2), np.vstack([gaps, gaps]), across, np.tile(shares, 2)
        self._last = Matches.robust(*twice, self._last)
        return replace(self._last, weights=self._last.weights * VESSEL_WEIGHT)


def is_closed(surface: OrientedPoints) -> bool:
    return bool(surface.has_outside and parts_of(surface).min() >= 0 and surface.opening < CLOSED_GAP)


def _facing(last: Matches | None) -> float:
    return min(FACING, FACING_IN_SIGMAS * (last.sigma if last else FIRST_SIGMA))


def _closest(
    queries: OrientedPoints, target: OrientedPoints, facing: float, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's nearest sample of its part, and whether it lies over the target rather than past its edge.

    A target without a `spacing` has no edge.
    """
    partners, asked, offered = np.empty(len(queries), int), parts_of(queries), parts_of(target)
    places = [np.hstack([side.positions, facing * _direction_features(side)]) for side in (queries, target)]
    for part in np.unique(asked):
        members = np.flatnonzero(offered == part)
        partners[asked == part] = members[nearest_points(places[0][asked == part], places[1][members])]
    if not spacing:
        return partners, np.ones(len(partners), bool)
    offsets = queries.positions - target.positions[partners]
    heights = np.abs((offsets * target.directions[partners]).sum(axis=1))
    return partners, (np.square(offsets).sum(axis=1) - heights**2 < (spacing + heights / 2) ** 2) | (asked < 0)


def _direction_features(points: OrientedPoints) -> np.ndarray:
    """A tangent has no sign, so it is compared by m m^T."""
    own = points.directions
    return (own[:, :, None] * own[:, None]).reshape(-1, 9) if points.orientation is Orientation.TANGENT else own


def _spacing(points: OrientedPoints) -> float:
    """The typical distance to a sample's second nearest neighbour."""
    probes = points.positions[every_nth(len(points), 30)]
    return float(np.median(np.sort(cdist(probes, points.positions), axis=1)[:, :3].max(axis=1)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ni,ni->n", vectors, vectors).clip(1e-30))[:, None]
