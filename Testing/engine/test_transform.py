import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from anatreg.files.transforms import to_itk
from anatreg.transform.folding import determinants, unfold
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Spline, Warp, affine_from

TURN = Rotation.from_rotvec([0.4, -0.7, 0.2]).as_matrix()
PROBES = np.random.default_rng(0).uniform(-160, 160, (4000, 3))  # reaches well past the lattice


def coefficients(seed, strength):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(22, 20, 24, 3)), (2, 2, 2, 0))
    window = np.einsum("i,j,k", *(np.hanning(size + 2)[1:-1] for size in noise.shape[:3]))[..., None]
    return torch.tensor(np.pad(strength * window * noise / noise.std(), [(3, 3)] * 3 + [(0, 0)]), dtype=torch.float32)


def warp_of(values):
    spacing = np.array([7.0, 8, 6.5])
    affine = affine_from(TURN.T @ np.diag([1.2, 0.9, 1.0]), np.array([30.0, -5, 12]))
    return Warp(affine, Spline(values.numpy(), TURN @ (-spacing * 14), spacing, TURN))


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 1000), strength=st.floats(3, 12))
def test_a_folded_field_comes_out_one_to_one(seed, strength):
    folded = coefficients(seed, strength)
    assert determinants(folded).min() < 0.15
    lifted = unfold(folded)
    assert determinants(lifted, refinement=4).min() > 0
    warp = warp_of(lifted)
    np.testing.assert_allclose(warp.to_fixed(warp.to_moving(PROBES)), PROBES, atol=0.05)


def test_lifting_a_slight_fold_leaves_the_rest_alone():
    folded = coefficients(0, 2.5)
    assert determinants(folded).min() < 0
    assert (unfold(folded) - folded).norm() < 0.2 * folded.norm()
    gentle = coefficients(0, 0.5)
    assert torch.equal(unfold(gentle), gentle)


def test_itk_evaluates_the_same_map_inside_and_outside_the_lattice():
    warp = warp_of(coefficients(1, 1.0))
    by_itk = to_itk(warp)
    np.testing.assert_allclose([by_itk.TransformPoint(p) for p in PROBES.tolist()], warp.to_moving(PROBES), atol=1e-3)


def test_the_inverted_warp_undoes_the_first():
    warp = warp_of(coefficients(2, 0.8))
    assert np.abs(warp.spline.forward(PROBES) - PROBES).max() > 5
    errors = np.linalg.norm(inverted(warp).to_moving(warp.to_moving(PROBES)) - PROBES, axis=1)
    assert errors.mean() < 0.01 and errors.max() < 0.25


@pytest.mark.parametrize("direction", ["to_fixed", "to_moving"])
def test_no_points_give_no_points_and_a_nan_stays_in_its_row(direction):
    carry = getattr(warp_of(coefficients(1, 1.0)), direction)
    assert carry(np.empty((0, 3))).shape == (0, 3)
    assert np.isnan(carry(np.array([[np.nan, 0, 0], [1, 2, 3]]))).any(axis=1).tolist() == [True, False]


def test_the_inverse_is_found_in_thin_layers_of_strong_shear():
    layers = np.zeros((20, 20, 20, 3))
    layers[:, ::2, :, 0], layers[:, 1::2, :, 0], layers[..., 1] = 4, -4, 0.3
    spline = Spline(layers, np.zeros(3), np.ones(3), np.eye(3))
    points = np.random.default_rng(1).uniform(7, 12, (2000, 3))
    assert np.abs(spline.inverse(spline.forward(points)) - points).max() < 0.002
