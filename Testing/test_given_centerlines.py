"""Centerlines that come ready-made, as polylines or as bare points."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from anatreg.files.inputs import load_structure
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.clouds import distinct_points, main_axes
from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.vessels import vessel_tree

TREE = vessel_tree(seed=3, tips=12)
TRUTH = TREE.resampled(0.02)


def lines_of(source):
    return extract_centerlines(load_structure(source, role="moving"))


def assert_is_the_tree(lines):
    assert cKDTree(TRUTH.positions).query(lines.positions)[0].mean() < 0.03
    assert lines.weights.sum() == pytest.approx(TREE.edge_lengths.sum(), rel=0.01)
    assert np.percentile(lines.weights, 90) < 1.05 * np.percentile(lines.weights, 10)
    assert len(lines.edges) == len(lines) - 1
    assert np.count_nonzero(np.bincount(lines.edges.ravel()) == 1) == 13


def test_a_tree_is_resampled_evenly_with_its_radii():
    lines = lines_of(polyline_model(TREE.positions, TREE.edges, TREE.radii))
    assert_is_the_tree(lines)
    assert np.abs(lines.radii - TRUTH.radii[cKDTree(TRUTH.positions).query(lines.positions)[1]]).mean() < 0.01


def test_lines_from_the_inlet_to_each_tip_count_their_shared_parts_once():
    paths = [[tip] for tip in np.flatnonzero(TREE.degrees == 1)[1:]]
    for path in paths:
        while path[-1]:
            path.append(TREE.edges[path[-1] - 1, 0])
    points = np.concatenate(paths)
    starts = np.flatnonzero(points)
    jitter = np.random.default_rng(0).normal(0, 0.01, (len(points), 3))
    lines = lines_of(polyline_model(TREE.positions[points] + jitter, np.column_stack([starts, starts + 1])))
    assert_is_the_tree(lines)
    assert lines.radii is None


def test_two_lines_from_the_very_same_inlet_make_a_fork():
    points = np.array([[0, 0, 0], [0, 0, 30], [12, 0, 46], [0, 0, 0], [0, 0, 30], [-12, 0, 46]], float)
    lines = lines_of(polyline_model(points, np.array([[0, 1], [1, 2], [3, 4], [4, 5]])))
    assert lines.weights.sum() == pytest.approx(70, rel=0.01)
    assert np.count_nonzero(np.bincount(lines.edges.ravel()) == 1) == 3


def test_loose_segments_are_joined_however_short():
    fine = TREE.resampled(0.1)
    ends = fine.positions[fine.edges].reshape(-1, 3)
    assert_is_the_tree(lines_of(polyline_model(ends, np.arange(len(ends)).reshape(-1, 2))))


def test_bare_points_are_all_kept_once_and_gain_tangents():
    cloud = TREE.resampled(0.7)
    lines = lines_of(np.vstack([cloud.positions, cloud.positions[:50]]))
    distances, nearest = cKDTree(cloud.positions).query(lines.positions)
    assert (len(lines), distances.max(), lines.edges) == (len(cloud), 0, None)
    assert np.abs((lines.directions * cloud.tangents()[nearest]).sum(axis=1)).mean() > 0.98


def test_the_weights_of_bare_points_make_up_for_uneven_sampling():
    along = np.r_[np.arange(0, 50, 0.5), np.arange(50, 100, 0.9)]
    lines = lines_of(np.outer(along, [0.6, 0.8, 0]))
    is_dense = np.linalg.norm(lines.positions, axis=1) < 50
    assert [lines.weights[is_dense].sum(), lines.weights[~is_dense].sum()] == pytest.approx([50, 50], rel=0.05)


def test_the_order_of_bare_points_does_not_matter():
    points = np.random.default_rng(0).integers(0, 12, (900, 3)).astype(float)
    np.testing.assert_array_equal(distinct_points(points), np.unique(points, axis=0))
    np.testing.assert_array_equal(lines_of(points).directions, lines_of(points[::-1]).directions)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_main_axis_has_the_largest_spread_even_where_several_tie(unit):
    cross = np.vstack([np.eye(3), -np.eye(3)])
    ties = [cross * sides for sides in ([1, 1, 1], [1, 1, 0], [0, 1, 0], [0, 0, 0], [1, 1 + 1e-7, 0.5])]
    groups = np.concatenate([np.random.default_rng(0).normal(size=(500, 6, 3)), ties])
    axes = main_axes(unit * groups.T)
    offsets = groups - groups.mean(axis=1, keepdims=True)
    spreads = np.linalg.norm(np.einsum("nki,ni->nk", offsets, axes), axis=1)
    np.testing.assert_allclose(np.linalg.norm(axes, axis=1), 1)
    np.testing.assert_allclose(spreads, np.linalg.norm(offsets, 2, axis=(1, 2)))
