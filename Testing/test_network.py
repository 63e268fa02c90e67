"""The shape networks, their warps and their weight files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from anatreg.errors import InputError
from anatreg.geometry.structure import Structure
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.surfaces import surface_of
from anatreg.network.clouds import squared_distances
from anatreg.network.elastic import elastic_warp
from anatreg.network.pairs import PairKind, carry_normals, realistic_pair, realistic_pairs, rotations_and_shifts
from anatreg.network.paper import PaperNetwork, chamfer_distance
from anatreg.network.predict import GENERAL_WEIGHTS, load_network, predict_displacements, run_network
from anatreg.network.recipes import in_unit_sphere
from anatreg.network.shapes import FAMILIES, generated_shape
from anatreg.network.smooth_fit import GROUP_SIZES, fit_field
from anatreg.network.views import bare_cloud, partial_view
from anatreg.network.warps import Splines
from anatreg.network.weights import Weights, read_weights, write_weights
from anatreg.phantoms.organ import organ_pair
from anatreg.points import Orientation, OrientedPoints

CPU = torch.device("cpu")


def batch(points):
    return torch.tensor(points[None], dtype=torch.float32)


def subset(points, rows):
    return OrientedPoints(points.positions[rows], points.directions[rows], points.weights[rows], points.orientation)


@pytest.fixture(scope="module")
def organ():
    return in_unit_sphere(sample_surface(surface_of(Structure("organ", organ_pair().moving)), 6000))


def bent(organ, seed):
    """Two sides that share no sample, the fixed one bent at level 0.4 and rigidly put back, and the true map."""
    rng = np.random.default_rng(seed)
    flow, first = Splines.random(np.array([0.4]), rng).flow, rng.random(len(organ)) < 0.5
    turn, shift = rotations_and_shifts(flow(batch(organ.positions)), batch(organ.positions))

    def warp(points):
        return flow(points) @ turn + shift

    def truth(points):
        return warp(batch(points))[0].numpy()

    other = subset(organ, ~first)
    normals = carry_normals(batch(other.directions), batch(other.positions), warp)[0].numpy()
    return subset(organ, first), replace(other, positions=truth(other.positions), directions=normals), truth


def unsigned(points):
    signs = np.random.default_rng(0).choice([-1, 1], (len(points), 1))
    return replace(points, directions=points.directions * signs, orientation=Orientation.UNSIGNED_NORMAL)


def upper_part(points):
    return subset(points, points.positions[:, 1] > np.quantile(points.positions[:, 1], 0.35))


VIEWS = {
    "whole": (lambda moving, fixed: (moving, fixed), 0.3),
    "unsigned": (lambda moving, fixed: (unsigned(moving), unsigned(fixed)), 0.35),
    "partial fixed": (lambda moving, fixed: (moving, upper_part(fixed)), 0.5),
    "partial moving": (lambda moving, fixed: (upper_part(moving), fixed), 0.5),
}


@pytest.mark.parametrize("view", VIEWS)
def test_the_shipped_network_removes_most_of_the_error_on_an_unseen_organ(organ, view):
    see, allowed = VIEWS[view]
    errors = []
    for seed in range(4):
        moving, fixed, truth = bent(organ, seed)
        sources, targets = predict_displacements(load_network(None, CPU), *see(moving, fixed))
        errors.append([np.linalg.norm(points - truth(sources), axis=1).mean() for points in (sources, targets)])
    before, after = np.mean(errors, axis=0)
    assert after < allowed * before


def share_of_error_left(organ, kind, pairs=24):
    """The shipped network's true error over that of the rigid pre-alignment."""
    rng, network, errors = np.random.default_rng(0), load_network(None, CPU), []
    for _ in range(pairs):
        pair = realistic_pair(organ, kind, 0.5, network.points, rng)
        answers = pair.moving.positions, run_network(network, pair.moving, pair.fixed)
        errors.append([(points - pair.targets).norm(dim=-1).mean().item() for points in answers])
    before, after = np.mean(errors, axis=0)
    return after / before


@pytest.mark.parametrize(
    ("seen", "sparse", "allowed"),
    [((1, 1), 1, 0.47), ((0.15, 0.4), 0, 0.6), ((0.15, 0.4), 1, 0.75)],
    ids=["sparse", "small view", "small sparse view"],
)
def test_the_shipped_network_improves_on_icp_for_pushed_tissue(organ, seen, sparse, allowed):
    assert share_of_error_left(organ, PairKind(1, elastic=True, seen=seen, sparse=sparse)) < allowed


def test_a_prediction_follows_the_pose_and_unit_of_its_inputs(organ):
    turn = Rotation.from_rotvec([1, 2, -0.5]).as_matrix()

    def elsewhere(points):
        return 130 * points @ turn + [900, -400, 50]

    sides, network = bent(organ, 0)[:2], load_network(None, CPU)
    moved = [replace(side, positions=elsewhere(side.positions), directions=side.directions @ turn) for side in sides]
    expected = elsewhere(np.array(predict_displacements(network, *sides)))
    np.testing.assert_allclose(predict_displacements(network, *moved), expected, atol=0.05)


def test_a_prediction_is_repeatable_and_ignores_the_signs_of_unsigned_normals(organ):
    moving, fixed = map(unsigned, bent(organ, 0)[:2])
    network, flipped = load_network(None, CPU), replace(fixed, directions=-fixed.directions)
    first = predict_displacements(network, moving, fixed)
    np.testing.assert_array_equal(predict_displacements(network, moving, fixed), first)
    np.testing.assert_allclose(predict_displacements(network, moving, flipped), first, atol=1e-4)


def test_a_few_dozen_points_onto_themselves_barely_move(organ):
    few = subset(organ, slice(None, None, 100))
    sources, targets = predict_displacements(load_network(None, CPU), few, few)
    assert len(np.unique(sources, axis=0)) == len(sources) == len(few)
    assert np.linalg.norm(targets - sources, axis=1).mean() < 0.03


def test_the_paper_network_has_the_published_layers_and_ignores_point_order():
    network = PaperNetwork().eval()
    widths = [layer.out_features for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
    assert widths == [16, 64, 128, 256, 512, 256, 256, 128, 3]  # the decoder's first layer is stored in two parts
    moving, fixed = torch.randn(2, 3, 50, 3)
    torch.testing.assert_close(network.describe(moving.flip(1), fixed.roll(7, 1)), network.describe(moving, fixed))


def test_chamfer_distance_adds_the_mean_squared_gaps_of_both_directions():
    first, second = torch.tensor([[[0.0, 0, 0]]]), torch.tensor([[[1.0, 0, 0], [0, 3, 0]]])
    assert chamfer_distance(first, second).item() == pytest.approx(1 + (1 + 9) / 2)


def test_a_level_bounds_how_far_the_control_points_move():
    controls = torch.cartesian_prod(*[torch.tensor([-1.0, 0, 1])] * 3).expand(20, -1, -1)
    moves = Splines.random(np.full(20, 0.4), np.random.default_rng(0)).displace(controls) - controls
    assert 0.39 < moves.abs().max() < 0.401


def test_strong_splines_fold_but_their_flows_do_not():
    rng = np.random.default_rng(0)
    splines, points = Splines.random(np.full(30, 1.2), rng), torch.tensor(rng.uniform(-1, 1, (30, 500, 3))).float()

    def smallest_jacobian(warp):
        return torch.stack([warp(points + step) - warp(points - step) for step in 0.005 * torch.eye(3)], -1).det().min()

    assert smallest_jacobian(splines.displace) < 0 < smallest_jacobian(splines.flow)


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_shapes_face_outward_and_only_bowls_are_open(family):
    shape = in_unit_sphere(generated_shape(np.random.default_rng(1), family))
    assert shape.weights @ (shape.positions * shape.directions).sum(axis=1) > 0
    opening = np.linalg.norm(shape.weights @ shape.directions) / shape.weights.sum()
    assert (opening > 0.05) == (family == "bowl")


def test_the_targets_of_a_pair_lie_on_its_fixed_surface_but_not_on_its_samples(organ):
    pairs = realistic_pairs([organ] * 24, np.full(24, 0.6), 256, np.random.default_rng(0))
    distances = squared_distances(pairs.targets, pairs.fixed.positions).sqrt()
    there, back = distances.amin(2).mean(1), distances.amin(1).mean(1)
    assert 0.02 < torch.minimum(there, back).min() < torch.minimum(there, back).max() < 0.1
    assert (there > 1.5 * back).any(), "some fixed sides are partial"


def enclosed_volume(shape, warp):
    """By the divergence theorem: a third of the sum of x . n dA, with n dA carried by the Jacobian's cofactors."""
    points = batch(shape.positions)
    jacobians = torch.stack([warp(points + step) - warp(points - step) for step in 0.005 * torch.eye(3)], -1) / 0.01
    areas = jacobians.det()[..., None] * torch.linalg.solve(jacobians.mT, batch(shape.directions))
    return shape.weights @ (warp(points) * areas).sum(-1)[0].numpy() / 3, jacobians.det().min().item()


def test_elastic_warps_keep_the_volume_and_do_not_fold(organ):
    rng, (before, _) = np.random.default_rng(0), enclosed_volume(organ, lambda points: points)
    volumes, jacobians = np.array([enclosed_volume(organ, elastic_warp(organ, 0.2, rng)) for _ in range(12)]).T
    np.testing.assert_allclose(volumes, before, rtol=0.04)
    assert jacobians.min() > 0.2


def test_elastic_tissue_shears_far_more_than_it_swells(organ):
    rng, inside = np.random.default_rng(0), 0.7 * batch(organ.positions)[0, ::10]
    warps = [elastic_warp(organ, 0.04, rng) for _ in range(8)]
    gradients = torch.cat([warp.slopes(inside) @ warp.coefficients for warp in warps])
    strains = (gradients + gradients.mT) / 2
    assert strains.diagonal(dim1=1, dim2=2).sum(-1).norm() < 0.25 * strains.norm()


@pytest.mark.parametrize("see", [lambda shape: shape, unsigned], ids=["outward", "unsigned"])
def test_an_elastic_warp_has_the_size_asked_for_and_no_rigid_part(organ, see):
    rng, points = np.random.default_rng(0), batch(organ.positions)
    for _ in range(4):
        moved = elastic_warp(see(organ), 0.04, rng)(points)
        turn, shift = rotations_and_shifts(points, moved)
        assert (moved - points @ turn - shift).square().sum(-1).mean().sqrt() == pytest.approx(0.04, rel=0.15)


@pytest.mark.parametrize("share", [0.15, 0.4])
def test_a_partial_view_shows_its_share_of_the_area_in_one_region(organ, share):
    rng = np.random.default_rng(0)
    for _ in range(8):
        view = partial_view(organ, share, rng)
        assert view.weights.sum() == pytest.approx(share * organ.weights.sum(), rel=0.01)
        assert np.linalg.norm(view.positions.mean(axis=0)) > 0.15


def test_a_bare_cloud_is_noisy_and_has_unsigned_normals_near_the_true_ones(organ):
    few = subset(organ, slice(None, None, 12))
    cloud = bare_cloud(few, 0.01, np.random.default_rng(0))
    assert cloud.orientation is Orientation.UNSIGNED_NORMAL
    assert (cloud.positions - few.positions).std() == pytest.approx(0.01, rel=0.1)
    assert np.median(np.abs((cloud.directions * few.directions).sum(axis=1))) > 0.95


def test_small_sparse_views_are_trained_on_either_side_with_true_targets(organ):
    rng, kind, view_is_fixed = np.random.default_rng(0), PairKind(1, True, (0.15, 0.4), sparse=1), set()
    for _ in range(12):
        pair = realistic_pair(organ, kind, 0.6, 256, rng)
        distances = squared_distances(pair.targets, pair.fixed.positions)[0].sqrt()
        there, back = distances.amin(1).mean().item(), distances.amin(0).mean().item()
        assert min(there, back) < 0.1 < 0.2 < max(there, back)
        assert not pair.fixed.signed.any()
        view_is_fixed.add(there > back)
    assert view_is_fixed == {True, False}


@pytest.mark.parametrize("points", [4, 30])
def test_a_shape_of_very_few_points_still_gives_finite_pairs(organ, points):
    few = subset(organ, np.linspace(0, len(organ) - 1, points).astype(int))
    pairs = realistic_pairs([few] * 24, np.full(24, 0.4), 64, np.random.default_rng(0))
    assert pairs.targets.shape == pairs.fixed.positions.shape == (24, 64, 3)
    assert all(values.isfinite().all() for values in (pairs.targets, pairs.fixed.positions, pairs.fixed.normals))


def test_the_smooth_fit_has_the_gradient_of_its_minimum():
    generator, size = torch.Generator().manual_seed(0), sum(GROUP_SIZES)
    shapes = [(1, 6, size), (1, 6, 3), (1, 6, 3), (1, 6, 2), (1, 2, 4), (1, size, 3)]
    inputs = [0.1 + torch.rand(shape, generator=generator, dtype=torch.float64) for shape in shapes]
    assert torch.autograd.gradcheck(fit_field, [values.requires_grad_() for values in inputs], fast_mode=True)


def test_the_shipped_weights_are_small_and_say_how_they_were_made():
    record = read_weights(GENERAL_WEIGHTS).record
    assert GENERAL_WEIGHTS.stat().st_size < 10e6
    assert record["curve"][-1]["step"] == record["plan"]["steps"]


def test_a_weight_file_is_cached_until_it_changes(tmp_path):
    path = tmp_path / "own.pt"
    write_weights(path, Weights(PaperNetwork(), {}))
    assert load_network(path, CPU) is load_network(path, CPU)
    write_weights(path, read_weights(GENERAL_WEIGHTS))
    assert load_network(path, CPU).name == "matching"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "does not hold weights"),
        ({"version": 99}, "format 99"),
        ({"architecture": "other"}, "unknown architecture"),
        ({"architecture": "paper"}, "do not fit"),
        ({"parameters": None}, "do not fit"),
        ({"record": {"an object that only unpickling could build": Path()}}, "not a weight file"),
    ],
)
def test_mismatched_weights_are_refused_by_name(tmp_path, change, cause):
    torch.save(torch.load(GENERAL_WEIGHTS, weights_only=True) | change, tmp_path / "odd.pt")
    with pytest.raises(InputError, match=f"odd.pt.*{cause}"):
        load_network(tmp_path / "odd.pt", CPU)


def test_missing_damaged_and_diverged_weights_are_refused_by_name(tmp_path):
    content, diverged = GENERAL_WEIGHTS.read_bytes(), PaperNetwork()
    middle = len(content) // 2
    (tmp_path / "short.pt").write_bytes(content[:middle])
    (tmp_path / "altered.pt").write_bytes(content[:middle] + bytes(300) + content[middle + 300 :])
    torch.nn.init.constant_(diverged.from_position.weight, float("nan"))
    write_weights(tmp_path / "diverged.pt", Weights(diverged, {}))
    for name in ("missing.pt", "short.pt", "altered.pt", "diverged.pt"):
        with pytest.raises(InputError, match=name):
            load_network(tmp_path / name, CPU)
