"""What is said of a result, where it points to, and that its figures are the API's."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scene_data import TREE, TURN_AND_SHIFT, Study, add_egg, add_model, bend, farthest, new_scene, save_and_reopen
from test_scene_correcting import MARKED, SEEN, add_box, correct
from test_scene_inputs import GREY, ball_mask
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg import quality
from anatreg.files.exports import write_html
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import vertices_of
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.scene import arrays
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.nodes import array_of
from anatreg.scene.report_page import write_report
from anatreg.scene.structures import world_points
from anatreg.scene.verdicts import headline, reason, rival_poses
from anatreg.scene.workspace import Workspace
from anatreg.space import flip_points


@pytest.fixture(scope="module")
def rigid():
    study = Study(new_scene())
    return study.workspace.prepare(study.moving, study.fixed, stop_at="rigid", device="cpu").run()


def test_the_headline_is_the_apis_and_speaks_of_carried_targets_also_after_reopening(study, tmp_path):
    workspace, result = study.workspace, study.result
    assert headline(workspace.report) == result.summary()
    assert np.allclose(workspace.place_to_look_at(), flip_points(result.quality.outlook.place))
    (copy,) = workspace.carry([add_points(study.scene, "plan", MARKED + 9, "T")])
    targets = {f"T{number}": point for number, point in enumerate(world_points(copy), 1)}
    for own in (workspace, Workspace(save_and_reopen(study.scene, tmp_path), "vessels")):
        assert headline(own.report, own.target_errors()) == result.summary(targets)
        assert np.allclose(own.place_to_look_at(), max(targets.values(), key=result.error_bound), atol=0.01)


def test_a_doubt_stays_in_the_headline_and_is_the_place_to_look_at(study, tmp_path):
    fixed = bend(MARKED) + np.outer(np.arange(len(MARKED)) == 2, [0, 0, 25])
    lists = add_points(study.scene, "m", MARKED, "fork "), add_points(study.scene, "f", fixed, "fork ")
    workspace = study.workspace
    job = workspace.prepare(
        study.moving, study.fixed, moving_landmarks=lists[0], fixed_landmarks=lists[1], landmark_use="guide"
    )
    result = workspace.publish(job, job.run())
    assert [pair.name for pair in workspace.current.landmarks if pair.disagrees] == ["fork 3"]
    assert [pair.left_out for pair in workspace.current.landmarks] == [one.left_out for one in result.quality.landmarks]
    (copy,) = workspace.carry([add_points(study.scene, "plan", MARKED[:1], "T")])
    said = reason(workspace.report, workspace.target_errors())
    assert "fork 3" in said and result.summary({"T1": world_points(copy)}).endswith(said)
    assert np.allclose(workspace.place_to_look_at(), fixed[2], atol=0.01)
    write_html(tmp_path / "plain.html", workspace.report, {})
    write_report(tmp_path / "signed.html", workspace.current, [], {})
    assert all("<td>fork 3 (disagrees)</td>" in page.read_text("utf-8") for page in tmp_path.glob("*.html"))


def test_a_report_from_an_earlier_release_gives_its_reason_and_its_worst_fit(study):
    new = ("sentences", "doubt", "expected_error", "rivals", "landmarks")
    old = {key: one for key, one in study.workspace.report.items() if key not in new} | {"reason": "They agree."}
    study.workspace.current.store.update(report=old)
    study.workspace.carry([add_points(study.scene, "plan", MARKED, "T")])
    assert reason(old, study.workspace.target_errors()) == "They agree." and not rival_poses(old)
    assert np.array_equal(study.workspace.place_to_look_at(), study.workspace.worst_fit())


def test_every_template_is_marked_for_slicers_extraction_of_messages():
    count = 0
    for path in Path(quality.__file__).parent.glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        assignments = [(ast.unparse(one.targets[0]), one.value) for one in nodes if isinstance(one, ast.Assign)]
        for call in (one for one in nodes if isinstance(one, ast.Call) and ast.unparse(one.func) == "say"):
            given = [value for name, value in assignments if name == ast.unparse(call.args[0])] or call.args[:1]
            assert all(ast.unparse(one).startswith(("_('", '_("', "say(")) for one in given), (path.name, call.lineno)
            count += 1
    assert count > 20


def test_bounds_after_a_rigid_stop_are_the_apis_in_a_reopened_scene_and_an_older_scene_keeps_its_factor(
    scene, rigid, tmp_path
):
    result = Study(scene).publish(rigid)
    reopened = Workspace(save_and_reopen(scene, tmp_path), "vessels")
    points = add_points(reopened.scene, "today's", bend(SEEN[::20]), "P")
    ratios = np.array([one.bound for one in reopened.point_errors(points)]) / result.error_bound(bend(SEEN[::20]))
    assert np.median(np.abs(ratios - 1)) < 0.05
    reopened.current.store.update(bound_factor=2.5, has_bounds=None)
    reopened.current.store.refer("ErrorBound", None)
    assert all(one.bound == pytest.approx(2.5 * one.expected) for one in reopened.point_errors(points))


def test_the_margin_of_a_model_and_of_a_segment_is_the_apis_over_its_surface(scene, rigid):
    study = Study(scene)
    result, surface = study.publish(rigid), flip_points(vertices_of(surface_of(Structure("", ball_mask()))))
    ball = vtkSphereSource(radius=20, center=MARKED[1].tolist()).update().output
    for node, points in (
        (add_model(scene, "tumour", ball), arrays.points_of(ball)),
        (add_segmentation(scene, "tumour", {"tumour": ball_mask()}, GREY), surface),
    ):
        (error,) = study.workspace.point_errors(node)
        assert error.bound == pytest.approx(result.margin(points), rel=0.04)


@pytest.mark.parametrize("is_reopened", [False, True])
def test_a_refit_goes_on_from_the_result_unless_the_region_has_changed(study, tmp_path, is_reopened):
    workspace = Workspace(save_and_reopen(study.scene, tmp_path), "vessels") if is_reopened else study.workspace
    pair = {"moving_landmarks": MARKED[1:2], "fixed_landmarks": bend(MARKED[1:2])}
    result = correct(workspace, **pair)
    assert result.is_resumed and np.linalg.norm(result.to_fixed(SEEN) - bend(SEEN), axis=1).mean() < 1
    box = add_box(workspace.scene, bend(MARKED)[3], 15.0)
    assert [correct(workspace, **pair, leave_out=box).is_resumed for _ in range(2)] == [False, True]


def test_a_refit_draws_neither_side_again_and_leaves_the_first_overlay_as_it_was(study, outcome):
    before = arrays.get(outcome.moving_mesh, arrays.DISPLACEMENT).copy()
    refit = study.workspace.prepare_correction(
        moving_landmarks=MARKED[1:2], fixed_landmarks=bend(MARKED[1:2]) + 2
    ).run()
    assert all(new is old for new, old in zip(refit.drawings, outcome.drawings, strict=True))
    assert farthest(arrays.get(refit.moving_mesh, arrays.DISPLACEMENT), before) > 0.1
    assert np.array_equal(arrays.get(outcome.moving_mesh, arrays.DISPLACEMENT), before)


def test_the_advised_place_is_on_the_fixed_side_and_follows_the_target_also_after_reopening(study, tmp_path):
    ends = bend(SEEN[[SEEN[:, 0].argmin(), SEEN[:, 0].argmax()]])
    for workspace in (study.workspace, Workspace(save_and_reopen(study.scene, tmp_path), "vessels")):
        advice = workspace.prepare_advice()
        places = np.array([replace(advice, targets=end[None]).run() for end in ends])
        assert places[1, 0] > places[0, 0] + 20
        assert np.linalg.norm(arrays.points_of(study.fixed.GetMesh()) - places[0], axis=1).min() < 0.01
    (copy,) = study.workspace.carry([add_points(study.scene, "plan", MARKED[:2], "T")])
    assert np.allclose(study.workspace.prepare_advice().targets, world_points(copy))


def test_a_rival_pose_can_be_looked_at_and_chosen(scene):
    workspace, target = Workspace(scene, "shape"), np.array([[50.0, 20, 10]])
    job = workspace.prepare(add_egg(scene, "plan"), add_egg(scene, "today", turn=TURN_AND_SHIFT), pose="search")
    first = workspace.publish(job, job.run())
    workspace.weigh_rival(0)
    handle = workspace.marks.handle
    assert np.allclose(array_of(handle.GetTransformToParent().GetMatrix()), first.rivals[0])
    assert workspace.overlay.models["Before"].GetParentTransformNode() is handle and len(workspace.results.all) == 1
    landed = correct(workspace, **workspace.marks.corrections()).to_fixed(target)
    assert (
        farthest(landed, (first.rivals[0] @ [*target[0], 1])[None, :3])
        < 5
        < 30
        < farthest(landed, first.to_fixed(target))
    )


def test_vessel_registration_takes_the_model_of_an_organ_by_its_surface_but_not_that_of_a_tree(scene):
    tree = surface_of(Structure("", rasterise_tree(TREE, (1.5, 1.5, 1.5))))
    for add, kind in (
        (lambda: add_egg(scene, "liver"), "register"),
        (lambda: add_egg(scene, "aorta", (150.0, 14, 14)), "vessels"),
        (lambda: add_model(scene, "tree", tree), "vessels"),
    ):
        assert Workspace(scene, "vessels").prepare(add(), add()).pairing.kind == kind


def test_a_refit_is_shown_before_it_is_judged_and_the_earlier_result_gets_its_own_shape_back(study):
    workspace, shown = study.workspace, study.workspace.overlay.models["After"]
    workspace.show()
    own = arrays.points_of(shown.GetPolyData()).copy()
    job = workspace.prepare_correction(moving_landmarks=MARKED[1:2], fixed_landmarks=bend(MARKED[1:2]) + 2)
    workspace.preview(job, fit := job.fit())
    assert farthest(arrays.points_of(shown.GetPolyData()), fit.result.to_fixed(TREE.positions)) < 0.01
    assert farthest(arrays.points_of(shown.GetPolyData()), own) > 0.1 and "quality" not in vars(fit.result)
    workspace.publish(job, job.outcome_of(fit))
    assert np.array_equal(arrays.points_of(shown.GetPolyData()), own)


def test_the_scale_of_distances_is_set_by_what_has_a_counterpart(study):
    overlay = study.workspace.overlay
    mesh = overlay.models["Before"].GetPolyData()
    is_seen = np.arange(mesh.GetNumberOfPoints()) % 4 == 0
    arrays.put(mesh, arrays.MATCHED, is_seen)
    arrays.put(mesh, arrays.DISTANCE_AFTER, np.where(is_seen, 1, 60))
    study.workspace.change_look(colouring="distance")
    assert overlay.models["After"].GetDisplayNode().GetColorNode().GetColorName(0) == "0 to 1"


def test_the_scale_of_errors_is_that_of_the_anatomy_and_not_of_the_space_around_it(outcome):
    on_surface = arrays.get(outcome.moving_mesh, arrays.EXPECTED_ERROR)
    assert np.median(on_surface) < outcome.error_map.top < on_surface.max()
