"""Signs of true correspondence. Closeness alone is none: a dense tree is close to almost any other."""

from dataclasses import dataclass

import numpy as np

from anatreg.clouds.frame import Spread, turned
from anatreg.points import Orientation, OrientedPoints, parts_of
from anatreg.pose.icp import fit_of
from anatreg.quality.comparison import Comparison
from anatreg.quality.distances import Nearest
from anatreg.quality.sampling import patches_of, typical_spacing
from anatreg.transform.warp import Warp

MATCH_TOLERANCE = 0.025  # in radii
PROBES = 3000
VARIED_WIDTHS = 0.15  # less variation than this may all be noise
CHANCE_SHIFT, REGION, VIEW = 0.15, 0.35, 0.15  # in radii


@dataclass(frozen=True)
class Evidence:
    """All but the first are taken on the side that the other covers best."""

    size_ratio: float  # of the larger side's radius to the smaller's
    matched: float  # the share that has a counterpart
    agreement: float  # within the other's view, in place and direction: 0 is what chance gives, 1 is perfect
    poor_regions: float  # the share, within the other side's view, where agreement is far below the rest
    radius_correlation: float | None  # between matched vessels
    strain: float  # root mean square log stretch, beyond a uniform change of size
    growth: float  # that uniform change, from fixed to moving, as a factor of length
    turn: float  # in degrees
    worst_region: list[float]  # these two are places on the fixed side
    most_strained: list[float]


def match_tolerance(moving: OrientedPoints, fixed: OrientedPoints) -> float:
    radius = min(Spread.of(moving).radius, Spread.of(fixed).radius)
    return max(MATCH_TOLERANCE * radius, typical_spacing(moving) / 2, typical_spacing(fixed) / 2)


def gather_evidence(moving: Comparison, fixed: Comparison, warp: Warp, tolerance: float) -> Evidence:
    sides = [_Side(one, warp, one is fixed, tolerance) for one in (moving, fixed)]
    radii = [side.other_radius for side in sides]
    best = max(sides, key=lambda side: side.matched)
    seen = best.in_view if best.in_view.any() else ~best.in_view
    left, stretches, right = np.linalg.svd(best.jacobians[seen])
    poor_regions, worst_region = best.poor_regions(REGION * max(radii))
    logs, mean_turn = np.log(stretches), (left @ right).mean(axis=0)
    mean_turn[:, 0] *= np.sign(np.linalg.det(warp.affine))  # a mirror from left to right is no turn
    return Evidence(
        size_ratio=max(radii) / min(radii),
        matched=best.matched,
        agreement=best.agreement,
        poor_regions=poor_regions,
        radius_correlation=best.radius_correlation,
        strain=float(logs.std()),
        growth=float(np.exp(logs.mean())),
        turn=float(np.degrees(np.arccos(np.clip((np.trace(mean_turn) - 1) / 2, -1, 1)))),
        worst_region=worst_region.tolist(),
        most_strained=best.places[seen][np.square(logs - logs.mean()).sum(axis=1).argmax()].tolist(),
    )


class _Side:
    """Some points of one side, carried onto the other."""

    def __init__(self, comparison: Comparison, warp: Warp, is_fixed: bool, tolerance: float) -> None:
        other, chosen, rng = comparison.target.points, comparison.ranks < PROBES, comparison.rng
        self.other_radius = radius = Spread.of(other).radius
        self._probes = probes = comparison.samples.only(chosen)
        mapped, nearest = comparison.carried[chosen], comparison.after.only(chosen)
        self.places = probes.positions if is_fixed else mapped
        self.jacobians = warp.jacobians(self.places)
        directions = turned(probes, self.jacobians if is_fixed else np.linalg.inv(self.jacobians))

        def fit_at(nearest: Nearest) -> np.ndarray:
            cosines = np.einsum("ni,ni->n", directions, other.directions[nearest.partners])
            if other.orientation is Orientation.TANGENT and other.edges is None:
                cosines = np.ones(len(cosines))  # bare points' directions are too noisy to hold against them
            return fit_of((nearest.to_anatomy / (tolerance / 2)) ** 2, cosines, other.orientation)

        shifts = rng.normal(size=mapped.shape)
        astray = mapped + shifts * (CHANCE_SHIFT * radius / np.linalg.norm(shifts, axis=1))[:, None]
        self._fit, self._chance = fit_at(nearest), fit_at(comparison.target.nearest(astray, parts_of(probes)))
        close, self.in_view = nearest.to_anatomy < tolerance, nearest.to_anatomy < VIEW * radius
        self.matched = float(np.average(close, weights=probes.weights))
        seen = probes.weights * self.in_view + 1e-12 * probes.weights.mean()
        fit, chance = (np.average(values, weights=seen) for values in (self._fit, self._chance))
        self.agreement = float((fit - chance) / max(1 - chance, 1e-9))
        self.radius_correlation = None
        if probes.radii is not None and other.radii is not None and close.sum() > 10:
            pair = np.stack([probes.radii[close], other.radii[nearest.partners[close]]])
            if (pair.std(axis=1) > VARIED_WIDTHS * pair.mean(axis=1)).all():
                self.radius_correlation = float(np.corrcoef(pair)[0, 1])

    def poor_regions(self, size: float) -> tuple[float, np.ndarray]:
        """Their share, and the middle of the one that lacks most."""
        if not self.in_view.any():
            return 1.0, self.places.mean(axis=0)
        seen = self._probes.only(self.in_view)
        regions, gain = patches_of(seen, size), (self._fit - self._chance)[self.in_view]
        weights = np.bincount(regions, seen.weights)
        gains = np.bincount(regions, seen.weights * gain) / weights
        usual = np.percentile(gains[regions], 75)
        worst = self.places[self.in_view][regions == np.argmax((usual - gains) * weights)]
        return float(np.average(gains < 0.3 * usual, weights=weights)), worst.mean(axis=0)
