"""Quick deformable fits from a hypothesis: the elastic body for organs, and the coarsest levels of EM for vessels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.spatial import cKDTree

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import moved, turned
from anatreg.clouds.framed import Framed
from anatreg.points import OrientedPoints, parts_of
from anatreg.pose.hypotheses import Hypothesis
from anatreg.pose.icp import fit_of
from anatreg.priors.sleeve import sleeve_around
from anatreg.procrustes import rigid_fit
from anatreg.solver.closest_points import is_closed
from anatreg.solver.elastic_fit import ElasticFit, Organ, fit_elastic
from anatreg.solver.export import to_warp
from anatreg.solver.fit import fit
from anatreg.solver.schedule import Schedule
from anatreg.solver.state import Problem, State
from anatreg.solver.workspace import Workspace
from anatreg.terms.settings import Settings
from anatreg.transform.warp import apply_affine

# Lengths are in radii of the larger side.
ORGAN_POINTS, TREE_POINTS = 1500, 2000
AREA_OF_A_PLACE, SIDE_OF_A_PLACE = 0.6, 0.35  # on a surface, and in a tree
SPENT_PLACES = 25  # a tree with fewer, such as a single tube, spends most of them on its pose and its bends
LEAST_STRAIN, VERY_GOOD_STRAIN, CHANCE_STRAIN = 0.05, 0.08, 0.45
STRAIN_PER_GAP = 3.0
NO_GAP, FAR_FETCHED = 0.012, 3.0  # the second adds to the misfit
WHOLE_VIEW = 0.6  # of an organ's surface
SAME_GUESS = 0.5  # between two poses
TREE_CELL, TREE_REACH = 0.08, 0.03
TREE_STRAIN_COST = 0.5
A_TREE = 10  # radii of vessel; a single tube is shorter

Guides = tuple[np.ndarray, np.ndarray]
"""(N, 3) points of the smaller side's world, and their partners in the larger side's."""

Guesser = Callable[[np.ndarray], Guides]
"""The network's guess from a pose."""


@dataclass(frozen=True)
class Trial:
    hypothesis: Hypothesis
    places: float = 0.0  # how many independent ones the two sides share
    misfit: float = 0.0  # log(D / D of a chance fit)
    guess: Guides | None = None  # where the fit took points from all over the anatomy
    rigid: np.ndarray | None = None  # the pose nearest to that
    elastic: ElasticFit | None = None
    learned: Guides | None = None  # the network's guess, if it saw most of the organ
    prior: float = 0.0  # -log p(pose)
    cost: float = 0.0  # -log p(pose | data), up to a constant

    @property
    def pose(self) -> np.ndarray:
        return self.hypothesis.matrix if self.rigid is None else self.rigid

    def distance_from(self, other: "Trial") -> float:
        """The mean over the anatomy, between where two fits took it."""
        assert self.guess
        assert other.guess
        return float(np.linalg.norm(np.hstack(self.guess) - np.hstack(other.guess), axis=1).mean())


class Trials(Protocol):
    are_closed: bool  # both sides are, so they are probably whole

    def __call__(self, hypothesis: Hypothesis) -> Trial: ...

    def least_cost(self, hypothesis: Hypothesis) -> float:
        """What a very good fit would get, without the prior."""


class OrganTrials:
    def __init__(self, small: Framed, large: Framed, guides: Guides | None, guesser: Guesser | None) -> None:
        self._small, self._large, self._guides, self._guesser = small, large, guides, guesser
        self._seen, whole = ([kind.pooled(ORGAN_POINTS).on_host() for kind in side.kinds] for side in (small, large))
        self._organ, self._from_large = Organ(*whole), np.linalg.inv(large.to_world)
        self._is_complete = False  # a fit of the whole has left no gap, so the smaller side is no part
        self._guesses: list[tuple[np.ndarray, Guides]] = []
        self.are_closed = self._organ.is_closed and is_closed(self._seen[0])

    def __call__(self, hypothesis: Hypothesis) -> Trial:
        organ, large, from_small = self._organ, self._large, self._from_large @ hypothesis.matrix

        def entered(pairs: Guides) -> tuple[np.ndarray, np.ndarray]:
            return apply_affine(self._from_large, pairs[1]), apply_affine(from_small, pairs[0])

        seen = [moved(kind, (from_small @ self._small.to_world).astype(np.float32)) for kind in self._seen]
        first = self._guess(hypothesis) if self._guesser else None
        start = organ.following(entered(first)) if first else None
        guides = self._guides and entered(self._guides)
        result = fit_elastic(organ, seen, hypothesis, start, guides)
        self._is_complete |= self.are_closed and hypothesis.is_whole and result.gap < NO_GAP

        body, some = organ.body, every_nth(len(organ.surface), 500)
        is_tissue = body.shares > 0.5 * body.shares.max()
        starts = np.vstack([organ.surface.positions[some], body.cells[is_tissue]])
        ends = starts + (result.displacements @ np.hstack([organ.values[:, some], body.values[:, is_tissue]])).T
        distortion = LEAST_STRAIN**2 + result.energy + (STRAIN_PER_GAP * result.gap) ** 2
        # A closed surface is a part only where something was cut away, and the rest then fits closely.
        is_far_fetched = self.are_closed and not hypothesis.is_whole and result.gap > 2 * NO_GAP
        is_mostly_seen = self._small.amount * hypothesis.scale**2 > WHOLE_VIEW * large.amount
        return Trial(
            hypothesis,
            self._places(hypothesis) * result.seen,
            np.log(distortion / CHANCE_STRAIN**2) + FAR_FETCHED * is_far_fetched,
            (apply_affine(np.linalg.inv(from_small), ends), apply_affine(large.to_world, starts)),
            large.to_world @ rigid_fit(ends, starts) @ from_small,
            result,
            first if is_mostly_seen and not organ.vessels else None,
        )

    def least_cost(self, hypothesis: Hypothesis) -> float:
        if self._is_complete and not hypothesis.is_whole:
            return np.inf
        return self._places(hypothesis) * np.log(VERY_GOOD_STRAIN / CHANCE_STRAIN)

    def _guess(self, hypothesis: Hypothesis) -> Guides:
        """The network's, which serves for all poses nearby."""
        assert self._guesser
        placed = apply_affine(hypothesis.matrix @ self._small.to_world, self._seen[0].positions[::20])
        for earlier, guess in self._guesses:
            if np.linalg.norm(placed - earlier, axis=1).mean() < SAME_GUESS * self._large.spread.radius:
                return guess
        self._guesses.append((placed, self._guesser(hypothesis.matrix)))
        return self._guesses[-1][1]

    def _places(self, hypothesis: Hypothesis) -> float:
        radius = self._large.spread.radius
        area = min(self._small.amount * hypothesis.scale**2, self._large.amount) / radius**2
        unit = hypothesis.scale * self._small.spread.radius / radius
        return min(area, 4 * np.pi) / AREA_OF_A_PLACE + sum(
            _places_in(unit * tree.positions) / 2 for tree in self._seen[1:]
        )


class TreeTrials:
    def __init__(self, small: Framed, large: Framed) -> None:
        self._sides, self.are_closed = (small, large), False

    @cached_property
    def _pooled(self) -> tuple[list[Framed], list[OrientedPoints]]:
        sides = [side.pooled(TREE_POINTS) for side in self._sides]
        return sides, [side.points() for side in sides]

    def __call__(self, hypothesis: Hypothesis) -> Trial:
        (small, large), (own, other) = self._pooled
        space = Workspace.of(small, large, hypothesis, small_gives_centres=True)
        problem = Problem(
            space, Settings(pulls_along=not is_a_tube(self._sides[0])), elastic=sleeve_around(space.pairs[0].centres)
        )
        warp = to_warp(fit(problem, State.at_rest(problem), Schedule(space, down_to=TREE_CELL)), space)
        jacobians, radius = warp.jacobians(own.positions), large.spread.radius
        mapped = replace(own, positions=warp.to_moving(own.positions), directions=turned(own, jacobians))
        stretches = np.log(np.linalg.svd(jacobians[every_nth(len(own), 300)], compute_uv=False))
        strain = np.sqrt(np.mean((stretches - 0.75 * stretches.mean()) ** 2))  # a change of size costs little
        closeness = max(_closeness(one, two, TREE_REACH * radius) for one, two in ((mapped, other), (other, mapped)))
        places = _places_in((own.positions - small.spread.centre) @ small.spread.axes * (hypothesis.scale / radius))
        misfit = 2 * np.log(1 - closeness + TREE_STRAIN_COST * strain + 0.1)
        return Trial(hypothesis, places, misfit, (own.positions, mapped.positions))

    def least_cost(self, hypothesis: Hypothesis) -> float:
        return -np.inf


def is_a_tube(vessels: Framed) -> bool:
    return bool(not vessels.cloud.is_surface and vessels.amount <= A_TREE * vessels.spread.radius)


def _places_in(tree: np.ndarray) -> float:
    # Rounded, since a straight vessel lies on an axis, and would count in all four cubes around it.
    cubes = len(np.unique(np.round(tree / SIDE_OF_A_PLACE) @ [1, 1e3, 1e6]))
    return cubes**2 / (cubes + SPENT_PLACES)


def _closeness(one: OrientedPoints, other: OrientedPoints, reach: float) -> float:
    """The share of one tree that lies on the other and runs the same way."""
    nearest = cKDTree(other.positions).query(one.positions)[1]
    offsets, cosines = other.positions[nearest] - one.positions, (one.directions * other.directions[nearest]).sum(1)
    gaps = (offsets**2).sum(1) * 17 / 16 - (offsets * one.directions).sum(1) ** 2  # sliding is cheap, but not free
    fits = fit_of(gaps / reach**2, cosines, one.orientation) * (parts_of(one) == parts_of(other)[nearest])
    return float(np.average(fits, weights=one.weights))
