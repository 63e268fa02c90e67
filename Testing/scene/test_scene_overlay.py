"""The overlay's controls, before and after the scene is saved."""

import json

import numpy as np
import pytest
from scene_data import AWKWARD_NAME, TREE, add_model, farthest, node_ids, save_and_reopen, through
from test_scene_inputs import GREY, ball_mask
from vtkmodules.util.numpy_support import vtk_to_numpy

from anatreg import InputError, colours
from anatreg.scene import arrays
from anatreg.scene.centerlines import keep_centerlines
from anatreg.scene.examples import add_example, add_points, add_segmentation
from anatreg.scene.layouts import AFTER, BEFORE, SIDE_BY_SIDE, SINGLE, add_layouts
from anatreg.scene.nodes import displays_of
from anatreg.scene.workspace import Workspace


def after_mesh(workspace):
    return workspace.overlay.models["After"].GetPolyData()


def test_toggling_never_moves_the_mesh_further(study):
    aligned = study.result.to_fixed(TREE.positions)
    for morph in (1, 1, 0, 0, 0.5, 1, 0, 1):
        study.workspace.change_look(morph=morph)
        expected = TREE.positions + morph * (aligned - TREE.positions)
        assert farthest(arrays.points_of(after_mesh(study.workspace)), expected) < 0.01
    assert farthest(arrays.points_of(study.workspace.overlay.models["Before"].GetPolyData()), TREE.positions) < 0.01


def test_the_missing_branches_have_their_own_colour(study):
    study.workspace.show()
    model = study.workspace.overlay.models["After"]
    table = model.GetDisplayNode().GetColorNode().GetLookupTable()
    painted = vtk_to_numpy(table.MapScalars(model.GetPolyData().GetPointData().GetArray(arrays.BAND), 0, 0))
    is_marked = (painted[:, :3] == colours.UNMATCHED).all(axis=1)
    is_missing = np.arange(len(TREE)) >= 0.93 * len(TREE)
    assert is_marked[is_missing].mean() > 0.6
    assert is_marked[~is_missing].mean() < 0.05


def test_the_legend_names_the_distances_that_the_colours_stand_for(study):
    study.workspace.change_look(colouring="distance")
    model = study.workspace.overlay.models["After"]
    mesh, table = model.GetPolyData(), model.GetDisplayNode().GetColorNode()
    bands, distances = arrays.get(mesh, arrays.BAND).astype(int), arrays.get(mesh, arrays.DISTANCE_AFTER)
    low, high = map(float, table.GetColorName(1).split(" to "))
    assert low - 1e-6 <= distances[bands == 1].min() <= distances[bands == 1].max() <= high + 1e-6
    assert table.GetColorName(int(bands[-1])) == "no counterpart"
    legend = displays_of(model)[1]
    assert legend.GetVisibility() and legend.GetTitleText() == "Distance (mm)"


def test_one_call_restores_the_layout_and_the_inputs_views(study):
    layout, display = add_layouts(study.scene), study.moving.GetDisplayNode()
    own_view = study.scene.AddNewNodeByClass("vtkMRMLViewNode").GetID()
    layout.SetViewArrangement(layout.SlicerLayoutOneUp3DView)
    study.workspace.show()
    assert layout.GetViewArrangement() == SIDE_BY_SIDE
    assert display.IsDisplayableInView(own_view) and not any(map(display.IsDisplayableInView, BEFORE + AFTER))
    study.workspace.change_look(side_by_side=False, deformation="grid")
    assert layout.GetViewArrangement() == SINGLE
    study.workspace.restore_views()
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUp3DView
    assert display.GetNumberOfViewNodeIDs() == 0
    assert not study.workspace.transform.GetDisplayNode().GetVisibility()
    assert not any(model.GetDisplayNode().GetVisibility() for model in study.workspace.overlay.models.values())


def test_data_appears_after_registration_only_once_it_has_been_carried(study):
    plan = add_points(study.scene, "plan", TREE.positions[:1], "P")
    study.workspace.show()
    (carried,) = study.workspace.carry([plan])
    shown = [
        [node.GetDisplayNode().IsDisplayableInView(views[0]) for views in (BEFORE, AFTER)] for node in (plan, carried)
    ]
    assert shown == [[True, False], [False, True]]


def test_the_controls_add_no_nodes_the_second_time(study):
    def try_all():
        for look in ({"colouring": "distance"}, {"colouring": "error"}, {"deformation": "arrows"}):
            study.workspace.change_look(**look)
        study.workspace.restore_views()
        return node_ids(study.scene)

    assert try_all() == try_all()


def test_a_reopened_scene_has_its_result_and_working_controls(study, tmp_path):
    study.workspace.change_look(morph=0.25, colouring="distance")
    targets = add_points(study.scene, "targets", TREE.positions[::60] + 3, "T")
    (carried,) = study.workspace.carry([targets])
    errors = study.workspace.point_errors(carried)

    reopened = Workspace(save_and_reopen(study.scene, tmp_path), "vessels")
    assert reopened.report == study.workspace.report
    assert reopened.report["moving"] == AWKWARD_NAME
    assert reopened.overlay.look == study.workspace.overlay.look
    aligned = study.result.to_fixed(TREE.positions)
    assert farthest(through(reopened.transform.GetTransformToParent(), TREE.positions), aligned) < 0.1
    for morph, expected in ((1.0, aligned), (0.0, TREE.positions)):
        reopened.change_look(morph=morph, colouring="error")
        assert farthest(arrays.points_of(after_mesh(reopened)), expected) < 0.01
    from_map = reopened.point_errors(*reopened.carried())
    assert np.allclose([one.bound for one in from_map], [one.bound for one in errors], rtol=0.2, atol=0.1)


def test_an_ampersand_in_the_users_names_does_not_cost_the_saved_scene(study, outcome, tmp_path):
    study.moving.AddDefaultStorageNode("as loaded.vtk")  # or the user's own node would spoil the scene
    study.moving.SetName("R&D")
    study.fixed = add_segmentation(study.scene, "CT", dict.fromkeys(("vein & artery", "duct"), ball_mask()), GREY)
    job = study.workspace.prepare(study.moving, study.fixed, fixed_segment="vein & artery")
    transform = study.workspace.publish(job, outcome).transformNode
    assert transform.GetName() == "R+D to CT (vein + artery)"
    transform.AddDefaultStorageNode("as saved.h5")
    transform.SetName("this & that")
    study.workspace.carry([study.moving])
    study.workspace.carry([add_model(study.scene, "R&D", study.moving.GetPolyData())], to="moving")
    study.scene.RemoveNode(study.workspace.carried()[-1])
    keep_centerlines(study.moving, study.moving.GetPolyData())

    reopened = Workspace(save_and_reopen(study.scene, tmp_path), "vessels")
    assert reopened.report == study.workspace.report
    mapped = through(reopened.transform.GetTransformToParent(), TREE.positions)
    assert farthest(mapped, study.result.to_fixed(TREE.positions)) < 0.1
    for name in ("R+D on fixed", "R+D on moving", "R+D centerlines"):
        assert reopened.scene.GetFirstNodeByName(name).GetMesh().GetNumberOfPoints() == len(TREE)


def test_a_deleted_overlay_or_transform_gives_a_clear_error(study):
    study.scene.RemoveNode(study.workspace.overlay.models["Before"])
    with pytest.raises(InputError, match="register again"):
        study.workspace.change_look(morph=0.5)
    study.scene.RemoveNode(study.workspace.transform)
    with pytest.raises(InputError, match="no result yet"):
        study.workspace.carry([study.moving])


def test_a_closed_scene_keeps_nothing_of_the_patient(study):
    study.workspace.show()
    study.scene.SetSaveToXMLString(True)
    assert study.scene.Commit() and "today" in study.scene.GetSceneXMLString()
    study.scene.Clear()
    assert study.scene.Commit() and "today" not in study.scene.GetSceneXMLString()


def test_a_scene_from_a_newer_version_is_refused(study):
    stored = study.workspace.current.node
    values = json.loads(stored.GetParameter("Values"))
    stored.SetParameter("Values", json.dumps(values | {"format_version": values["format_version"] + 1}))
    with pytest.raises(InputError, match="newer version"):
        study.workspace.show()


def test_an_example_hides_the_one_before_it_but_none_of_the_users_nodes(scene):
    own = add_points(scene, "Own", np.eye(3), "P")
    liver, vessels = add_example(scene, "shape"), add_example(scene, "vessels")
    shown = [node.GetDisplayNode().GetVisibility() for node in (own, liver.moving, liver.targets, vessels.moving)]
    assert shown == [True, False, False, True]


@pytest.mark.parametrize("colouring", ["sides", "distance", "error"])
def test_a_reopened_scene_paints_the_same_colours(study, colouring, tmp_path):
    def painted(workspace):
        workspace.change_look(colouring=colouring)
        model = workspace.overlay.models["After"]
        table = model.GetDisplayNode().GetColorNode().GetLookupTable()
        return vtk_to_numpy(table.MapScalars(model.GetPolyData().GetPointData().GetArray(arrays.BAND), 0, 0)).copy()

    before = painted(study.workspace)
    assert np.array_equal(painted(Workspace(save_and_reopen(study.scene, tmp_path), "vessels")), before)
