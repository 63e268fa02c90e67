"""Whole registrations, judged at true point pairs."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import torch
from clouds import INSIDE_LUMP, LUMP, TREE, error, lump, same, tree
from point_sets import bend
from scipy.spatial.transform import Rotation

import anatreg
from anatreg import registration
from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.organ import organ_pair
from anatreg.phantoms.vessels import vessel_pair
from anatreg.threads import one_thread

POINTS = TREE.positions
JOBS = {"vessels": (anatreg.register_vessels, tree, POINTS), "shape": (anatreg.register_shapes, lump, INSIDE_LUMP)}
both_kinds = pytest.mark.parametrize(("register", "make", "truth"), JOBS.values(), ids=JOBS)


def far_and_turned(points):
    return Rotation.from_rotvec([1.9, -1.2, 0.8]).apply(bend(points)) + np.array([290, -80, 40])


def test_the_vessel_phantom_is_registered_well_below_its_voxel_size():
    pair = vessel_pair()
    result = anatreg.register_vessels(pair.moving, pair.fixed)
    assert error(result, pair.moving_landmarks, pair.fixed_landmarks) < 0.15
    assert result.quality.verdict == "good"
    assert result.quality.after.mean_surface_distance < 0.2 * result.quality.before.mean_surface_distance


@pytest.mark.parametrize("mode", ["accurate", "instant", "mixture"])
def test_the_inside_of_the_organ_phantom_is_carried_across(mode):
    pair = organ_pair()
    result = anatreg.register_shapes(pair.moving, pair.fixed, mode=mode)
    assert error(result, pair.moving_landmarks, pair.fixed_landmarks) < 2.0
    assert result.quality.before.dice < 0.9 < 0.97 < result.quality.after.dice
    assert result.quality.jacobian_range[0] > 0


@pytest.mark.parametrize("method", ["hdmmad", "hdmm", "cpd"])
def test_each_method_is_a_setting_of_the_one_engine(method):
    assert error(anatreg.register_vessels(tree(), tree(bend), method=method), POINTS, bend(POINTS)) < 0.3


@both_kinds
def test_frames_far_apart_and_turned_need_no_help(register, make, truth):
    result = register(make(), make(far_and_turned))
    assert error(result, truth, far_and_turned(truth)) < 0.7
    assert "turned by" in result.quality.reason


@pytest.mark.parametrize("partial_side", ["moving", "fixed"])
@pytest.mark.parametrize("place", [bend, far_and_turned])
def test_half_a_tree_is_not_stretched_over_the_whole(partial_side, place):
    half = POINTS[:, 0] > np.median(POINTS[:, 0])
    moving, fixed = (
        tree(how, half if side == partial_side else None) for side, how in (("moving", same), ("fixed", place))
    )
    result = anatreg.register_vessels(moving, fixed)
    assert error(result, POINTS[half], place(POINTS[half])) < 0.3
    whole = result.quality.matched_fixed if partial_side == "moving" else result.quality.matched_moving
    assert whole == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("partial_side", ["moving", "fixed"])
def test_a_partial_surface_stays_where_it_belongs(partial_side):
    seen = LUMP[:, 2] > 0
    moving, fixed = (
        lump(how, seen if side == partial_side else None) for side, how in (("moving", same), ("fixed", bend))
    )
    assert error(anatreg.register_shapes(moving, fixed), LUMP[seen], bend(LUMP[seen])) < 1.0


def test_a_resection_does_not_pull_its_surroundings_in():
    remains = np.linalg.norm(POINTS - POINTS[np.argmax(POINTS[:, 0])], axis=1) > 45
    result = anatreg.register_vessels(tree(), tree(bend, remains))
    assert error(result, POINTS[remains], bend(POINTS[remains])) < 0.2
    assert error(result, POINTS[~remains], bend(POINTS[~remains])) < 2.5


def test_vessels_in_many_pieces_need_no_endpoints():
    pieces = np.arange(len(POINTS)) % 25 > 5
    assert error(anatreg.register_vessels(tree(kept=pieces), tree(bend)), POINTS, bend(POINTS)) < 0.3


@pytest.mark.parametrize("distance", [1e3, 1e4, 1e6])
def test_a_stray_point_far_away_costs_no_accuracy(distance):
    result = anatreg.register_vessels(np.vstack([TREE.positions, [distance, 0, 0]]), bend(TREE.positions))
    assert error(result, TREE.positions, bend(TREE.positions)) < 0.2


def test_a_nearby_structure_that_one_side_lacks_is_not_dragged_along():
    trunk = POINTS[:40]
    neighbour = trunk + np.array([4.0, 0, 0])
    edges = np.vstack([TREE.edges, len(POINTS) + np.c_[np.arange(39), np.arange(1, 40)]])
    result = anatreg.register_vessels(polyline_model(np.vstack([POINTS, neighbour]), edges), tree(bend))
    assert error(result, trunk, bend(trunk)) < 0.4
    assert error(result, neighbour, bend(neighbour)) < 0.6


@both_kinds
def test_rigid_does_not_scale(register, make, truth):
    def turn(points):
        return Rotation.from_rotvec([0.2, 0.1, -0.3]).apply(points) + 9

    assert error(register(make(), make(turn), stop_at="rigid"), truth, turn(truth)) < 0.1
    grown = register(make(), make(lambda points: 1.2 * turn(points)), stop_at="rigid").warp
    assert grown.spline is None
    np.testing.assert_allclose(np.linalg.svd(grown.affine[:3, :3])[1], 1, atol=1e-4)


@both_kinds
def test_affine_finds_a_shear_and_bends_nothing(register, make, truth):
    def shear(points):
        return points @ np.array([[1.15, 0.1, 0], [0, 0.9, 0.05], [0.05, 0, 1.05]]) + 6

    result = register(make(), make(shear), stop_at="affine")
    assert result.warp.spline is None
    assert error(result, truth, shear(truth)) < 0.2


def test_a_stiffer_setting_bends_less():
    errors = [error(anatreg.register_vessels(tree(), tree(bend), stiffness=s), POINTS, bend(POINTS)) for s in (1, 100)]
    assert errors[1] > 2 * errors[0]


def test_landmarks_guide_the_fit_only_when_asked():
    far = np.array([[150.0, 0, 0]])
    moving = np.vstack([POINTS[::400], far])
    landmarks = {
        "moving_landmarks": moving,
        "fixed_landmarks": np.vstack([bend(moving[:-1]), far + np.array([0, 25, 0])]),
    }
    plain, checked = (anatreg.register_vessels(tree(), tree(bend), **given) for given in ({}, landmarks))
    guided = anatreg.register_vessels(tree(), tree(bend), landmark_use="guide", **landmarks)
    np.testing.assert_array_equal(checked.to_fixed(far), plain.to_fixed(far))
    assert guided.quality.after.landmark_error < 0.25 * checked.quality.after.landmark_error
    assert error(guided, POINTS, bend(POINTS)) < 0.3


def test_names_tell_two_like_parts_apart():
    def left(points):
        return points - [80, 0, 0]

    def right(points):
        return -left(points) * [1, 1, -1]

    result = anatreg.register_shapes({"a": lump(left), "b": lump(right)}, {"A": lump(right), "B": lump(left)})
    assert error(result, left(INSIDE_LUMP), right(INSIDE_LUMP)) < 0.5


@both_kinds
def test_runs_repeat_exactly(register, make, truth):
    np.testing.assert_array_equal(*(register(make(), make(bend)).to_fixed(truth) for _ in range(2)))


def test_torch_has_its_threads_back_after_jobs_that_overlap_or_are_cancelled():
    before, both_running, seen = torch.get_num_threads(), Barrier(2, timeout=60), []

    def job(_):
        def cancel(stage, done):
            if stage == "Bending":
                seen.append(torch.get_num_threads())
                both_running.wait()
                raise anatreg.CancelledError

        with pytest.raises(anatreg.CancelledError):
            anatreg.register_vessels(tree(), tree(bend), device="cpu", progress=cancel)

    torch.set_num_threads(3)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(job, range(2)))
    with ThreadPoolExecutor(1) as threads:
        after = threads.submit(torch.get_num_threads).result()
    torch.set_num_threads(before)
    assert (seen, after) == ([1, 1], 3)


def test_torch_keeps_to_one_thread_after_a_step_that_asks_for_one_itself():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with one_thread():
        with one_thread():
            pass
        inside = torch.get_num_threads()
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (inside, after) == (1, 3)


def test_a_quarter_of_a_million_points_need_no_more_than_a_sample():
    rng = np.random.default_rng(0)
    cloud = np.repeat(POINTS, 220_000 // len(POINTS) + 1, axis=0)
    moving, fixed = (points + rng.normal(size=cloud.shape) * 0.3 for points in (cloud, bend(cloud)))
    assert error(anatreg.register_vessels(moving, fixed), cloud, bend(cloud)) < 0.4


def test_a_job_that_fills_the_gpu_is_finished_on_the_cpu(monkeypatch):
    align = registration.align_structures

    def align_with_a_full_gpu(moving, fixed, options, device, *rest):
        if device.type == "cuda":
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
        return align(moving, fixed, options, device, *rest)

    monkeypatch.setattr(registration, "choose_device", lambda name, points: torch.device("cuda"))
    monkeypatch.setattr(registration, "align_structures", align_with_a_full_gpu)
    result = anatreg.register_vessels(tree(), tree(bend))
    assert result.device == "cpu" and "out of memory" in result.notes[0]
    assert error(result, POINTS, bend(POINTS)) < 0.2


def test_progress_rises_to_the_end_and_can_cancel():
    shares = []
    anatreg.register_vessels(tree(), tree(bend), progress=lambda stage, done: shares.append(done))
    assert shares[-1] == 1 and np.diff(shares).min() > -1e-9 and np.diff(shares).max() < 0.3

    def cancel_halfway(stage, done):
        if done > 0.7:
            raise anatreg.CancelledError

    with pytest.raises(anatreg.CancelledError):
        anatreg.register_vessels(tree(), tree(bend), progress=cancel_halfway)
