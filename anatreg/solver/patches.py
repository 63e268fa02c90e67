"""Finds where the anatomy was dented or pushed too locally for the field to follow. Lengths are in radii.

Both sides then have points left over there, which face alike across gaps that run the same way. A missing branch leaves
only one side's, the wall of a resection faces another way, and noise leaves gaps in every direction.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from anatreg.clouds.cloud import dots, every_nth, unit
from anatreg.clouds.neighbours import ranking_distances
from anatreg.solver.level import Level

NARROWEST_GAP, WIDEST_GAP = 0.01, 0.15
SIGMAS = 3  # a narrower gap is noise
ALIGNED = 0.6  # the agreement of two directions
CORE, SURROUNDINGS, APART = 0.2, 0.3, 0.5  # distances from a patch's middle
LEAST_SHARE, SPARE_VOTES = 0.25, 6  # a patch needs this share of the centres in its core, and this many more
MOST_PATCHES, MOST_CANDIDATES = 3, 200


class Gaps:
    """From each centre to its neighbours, (K, M): across the vessel or surface, and along it."""

    def __init__(self, level: Level, tolerance: float) -> None:
        self.offsets = level.pairs.data_positions - level.positions[:, None]
        self.squares, on_axis = dots(self.offsets, self.offsets), dots(self.offsets, level.pairs.axes[:, None]) ** 2
        self.across = on_axis if level.data.is_surface else self.squares - on_axis  # squared, as is the next
        self.along = self.squares - self.across
        self.are_closed = self.across / tolerance**2 + self.along / (tolerance + 1.5 * level.sliding_sigma) ** 2 < 1
        self.is_matched = self.are_closed.any(0)


@dataclass(frozen=True)
class Patch:
    middle: Tensor  # (3,), at rest
    is_astray: Tensor  # (M,): the centres that it should bring home
    is_matched: Tensor  # (M,): those that it should leave there
    tolerance: float  # the widest gap that counts as closed


def find_patches(level: Level) -> Iterator[Patch]:
    """The clearest first, once the level has converged."""
    tolerance = max(NARROWEST_GAP, SIGMAS * level.components.least_sigma())
    gaps, rest = Gaps(level, tolerance), level.centres.positions
    could_pair = _could_pair(level, gaps, tolerance)
    is_astray = could_pair.any(0)
    astray = rest[:, is_astray]
    if astray.shape[1] <= SPARE_VOTES:
        return
    ways, axes = (gaps.offsets[..., is_astray] * could_pair[:, is_astray]).sum(1), level.pairs.axes[:, is_astray]
    on_axis = dots(ways, axes) * axes
    ways = unit(on_axis if level.data.is_surface else ways - on_axis)
    candidates = astray[:, every_nth(astray.shape[1], MOST_CANDIDATES)]
    voters, everyone = (_within(CORE, candidates, points).float() for points in (astray, rest))
    leads = (voters @ ways.T).norm(dim=1) - LEAST_SHARE * everyone.sum(1)
    for _ in range(MOST_PATCHES):
        lead, best = leads.max(0)
        if lead < SPARE_VOTES:
            return
        middle = astray @ voters[best] / voters[best].sum()
        yield Patch(middle, is_astray & _within(SURROUNDINGS, middle[:, None], rest)[0], gaps.is_matched, tolerance)
        leads *= ~_within(APART, middle[:, None], candidates)[0]


def _could_pair(level: Level, gaps: Gaps, tolerance: float) -> Tensor:
    """(K, M): both are left over, and lie side by side."""
    by_datum = level.pairs.by_datum
    is_spare = by_datum.spread(by_datum.sums(gaps.are_closed.flatten().float()) == 0).view_as(gaps.are_closed)
    is_beside = (gaps.squares < WIDEST_GAP**2) & (gaps.along < gaps.across + level.sliding_sigma**2)
    # Two centerlines of one wide vessel can differ by its radius, though nothing has moved.
    is_wide = gaps.across > level.centres.radii.clamp_min(tolerance).square_()
    return is_spare & ~gaps.is_matched & (level.pairs.agreement > ALIGNED) & is_beside & is_wide


def _within(radius: float, queries: Tensor, points: Tensor) -> Tensor:
    return ranking_distances(queries, points) < radius**2 - dots(queries, queries)[:, None]
