"""Going on from an earlier result."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from clouds import INSIDE_LUMP, TREE, error, lump, same, tree
from point_sets import DENTED, bend, dent, surfaces
from scipy.spatial.transform import Rotation

import anatreg
from anatreg.alignment import align_structures
from anatreg.devices import CPU
from anatreg.options import Options
from anatreg.points import PointPairs
from anatreg.pose.support import PoseSupport
from anatreg.transform.warp import Warp

JOBS = {
    "vessels": (anatreg.register_vessels, tree, TREE.positions),
    "shape": (anatreg.register_shapes, lump, INSIDE_LUMP),
}
both_kinds = pytest.mark.parametrize("kind", JOBS)


@cache
def first(kind):
    register, make, _ = JOBS[kind]
    return register(make(), make(bend))


def further(size=1.0):
    return lambda points: bend(points) + size * (np.array([1.5, -1, 1]) + np.sin(points / 60))


def guided(moving, fixed):
    return {"moving_landmarks": moving, "fixed_landmarks": fixed, "landmark_use": "guide"}


@both_kinds
def test_a_small_movement_is_followed_with_no_pose_search(kind):
    (register, make, truth), stages = JOBS[kind], set()
    result = register(make(), make(further()), start_from=first(kind), progress=lambda stage, _: stages.add(stage))
    assert result.is_resumed and "Finding the pose" not in stages
    assert error(result, truth, further()(truth)) < error(first(kind), truth, bend(truth)) + 0.3


@both_kinds
def test_errors_do_not_add_up_over_many_refits(kind):
    (register, make, truth), result = JOBS[kind], first(kind)
    for size in [1, -1, 2, 0.5, -2, 1.5, -0.5, 1]:
        result = register(make(), make(further(size)), start_from=result)
    once = register(make(), make(further()), start_from=first(kind))
    assert result.is_resumed
    assert error(result, truth, once.to_fixed(truth)) < 0.1


@both_kinds
def test_a_new_landmark_is_met_and_nothing_is_extracted_again(kind):
    register, make, truth = JOBS[kind]
    place = truth[[300 % len(truth)]]
    wish = first(kind).to_fixed(place) + np.array([0, 1, 1])
    result = register(make(), make(bend), start_from=first(kind), **guided(place, wish))
    assert result.is_resumed and result.fixed is first(kind).fixed
    assert error(result, place, wish) < 0.8


@both_kinds
def test_a_large_movement_is_registered_afresh(kind):
    register, make, truth = JOBS[kind]

    def turned(points):
        return Rotation.from_rotvec([0, 0, 0.7]).apply(bend(points))

    result = register(make(), make(turned), start_from=first(kind))
    assert not result.is_resumed
    assert np.array_equal(result.to_fixed(truth), register(make(), make(turned)).to_fixed(truth))


def test_landmarks_mend_a_wrong_pose():
    upside_down = np.diag([-1.0, -1, 1, 1])
    wrong = anatreg.register_shapes(lump(), lump(bend), initial_transform=upside_down, pose="keep")
    marks = INSIDE_LUMP[:: len(INSIDE_LUMP) // 4]
    result = anatreg.register_shapes(lump(), lump(bend), start_from=wrong, **guided(marks, bend(marks)))
    assert error(wrong, INSIDE_LUMP, bend(INSIDE_LUMP)) > 10 > 1.5 > error(result, INSIDE_LUMP, bend(INSIDE_LUMP))


def test_a_landmark_that_is_taken_back_leaves_no_trace():
    mistaken = anatreg.register_shapes(lump(), lump(bend), **guided(INSIDE_LUMP[:1], bend(INSIDE_LUMP[:1]) + 5))
    result = anatreg.register_shapes(lump(), lump(bend), start_from=mistaken)
    assert error(result, INSIDE_LUMP, first("shape").to_fixed(INSIDE_LUMP)) < 0.01


def test_a_new_dent_is_followed_though_the_correction_is_smooth():
    moving, fixed, _ = surfaces()
    earlier = align_structures((moving,), (fixed,), Options(), CPU)
    place = DENTED // 2
    dented = dent(fixed.positions[place], -3 * fixed.directions[place], 9)(fixed.positions)
    found = align_structures((moving,), (replace(fixed, positions=dented),), Options(), CPU, earlier=earlier)
    miss = found.warp.to_moving(dented[[place]])[0] - moving.positions[place]
    assert found.is_resumed and abs(miss @ moving.directions[place]) < 1


@pytest.mark.parametrize("partial_side", [0, 1])
def test_what_a_partial_view_does_not_show_keeps_its_shape(partial_side):
    moving, fixed, truth = surfaces()
    sides = [replace(moving, parts=None), replace(fixed, parts=None)]
    sides[partial_side] = sides[partial_side].only(moving.positions[:, 0] > 10)
    earlier = align_structures(sides[:1], sides[1:], Options(), CPU)
    shifted = replace(sides[1], positions=sides[1].positions + 1.5)
    found = align_structures(sides[:1], (shifted,), Options(), CPU, earlier=earlier)
    change = found.warp.to_moving(truth.fixed + 1.5) - earlier.warp.to_moving(truth.fixed)
    assert found.is_resumed and np.linalg.norm(change, axis=1).mean() < 1


@pytest.mark.parametrize("size", [1, 12])
def test_of_several_bodies_each_follows_its_own_movement_however_large(size):
    def side(move, apart):
        return {"organ": lump(bend if move else same), "tree": tree(lambda points: (move or same)(points) + apart)}

    apart = np.array([250.0, 0, 0])
    earlier = anatreg.register(side(None, apart), side(bend, apart))
    result = anatreg.register(side(None, apart), side(lambda points: bend(points) + size, apart), start_from=earlier)
    assert result.is_resumed and len(result.fits.bodies) == 2
    assert error(result, TREE.positions + apart, bend(TREE.positions) + size + apart) < 0.6
    assert error(result, INSIDE_LUMP, earlier.to_fixed(INSIDE_LUMP)) < 0.3


def test_doubts_of_the_pose_stay_until_landmarks_settle_it():
    before, doubt = first("shape"), PoseSupport(log_odds=1.0)
    sides, earlier = (before.moving.fitted, before.fixed.fitted), replace(before.alignment, pose=doubt)
    marks = INSIDE_LUMP[:: len(INSIDE_LUMP) // 4]
    for count, expected in ((1, doubt), (4, PoseSupport(is_scale_given=True))):
        guides = PointPairs(marks[:count], bend(marks[:count]))
        assert align_structures(*sides, Options(), CPU, guides, earlier=earlier).pose == expected


@both_kinds
def test_a_saved_result_will_do_unless_it_was_in_doubt(kind, tmp_path):
    register, make, truth = JOBS[kind]
    first(kind).save(tmp_path)
    result = register(make(), make(further()), start_from=tmp_path)
    assert result.is_resumed
    assert error(result, truth, further()(truth)) < error(first(kind), truth, bend(truth)) + 0.3
    (tmp_path / "report.json").write_text(json.dumps({"verdict": "check"}))
    assert not register(make(), make(further()), start_from=tmp_path).is_resumed


def test_a_saved_transform_that_does_not_fit_is_not_followed():
    warp = first("vessels").warp
    shifted = Warp(warp.affine + np.outer([12, 12, 12, 0], [0, 0, 0, 1]), warp.spline)
    result = anatreg.register_vessels(tree(), tree(bend), start_from=shifted)
    assert error(result, TREE.positions, bend(TREE.positions)) < 0.4


def test_a_mirror_is_kept():
    def mirrored(move):
        return tree(lambda points: move(points) * [-1, 1, 1])

    earlier = anatreg.register_vessels(tree(), mirrored(bend), mirror=True)
    for start in (earlier, earlier.warp):
        result = anatreg.register_vessels(tree(), mirrored(further()), start_from=start)
        assert result.is_resumed and error(result, TREE.positions, further()(TREE.positions) * [-1, 1, 1]) < 0.5


def test_a_rigid_result_lends_its_pose_to_a_deformable_one():
    rigid = anatreg.register_vessels(tree(), tree(bend), stop_at="rigid")
    assert anatreg.register_vessels(tree(), tree(further()), start_from=rigid).warp.spline is None
    result = anatreg.register_vessels(tree(), tree(bend), start_from=rigid, stop_at="deformable")
    assert error(result, TREE.positions, bend(TREE.positions)) < 0.3


def test_what_is_no_result_is_refused(tmp_path):
    for start, words in ((np.eye(4), "earlier result"), (tmp_path, "transform.h5 cannot be read")):
        with pytest.raises(anatreg.InputError, match=words):
            anatreg.register_vessels(tree(), tree(bend), start_from=start)


def test_guiding_landmarks_correct_the_anatomys_own_fit_whether_they_come_with_it_or_later():
    marks = guided(INSIDE_LUMP[::90], bend(INSIDE_LUMP[::90]) + 1)
    at_once, later = (
        anatreg.register_shapes(lump(), lump(bend), start_from=one, **marks) for one in (None, first("shape"))
    )
    assert error(at_once, INSIDE_LUMP, later.to_fixed(INSIDE_LUMP)) < 0.01 and not at_once.is_resumed
