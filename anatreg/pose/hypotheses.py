"""Where one side may lie in the other: as given, with their centres matched, or wherever ICP finds room for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import Spread
from anatreg.clouds.framed import Framed
from anatreg.clouds.nearest import farthest_points
from anatreg.points import OrientedPoints
from anatreg.pose.icp import IcpTarget, PoseFits
from anatreg.procrustes import rigid_fit
from anatreg.transform.warp import affine_from, apply_affine

LARGEST_GROWTH = 1.4  # of a tree, in a breath; a much smaller one is a part
PLACES_FOR_A_PART = 12
POSES_REFINED = 24
SEARCHES = 10
# Mismatches, for vessels and for surfaces. A clear fit ends the search at once, and a convincing one after a round.
CLEAR, CONVINCING = (0.65, 0.55), (0.8, 0.7)
RIVALS_WITHIN = 0.12
ORIENTATIONS = Rotation.create_group("I").as_matrix()
SAME_POSE, BASIN = 0.25, 0.4  # in radii: poses of an organ, and of a tree, that are closer lead to the same fit
OTHER_SCALE = 0.2  # the logarithm of a scale that landmarks show, if it is more than deformation would explain


@dataclass(frozen=True)
class Hypothesis:
    matrix: np.ndarray  # (4, 4), rigid but for one scale, from the smaller side to the larger
    is_whole: bool  # both show all of the anatomy, so their ends correspond and its size may change
    is_anchored: bool = False  # it comes from how the inputs lie, so tissue that no data move stays there
    mismatch: float = 0.0  # of the best rigid fit nearby, 0 to 1
    is_loose: bool = False  # anchored, but it may have moved as a whole

    @property
    def scale(self) -> float:
        return float(np.linalg.norm(self.matrix[:3, 0]))


def growth_between(small: Framed, large: Framed) -> float:
    growth = large.spread.radius / small.spread.radius
    return growth if small.cloud.is_surface else min(growth, LARGEST_GROWTH)


def pose_between(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(4, 4), from pairs of (N, 3) points. It is rigid unless their sizes differ too much for a deformation."""
    scale = float(np.linalg.norm(target.std(axis=0)) / np.linalg.norm(source.std(axis=0)))
    return rescaled(rigid_fit(source, target), scale if abs(np.log(scale)) > OTHER_SCALE else 1, source.mean(axis=0))


def rescaled(matrix: np.ndarray, scale: float, centre: np.ndarray) -> np.ndarray:
    """The pose after the source has grown about its `centre`."""
    return matrix @ affine_from(scale * np.eye(3), (1 - scale) * centre)


def unscaled(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The rigid pose that takes the source's `centre` to the same place."""
    return rescaled(matrix, 1 / np.linalg.norm(matrix[:3, 0]), centre)


def search_poses(small: Framed, large: Framed, trusts_axes: bool) -> list[Hypothesis]:
    """Distinct hypotheses, the closest fit first."""
    spread, whole, kind = small.spread, large.spread, small.cloud.is_surface
    pooled, growth = small.pooled(400), growth_between(small, large)
    dense, sparse, sketch = pooled.points(), pooled.pooled(100).points(), large.pooled(2500).points()
    target, upright = IcpTarget(sketch, spread), [np.eye(3)]
    # A shallow patch, blown up to the size of the whole, would touch it everywhere and still show little of it.
    shown = min(1.0, 1.2 * growth**2 * small.amount / large.amount) if kind else 1.0
    is_alike = small.amount > 0.9 * large.amount if kind else spread.radius > 0.9 * whole.radius

    def attract(points: OrientedPoints, starts: PoseFits, steps: int) -> PoseFits:
        fits = target.attract(points, starts, steps)
        return fits._replace(mismatch=1 - (1 - fits.mismatch) * np.where(fits.is_whole, shown, 1))

    given = PoseFits.joined(
        PoseFits.starting_at(upright, [spread.centre]), PoseFits.starting_at(upright, [whole.centre], growth)
    )
    found = [attract(dense, attract(sparse, given, steps=8), steps=10)]
    for search, starts in enumerate(_starts(spread, whole, sketch, growth)):
        rough = attract(sparse, starts, steps=8)
        least = min(fits.mismatch.min() for fits in (rough, *found))
        is_clear = least < CLEAR[kind]
        best = rough.only(rough.mismatch < least + RIVALS_WITHIN if is_clear else slice(None)).best(POSES_REFINED)
        if len(best.scales):
            found.append(attract(dense, best, steps=10 if is_clear else 20))
        least = min(fits.mismatch.min() for fits in found)
        # A patch falls into place only from close by, and fits fairly well in many others.
        is_stray_patch = kind and small.amount < large.amount / 2 and found[0].mismatch[0] > least + RIVALS_WITHIN
        is_enough = (is_clear and (search or shown == 1)) or (least < CONVINCING[kind] and (search or is_alike))
        if is_enough and not is_stray_patch:
            break
    unmoved = given._replace(mismatch=attract(dense, given, steps=1).mismatch)
    anchored = [replace(one, is_anchored=True) for one in _hypotheses(unmoved, spread) if trusts_axes]
    probes = sketch.positions[::25] if kind else dense.positions[::4]
    return _distinct(anchored, _hypotheses(PoseFits.joined(*found), spread), probes, whole.radius, kind)


def _starts(spread: Spread, whole: Spread, sketch: OrientedPoints, growth: float) -> Iterator[PoseFits]:
    """Rounds of starts: as the whole, as a part anywhere, and then between those, as a tree fits only from close by."""
    turns, rng = whole.axes @ ORIENTATIONS @ spread.axes.T, np.random.default_rng(0)
    yield PoseFits.starting_at(turns, [whole.centre], growth)
    places = _places_for_a_part(sketch, spread.radius)
    yield PoseFits.starting_at([np.eye(3), *turns], places)
    for _ in range(SEARCHES - 2):
        turns = whole.axes @ ORIENTATIONS @ Rotation.from_quat(rng.normal(size=4)).as_matrix() @ spread.axes.T
        nearby = places + 0.15 * spread.radius * rng.normal(size=places.shape) @ whole.axes.T
        yield PoseFits.joined(PoseFits.starting_at(turns, [whole.centre], growth), PoseFits.starting_at(turns, nearby))


def _hypotheses(fits: PoseFits, spread: Spread) -> list[Hypothesis]:
    linears = Rotation.from_matrix(fits.rotations).as_matrix() * fits.scales[:, None, None]  # exact again
    return [
        Hypothesis(affine_from(linear, centre - linear @ spread.centre), bool(is_whole), mismatch=float(mismatch))
        for linear, centre, is_whole, mismatch in zip(linears, fits.centres, fits.is_whole, fits.mismatch, strict=True)
    ]


def _distinct(
    anchored: list[Hypothesis], fitted: list[Hypothesis], probes: np.ndarray, radius: float, is_surface: bool
) -> list[Hypothesis]:
    """An anchored hypothesis takes the mismatch of the fits that lead to the same place, and stands for them."""
    fitted = sorted(fitted, key=lambda one: one.mismatch)
    # A tree that a deep breath has bent fits no rigid pose, and ICP drifts at random. Matching centres is better.
    every = [*(anchored if fitted[0].mismatch < CLEAR[0] else anchored[::-1]), *fitted]
    # Two poses of a patch can be close on the patch, and far apart on the rest of the organ.
    placed = np.array([apply_affine(np.linalg.inv(one.matrix) if is_surface else one.matrix, probes) for one in every])
    mismatches, is_whole = np.array([(one.mismatch, one.is_whole) for one in every]).T
    kept, is_covered = [], np.zeros(len(every), bool)
    for index, one in enumerate(every):
        if not is_covered[index]:
            gaps = np.linalg.norm(placed - placed[index], axis=-1).mean(axis=-1) / radius
            is_same = (gaps < SAME_POSE) & (is_whole == one.is_whole) if is_surface else gaps < BASIN
            kept.append(replace(one, mismatch=float(mismatches[is_same].min())))
            # A part of an organ that is held where it lies ends elsewhere than one that is free to move.
            is_covered |= is_same & (one.is_whole or not one.is_anchored or not is_surface)
    return sorted(kept, key=lambda one: one.mismatch)


def _places_for_a_part(whole: OrientedPoints, radius: float) -> np.ndarray:
    """The centres of patches of that radius, spread over the whole."""
    whole = whole.only(every_nth(len(whole), 600))
    places = farthest_points(whole.positions, PLACES_FOR_A_PART)
    for _ in range(2):
        near = (cdist(places, whole.positions) < 1.5 * radius) * whole.weights
        places = near @ whole.positions / near.sum(axis=1, keepdims=True)
    return places
