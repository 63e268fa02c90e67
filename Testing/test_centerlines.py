"""Centerlines of masks and surfaces, against the tubes that they were made from."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersCore import vtkTubeFilter
from vtkmodules.vtkFiltersSources import vtkLineSource, vtkPlaneSource

from anatreg.errors import CancelledError, InputError
from anatreg.files.inputs import load_structure
from anatreg.geometry import centerlines
from anatreg.geometry.arrays import piece_numbers
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.loops import without_short_loops
from anatreg.geometry.mask_surface import mask_surface
from anatreg.geometry.skeleton import depths
from anatreg.geometry.skeleton.bitmap import CENTRE, OFFSETS, Bitmap
from anatreg.geometry.skeleton.owners import guessed_owners, owners_of
from anatreg.geometry.skeleton.topology import is_removable
from anatreg.geometry.skeleton.voxels import Voxels
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import vessel_tree

OBLIQUE_FLIPPED = Rotation.from_euler("xyz", [25, -15, 40], degrees=True).as_matrix() * [1, -1, 1]
TREE = vessel_tree(seed=3, tips=12)


def lines_of(source):
    if isinstance(source, np.ndarray):
        source = sitk.GetImageFromArray(source.astype(np.uint8))
    return extract_centerlines(load_structure(source, role="moving"))


def tube(points, radius):
    steps = np.arange(len(points) - 1)
    return VesselGraph(
        np.array(points, float), np.full(len(points), float(radius)), np.column_stack([steps, steps + 1])
    )


def distances_to(tree, lines):
    return cKDTree(tree.resampled(0.02).positions).query(lines.positions)[0]


def topology(lines):
    """(pieces, ends, loops)."""
    pieces = piece_numbers(lines.edges, len(lines)).max() + 1
    return pieces, np.count_nonzero(np.bincount(lines.edges.ravel()) == 1), len(lines.edges) - len(lines) + pieces


@pytest.mark.parametrize(
    ("spacing", "direction"),
    [(0.6, None), ((0.6, 0.6, 1.5), None), ((1.5, 0.6, 0.6), None), ((0.5, 0.6, 0.9), OBLIQUE_FLIPPED)],
    ids=["isotropic", "thick slices", "thick sagittal slices", "oblique and flipped"],
)
def test_a_tree_is_recovered_between_the_voxels(spacing, direction):
    mask = rasterise_tree(TREE, spacing, direction)
    lines, voxel = lines_of(mask), np.prod(mask.GetSpacing()) ** (1 / 3)
    truth = TREE.resampled(0.02)
    errors, nearest = cKDTree(truth.positions).query(lines.positions)
    assert errors.mean() < 0.25 * voxel
    assert np.abs((lines.directions * truth.tangents()[nearest]).sum(axis=1)).mean() > 0.985
    assert np.abs(lines.radii - truth.radii[nearest]).mean() < 0.1
    assert lines.weights.sum() == pytest.approx(TREE.edge_lengths.sum(), rel=0.04)
    assert np.percentile(lines.weights, [10, 90]) == pytest.approx(voxel, rel=0.05)
    assert topology(lines) == (1, 13, 0)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("width", [1, 2, 3, 4, 6])
def test_a_bar_of_any_width_keeps_its_exact_axis(width, axis):
    voxels = np.zeros((50, 12, 12), bool)
    voxels[5:45, 3 : 3 + width, 3 : 3 + width] = True
    lines = lines_of(np.moveaxis(voxels, 0, 2 - axis))
    assert np.abs(np.delete(lines.positions, axis, axis=1) - (2.5 + width / 2)).mean() < 0.05
    assert 37 - width <= lines.weights.sum() <= 41
    assert topology(lines) == (1, 2, 0)


def test_a_bar_that_fills_its_image_has_a_centerline():
    lines = lines_of(np.ones((40, 4, 4)))
    assert np.abs(lines.positions[:, :2] - 1.5).mean() < 0.1
    assert lines.weights.sum() > 32


def test_a_loop_stays_closed():
    angles = np.linspace(0, 2 * np.pi, 100)
    ring = tube(np.column_stack([np.cos(angles), np.sin(angles), 0.3 * np.cos(angles)]) * 15, 1.5)
    lines = lines_of(rasterise_tree(ring, (0.5, 0.5, 1)))
    assert topology(lines) == (1, 0, 1)
    assert distances_to(ring, lines).mean() < 0.15


def test_separate_vessels_stay_apart():
    voxels = np.zeros((60, 9, 14), bool)
    voxels[2:58, 3:6, 3:6] = voxels[2:25, 3:6, 7:10] = voxels[32:58, 3:6, 7:10] = True
    lines = lines_of(voxels)
    assert topology(lines) == (3, 6, 0)
    assert np.abs(np.abs(lines.positions[:, 0] - 6) - 2).mean() < 0.05


def test_a_wide_rough_trunk_has_no_spurs():
    trunk = tube([(0, 0, 0), (20, 12, 70)], 12)
    mask = rasterise_tree(trunk, 0.8)
    smooth = sitk.SmoothingRecursiveGaussian(sitk.Cast(mask, sitk.sitkFloat32), 0.8)
    lines = lines_of(sitk.AdditiveGaussianNoise(smooth, 0.1, seed=1) > 0.5)
    assert topology(lines) == (1, 2, 0)
    assert distances_to(trunk, lines).mean() < 0.3
    assert np.median(lines.radii) == pytest.approx(12, rel=0.03)


def test_a_flat_vessel_has_no_ribs():
    mask = rasterise_tree(tube([(0, 0, 0), (30, 9, 4), (60, 5, 12)], 2.5), (0.6, 0.3, 0.8))
    mask.SetSpacing((0.6, 0.6, 0.6))
    assert topology(lines_of(mask)) == (1, 2, 0)


def test_a_vessel_thinner_than_the_slices_is_joined_across_them():
    vessel = tube([(0, 0, 0), (60, 20, 25)], 0.7)
    mask = rasterise_tree(vessel, (0.5, 0.5, 2.5))
    assert sitk.GetArrayFromImage(sitk.ConnectedComponent(mask, True)).max() > 5
    lines = lines_of(mask)
    assert topology(lines) == (1, 2, 0)
    assert distances_to(vessel, lines).mean() < 0.35


def test_specks_and_cavities_change_nothing():
    clean = np.zeros((60, 40, 40), bool)
    clean[5:55, 5:12, 5:12] = True
    dirty = clean.copy()
    dirty[20, 30, 30] = dirty[40:42, 25:27, 30:34] = dirty[30, 14, 8] = True
    dirty[20:23, 7:10, 8] = dirty[40, 6, 6] = False
    np.testing.assert_allclose(lines_of(dirty).positions, lines_of(clean).positions, atol=1e-6)


def test_a_vessel_runs_up_to_the_edge_of_the_scan():
    mask = rasterise_tree(tube([(0, 0, -20), (0, 0, 40)], 5), 0.5)[:, :, 51:]
    lines = lines_of(mask)
    assert topology(lines) == (1, 2, 0)
    assert lines.positions[:, 2].min() < mask.GetOrigin()[2] + 2


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_unit_of_length_does_not_matter(unit):
    mask = rasterise_tree(TREE, (0.7, 0.7, 1.4))
    in_millimetres = lines_of(mask)
    mask.SetSpacing(np.multiply(mask.GetSpacing(), unit))
    mask.SetOrigin(np.multiply(mask.GetOrigin(), unit))
    scaled = lines_of(mask)
    assert cKDTree(in_millimetres.positions).query(scaled.positions / unit)[0].mean() < 0.01


def test_a_mask_over_the_budget_is_coarsened_in_place(monkeypatch):
    monkeypatch.setattr(centerlines, "MOST_SET_VOXELS", 5000)
    vessel = tube([(0, 0, 0), (30, 9, 14)], 3)
    lines = lines_of(rasterise_tree(vessel, (0.3, 0.3, 0.6), OBLIQUE_FLIPPED))
    assert np.median(lines.weights) > 0.55
    assert np.median(distances_to(vessel, lines)) < 0.05


def test_a_closed_surface_gives_the_centerline_of_its_lumen():
    tree = replace(TREE, radii=1.5 * TREE.radii)
    lines = lines_of(mask_surface(rasterise_tree(tree, 0.6)))
    assert distances_to(tree, lines).mean() < 0.2
    assert topology(lines) == (1, 13, 0)


def test_a_surface_with_open_ends_is_capped():
    ends = [(1, 2, 3), (31, 12, 23)]
    wall = (vtkLineSource(point1=ends[0], point2=ends[1]) >> vtkTubeFilter(radius=3, number_of_sides=40))()
    lines = lines_of(wall)
    assert topology(lines) == (1, 2, 0)
    assert distances_to(tube(ends, 3), lines).mean() < 0.05
    assert lines.weights.sum() > 29


def test_a_sheet_is_refused():
    with pytest.raises(InputError, match="The moving model encloses no volume"):
        lines_of(vtkPlaneSource(x_resolution=5, y_resolution=5)())


def test_a_speck_alone_is_refused():
    with pytest.raises(InputError, match="The moving image holds nothing long enough"):
        lines_of(np.pad(np.ones((2, 2, 2)), 2))


def test_the_progress_callback_can_stop_the_work_midway():
    def stop(stage, done):
        if 0 < done < 1:
            raise CancelledError

    with pytest.raises(CancelledError):
        extract_centerlines(load_structure(rasterise_tree(TREE, 1), role="moving"), stop)


def test_a_short_wide_trunk_is_kept_and_leaves_the_thin_vessel_beside_it_alone():
    points = np.array([(0, 0, -24), (0, 0, 0), (-28, 0, 45), (28, 0, 45), (0, 17, -45), (0, 17, 0)], float)
    tree = VesselGraph(points, np.array([13, 12, 8, 8, 1.2, 1.2]), np.array([(0, 1), (1, 2), (1, 3), (4, 5)]))
    lines = lines_of(rasterise_tree(tree, (0.9, 0.9, 1.5)))
    assert topology(lines) == (2, 5, 0)
    assert distances_to(tree, lines)[lines.positions[:, 1] > 6].max() < 0.6


def test_the_edge_of_a_flat_trunk_does_not_attract_a_thin_neighbour():
    _, y, x = np.ogrid[:60, -8:9, -30:31]
    voxels = np.broadcast_to(((x / 18) ** 2 + (y / 6) ** 2 <= 1) | ((abs(x - 26) < 2) & (abs(y) < 2)), (60, 17, 61))
    lines = lines_of(voxels)
    assert np.abs(lines.positions[lines.positions[:, 0] > 50, 0] - 56).max() < 0.1


def blobs():
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(9, 14, 19)), 2) > -0.03


def test_a_depth_is_the_distance_to_the_nearest_empty_voxel_within_the_scan(monkeypatch):
    monkeypatch.setattr(depths, "VOXELS_AT_ONCE", 300)
    mask, spacing = blobs(), np.array([1.5, 0.7, 0.6])
    inside = np.argwhere(mask)
    gaps = (np.abs(inside[:, None] - np.argwhere(~mask)) - 0.5).clip(0) * spacing
    expected = np.linalg.norm(gaps, axis=2).min(axis=1).clip(max=np.median(mask.shape * spacing) / 2)
    np.testing.assert_allclose(depths.depths_of(inside.T, mask.shape, spacing), expected, rtol=1e-6)


def test_the_bitmap_gives_the_neighbours_that_are_still_set():
    voxels = Voxels(blobs(), np.ones(3))
    bitmap = Bitmap(voxels.keys, voxels.strides)
    bitmap.clear(voxels.keys[::3])
    expected = np.isin(voxels.keys[:, None] + OFFSETS @ voxels.strides, np.delete(voxels.keys, np.s_[::3]))
    expected[:, CENTRE] = False
    np.testing.assert_array_equal(bitmap.codes(voxels.keys), expected @ (1 << np.arange(27)))


def test_a_voxel_is_removable_if_it_touches_one_object_and_one_background_and_is_no_end():
    generator, steps = np.random.default_rng(0), np.abs(OFFSETS).sum(axis=1)
    around = (generator.random((3000, 27)) < generator.random((3000, 1))) & (steps > 0)

    def is_simple(is_set):
        objects = ndimage.label(is_set.reshape(3, 3, 3), np.ones((3, 3, 3)))[1]
        backgrounds = ndimage.label((~is_set & np.isin(steps, (1, 2))).reshape(3, 3, 3))[0].ravel()
        return objects == 1 and len(set(backgrounds[steps == 1]) - {0}) == 1

    expected = [is_simple(is_set) and is_set.sum() > 1 for is_set in around]
    np.testing.assert_array_equal(is_removable((around @ (1 << np.arange(27))).astype(np.int32)), expected)


def test_walking_finds_the_owner_that_a_full_search_would_for_nearly_every_voxel():
    mask = rasterise_tree(TREE, 0.8)
    graph = replace(TREE, positions=(TREE.positions - mask.GetOrigin())[:, ::-1]).resampled(0.8)
    voxels = Voxels(sitk.GetArrayViewFromImage(mask), np.full(3, 0.8))
    everyone = np.arange(len(voxels))
    samples, guesses = voxels.positions(everyone), guessed_owners(graph, voxels, everyone)
    best = (((samples[:, None] - graph.positions) ** 2).sum(axis=2) - graph.radii**2).argmin(axis=1)
    assert (guesses == best).mean() < 0.7
    assert (owners_of(samples.T, graph, guesses)[0] == best).mean() > 0.97


def graph_of(edges):
    edges = np.array(edges)
    return VesselGraph(np.random.default_rng(0).random((edges.max() + 1, 3)), np.ones(edges.max() + 1), edges)


def test_each_branch_is_listed_once_be_it_a_twig_a_noose_or_a_bare_ring():
    branches = graph_of([(0, 1), (1, 2), (2, 3), (3, 4), (4, 2), (5, 6), (6, 7), (7, 5), (9, 10)]).branches
    paths = np.split(branches.points, branches.starts[1:])
    assert [path.tolist() for path in paths] == [[0, 1, 2], [2, 3, 4, 2], [5, 6, 7, 5], [9, 10]]


@pytest.mark.parametrize("corners", [3, 4, 9])
def test_only_a_loop_below_the_limit_is_opened(corners):
    ring = graph_of([(corner, (corner + 1) % corners) for corner in range(corners)])
    around = np.full(corners, ring.edge_lengths.sum())
    assert len(without_short_loops(ring, 0.99 * around).edges) == corners
    assert len(without_short_loops(ring, 1.01 * around).edges) == corners - 1


def test_a_solid_block_needs_little_memory():
    tracemalloc.start()
    lines_of(np.ones((50, 50, 50)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
