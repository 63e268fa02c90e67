"""Deformations too local for the wide kernel, and what only looks like them."""

import numpy as np
import pytest
import torch
from clouds import TREE, error, lump, tree
from point_sets import bend, dent

import anatreg
from anatreg.geometry.arrays import unit
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.priors import local
from anatreg.solver import adaptation, schedule

POINTS = TREE.positions
SAMPLES = sample_surface(lump(), 2000)
PLACE, NORMAL = SAMPLES.positions[600], SAMPLES.directions[600]
CROWDED = POINTS[(np.linalg.norm(POINTS[:, None] - POINTS[::10], axis=-1) < 10).sum(axis=1).argmax()]
PUSH = np.array([3.0, -2, 2])


def near(points, place, distance):
    return points[np.linalg.norm(points - place, axis=1) < distance]


def pushed(points):
    return bend(dent(CROWDED, PUSH, 7)(points))


def test_vessels_pushed_aside_are_followed_and_the_rest_stay_put():
    adaptive, fixed = (anatreg.register_vessels(tree(), tree(pushed), method=name) for name in ("hdmmad", "hdmm"))
    moved = near(POINTS, CROWDED, 10)
    assert error(adaptive, moved, pushed(moved)) < 0.5 < 1 < error(fixed, moved, pushed(moved))
    far = POINTS[np.linalg.norm(POINTS - CROWDED, axis=1) > 45]
    assert error(adaptive, far, pushed(far)) < error(fixed, far, pushed(far)) + 0.01


@pytest.mark.parametrize("height", [-6, 6], ids=["dent", "bulge"])
def test_a_dent_in_an_organ_is_followed(height):
    def dented(points):
        return bend(dent(PLACE, height * NORMAL, 7)(points))

    adaptive, fixed = (anatreg.register_shapes(lump(), lump(dented), method=name) for name in ("hdmmad", "hdmm"))
    moved = near(SAMPLES.positions, PLACE, 10)
    assert error(adaptive, moved, dented(moved)) < 0.5 * error(fixed, moved, dented(moved))
    assert adaptive.quality.jacobian_range[0] > 0


@pytest.mark.parametrize("radius", [14, 20])
def test_the_cavity_of_a_resection_is_not_taken_for_a_dent(radius):
    def bitten(points):
        heights = (points - PLACE) @ NORMAL
        depths = np.sqrt((radius**2 - np.square(points - PLACE).sum(axis=1) + heights**2).clip(0))
        return bend(points - np.outer(np.where(abs(heights) < depths, heights + depths, 0), NORMAL))

    below = PLACE - (radius + 6) * NORMAL + np.random.default_rng(0).normal(0, 2, (30, 3))
    assert error(anatreg.register_shapes(lump(), lump(bitten)), below, bend(below)) < 0.5


def test_centerlines_that_differ_within_a_wide_vessel_move_no_tissue():
    radii = np.where(np.linalg.norm(POINTS - CROWDED, axis=1) < 25, 6.0, 1.0)
    moving, fixed = (polyline_model(points, TREE.edges, radii) for points in (POINTS, pushed(POINTS)))
    adaptive, plain = (anatreg.register_vessels(moving, fixed, method=name) for name in ("hdmmad", "hdmm"))
    np.testing.assert_array_equal(adaptive.to_moving(POINTS), plain.to_moving(POINTS))


def test_a_push_is_followed_with_a_landmark_beside_it_which_stays_matched():
    marks = np.vstack([CROWDED + 4 * PUSH / np.linalg.norm(PUSH), POINTS[::400]])
    guides = {"moving_landmarks": marks, "fixed_landmarks": pushed(marks), "landmark_use": "guide"}
    result = anatreg.register_vessels(tree(), tree(pushed), **guides)
    assert error(result, marks[:1], pushed(marks[:1])) < 0.8
    moved = near(POINTS, CROWDED, 10)
    assert error(result, moved, pushed(moved)) < 0.5


def test_a_search_finds_a_push_among_dense_vessels_where_the_matches_show_none(monkeypatch):
    monkeypatch.setattr(local, "OVER_MEDIAN", (np.inf, np.inf))
    rng, along = np.random.default_rng(0), np.arange(15)[:, None]
    starts, ways = rng.uniform(-75, 75, (1500, 1, 3)), unit(rng.normal(size=(1500, 3)))[:, None]
    points, first = (starts + along * ways).reshape(-1, 3), np.flatnonzero(np.arange(1500 * 15) % 15 < 14)
    at, edges, radii = 0.5 * points[0], np.c_[first, first + 1], np.full(len(points), 2.5)
    moved, shoved = near(points, at, 10), dent(at, np.array([4.0, -4, 4]), 10)
    sides = polyline_model(points, edges, radii), polyline_model(shoved(points), edges, radii)
    found = error(anatreg.register_vessels(*sides), moved, shoved(moved))
    monkeypatch.setattr(adaptation, "pushes", lambda *arguments: [])
    assert found < 1 < 3 < error(anatreg.register_vessels(*sides), moved, shoved(moved))


def narrows(gaps, is_sure, is_surface=False):
    """For a row of matches with these gaps, two to a kernel width."""
    pulls = torch.zeros(8, len(gaps))
    pulls[0], pulls[4], pulls[6], pulls[7] = torch.arange(len(gaps)) / 2, torch.tensor(gaps), 1, torch.tensor(is_sure)
    return len(local.LocalKernel.none(pulls.device).grown(pulls, 1.0, 0.0, is_surface)) > 0


def test_a_gap_narrows_the_kernel_only_if_it_stands_out_from_the_rough_parts_of_the_tree():
    gaps = np.ones(2000)
    gaps[1000:1008] = 10
    assert narrows(gaps, gaps > 5)
    gaps[:400] = 4
    assert not narrows(gaps, gaps > 5)


def test_a_push_that_fills_much_of_a_small_tree_is_not_taken_for_its_noise():
    gaps = np.ones(120)
    gaps[50:74] = 10
    assert narrows(gaps, gaps > 5)


def test_one_stray_point_of_a_surface_is_no_dent_but_a_shallow_wide_one_is():
    spike, hollow = np.ones((2, 2000))
    spike[1000], hollow[1000:1012] = 100, 6.5
    assert not narrows(spike, spike > 2, is_surface=True)
    assert narrows(hollow, hollow > 2, is_surface=True)


def test_following_a_push_costs_no_further_level(monkeypatch):
    after, cells = schedule.Schedule.after, []
    monkeypatch.setattr(schedule.Schedule, "after", lambda *given: cells.append(given[1].cell) or after(*given))
    anatreg.register_vessels(tree(), tree(pushed), method="hdmm")
    without = len(cells)
    anatreg.register_vessels(tree(), tree(pushed))
    assert len(cells) == 2 * without
