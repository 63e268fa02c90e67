"""Scans through a transform, against ITK and against the exact map."""

import numpy as np
import pytest
import SimpleITK as sitk
from small_anatomy import oblique_image, strong_warp, voxel_positions

from anatreg.errors import CancelledError
from anatreg.files.carrying import resampling
from anatreg.files.carrying.directed_warp import DirectedWarp
from anatreg.files.carrying.resampling import resample
from anatreg.files.carrying.sources import source_indices
from anatreg.files.grid import Grid
from anatreg.files.transforms import to_itk
from anatreg.transform.warp import Spline, Warp, affine_from

both_ways = pytest.mark.parametrize("side", ["fixed", "moving"])


def noise(dtype, size=(40, 36, 20)):
    return oblique_image(lambda points: np.random.default_rng(0).uniform(1, 250, points.shape[:3]).astype(dtype), size)


def misplacements(warp, side, image):
    grid, directed = Grid.of(image), DirectedWarp(warp, side)
    found = grid.points(source_indices(grid, directed, grid).reshape(-1, 3))
    return np.linalg.norm(found - directed.back(voxel_positions(image).reshape(-1, 3)), axis=1)


@both_ways
def test_a_strong_bend_is_followed_to_a_small_part_of_a_voxel(side):
    errors = misplacements(strong_warp(), side, oblique_image(lambda points: points[..., 0], (70, 66, 30), (1, 1, 2.5)))
    assert np.percentile(errors, 99.9) < 0.02 and errors.max() < 0.05


@both_ways
def test_a_small_bend_is_found_on_a_coarse_grid(side):
    coefficients = np.zeros((7, 7, 7, 3))
    coefficients[3, 3, 3] = 1
    dent = Warp(np.eye(4), Spline(coefficients, np.full(3, -15.0), np.full(3, 5.0), np.eye(3)))
    assert misplacements(dent, side, oblique_image(lambda points: points[..., 0], (24, 24, 24), (4, 4, 4))).max() < 0.2


@pytest.mark.parametrize("size", [(40, 36, 20), (40, 36, 1)], ids=["volume", "one slice"])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("nearest", [False, True], ids=["linear", "nearest"])
def test_values_and_borders_are_those_of_itk_across_blocks(nearest, dtype, size, monkeypatch):
    monkeypatch.setattr(resampling, "BLOCK", 17)
    image, warp = noise(dtype, size), Warp(strong_warp().affine)
    how = sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
    reference = noise(np.uint8)
    expected = sitk.GetArrayFromImage(sitk.Resample(image, reference, to_itk(warp), how, 0, sitk.sitkFloat64))
    carried = sitk.GetArrayFromImage(resample(image, DirectedWarp(warp, "fixed"), Grid.of(reference), nearest))
    assert carried.dtype == dtype and 0.02 < np.mean(expected > 0) < 0.9
    assert np.abs(carried - expected).max() <= (0.5001 if dtype == np.uint16 else 1e-4)


def test_labels_that_move_by_half_a_voxel_all_go_the_same_way():
    labels = noise(np.uint8)
    grid = Grid.of(labels)
    half = DirectedWarp(Warp(affine_from(np.eye(3), grid.steps[:, 0] / 2)), "fixed")
    carried = sitk.GetArrayFromImage(resample(labels, half, grid, nearest=True))
    np.testing.assert_array_equal(carried[..., :-1], sitk.GetArrayFromImage(labels)[..., 1:])


def test_cancelling_leaves_the_remaining_blocks_undone(monkeypatch):
    def cancel(stage, done):
        raise CancelledError

    blocks, image = [], noise(np.uint8)
    monkeypatch.setattr(resampling, "BLOCK", 4)  # 450 blocks
    monkeypatch.setattr(resampling, "source_indices", lambda *job: blocks.append(job) or source_indices(*job))
    with pytest.raises(CancelledError):
        resample(image, DirectedWarp(strong_warp(), "moving"), Grid.of(image), False, cancel)
    assert len(blocks) < 200
