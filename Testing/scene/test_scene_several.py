"""Several structures, from any nodes, in one transform."""

import json

import numpy as np
import pytest
from scene_data import add_model, farthest, new_scene, put_under, save_and_reopen, through

from anatreg.errors import InputError
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import vertices_of
from anatreg.phantoms.liver import liver_with_veins
from anatreg.phantoms.vessels import vessel_tree
from anatreg.scene import arrays
from anatreg.scene.examples import WITH_VEINS, add_example, add_segmentation
from anatreg.scene.structures import world_points
from anatreg.scene.workspace import Workspace
from anatreg.space import flip_points

GREY = (128, 128, 128)
TAKEN = {
    "gallbladder": ("organ", "fit"),
    "hepatic vein": ("vessels", "fit"),
    "liver": ("organ", "fit"),
    "portal vein": ("vessels", "fit"),
    "tumour": ("organ", "measure"),
}


def run(workspace, job):
    return workspace.publish(job, job.run())


def taken(workspace):
    return {one["name"]: (one["kind"], one["role"]) for one in workspace.report["structures"]}


@pytest.fixture(scope="module")
def phantom():
    return liver_with_veins()


@pytest.fixture(scope="module")
def registered():
    """Tests leave it as it is."""
    workspace = Workspace(new_scene(), "vessels")
    example = add_example(workspace.scene, WITH_VEINS)
    options = {"pair_by_name": True, "further_pairs": example.further_pairs, "treat": example.treat, "device": "cpu"}
    return workspace, example, run(workspace, workspace.prepare(example.moving, example.fixed, **options))


def segmentations(scene, phantom, *names):
    sides = {"plan": phantom.moving, "today": phantom.fixed}
    return [add_segmentation(scene, title, {one: masks[one] for one in names}, GREY) for title, masks in sides.items()]


def test_each_structure_is_taken_by_its_shape_and_slicer_applies_the_same_transform(registered):
    workspace, example, result = registered
    assert taken(workspace) == TAKEN
    moving, fixed = world_points(example.moving_landmarks), world_points(example.fixed_landmarks)
    carried = through(result.transformNode.GetTransformToParent(), moving)
    assert np.linalg.norm(carried - fixed, axis=1).mean() < 1
    assert farthest(carried, result.to_fixed(moving)) < 0.1
    assert farthest(through(result.transformNode.GetTransformFromParent(), fixed), result.to_moving(fixed)) < 0.1
    portal = example.further_pairs[0]
    assert [workspace.current.side_of(node) for node in portal] == ["moving", "fixed"]


def test_each_structure_has_its_own_colour_and_distances_and_only_the_liver_is_see_through(registered):
    workspace = registered[0]
    workspace.show()
    model = workspace.overlay.models["After"]
    mesh, table = model.GetPolyData(), model.GetDisplayNode().GetColorNode().GetLookupTable()
    painted = {}
    for number, figures in enumerate(workspace.report["structures"]):
        is_own = arrays.get(mesh, arrays.STRUCTURE) == number
        (band,) = set(arrays.get(mesh, arrays.BAND)[is_own])
        painted[figures["name"]] = table.GetTableValue(int(band))
        before = arrays.get(mesh, arrays.DISTANCE_BEFORE)[is_own].mean()
        assert before == pytest.approx(figures["before"]["mean_surface_distance"], rel=0.3)
    assert len({colour[:3] for colour in painted.values()}) == len(TAKEN)
    assert [name for name, colour in painted.items() if colour[3] < 1] == ["liver"]


def test_a_reopened_result_is_corrected_with_all_its_pairs_and_goes_out_of_date_with_any(registered, tmp_path):
    workspace = Workspace(save_and_reopen(registered[0].scene, tmp_path), "vessels")
    assert workspace.overlay.look.colouring == "structures"
    box = workspace.add_box("fixed")
    run(workspace, workspace.prepare_correction(leave_out=box))
    assert taken(workspace) == TAKEN and workspace.current.further_treatments == [None, None]
    put_under(workspace.scene.GetFirstNodeByName("Hepatic vein today"), np.diag([1.1, 1, 1, 1]))
    assert workspace.current.changedInputs == ["Hepatic vein today"]


def test_the_two_of_a_pair_may_differ_in_form_and_those_without_a_partner_are_listed(scene, phantom):
    moving, _ = segmentations(scene, phantom, "liver", "tumour", "gallbladder")
    _, fixed = segmentations(scene, phantom, "liver")
    points = flip_points(vertices_of(surface_of(Structure("", phantom.fixed["tumour"]))))
    cloud = add_model(scene, "probe", polyline_model(points, np.empty(0)))
    tree = vessel_tree(0, tips=6)
    lines = [add_model(scene, "liver", polyline_model(tree.positions, tree.edges)) for _ in range(2)]
    workspace, further = Workspace(scene, "shape"), [((moving, "tumour"), cloud), (*lines, "measure")]
    job = workspace.prepare(moving, fixed, pair_by_name=True, further_pairs=further, stop_at="rigid")
    assert run(workspace, job).unpaired == workspace.report["unpaired"] == {"moving": ["gallbladder"], "fixed": []}
    assert "gallbladder" in workspace.report["notes"][-1]
    assert taken(workspace) == {
        "liver": ("organ", "fit"),
        "liver 2": ("vessels", "measure"),
        "tumour": ("organ", "fit"),
    }
    drawn = workspace.overlay.models["Fixed"].GetPolyData()
    assert (
        set(arrays.get(drawn, arrays.STRUCTURE)) == {0, 1, 2} and drawn.GetNumberOfCells() == drawn.GetNumberOfPolys()
    )


def test_the_vessel_module_takes_no_centerline_of_a_ticked_liver(scene, phantom):
    workspace, sides = Workspace(scene, "vessels"), segmentations(scene, phantom, "liver", "portal vein")
    joined, veins = (workspace.prepare(*sides, segment=one) for one in (["liver", "portal vein"], "portal vein"))
    assert joined.pairing.kind == "vessels" and "liver" in joined.pairing.notes[0] and not veins.pairing.notes
    assert np.array_equal(*(vertices_of(surface_of(job.sides[0])) for job in (joined, veins)))
    run(workspace, workspace.prepare(*sides, segment="liver", stop_at="rigid"))
    assert taken(workspace) == {"liver": ("organ", "fit")}


def test_a_result_that_an_older_version_paired_by_name_is_corrected_as_the_modules_kind(scene, phantom):
    workspace = Workspace(scene, "shape")
    sides = segmentations(scene, phantom, "tumour", "gallbladder")
    run(workspace, workspace.prepare(*sides, pair_by_name=True, stop_at="rigid"))
    node, newer = workspace.current.node, ("pair_by_name", "treatments", "further_names", "see_through")
    values = json.loads(node.GetParameter("Values"))
    node.SetParameter("Values", json.dumps({key: value for key, value in values.items() if key not in newer}))
    reopened = Workspace(scene, "shape")
    assert reopened.overlay.look.colouring == "sides"
    assert reopened.prepare_correction().pairing.treatments == {"gallbladder": "organ", "tumour": "organ"}


def test_bad_pairs_are_refused_by_name(scene, phantom):
    moving, fixed = segmentations(scene, phantom, "tumour", "gallbladder")
    for options, words in (
        ({"further_pairs": [moving, fixed]}, "written as"),
        ({"further_pairs": [(moving, fixed)]}, "plan holds several segments"),
        ({"further_pairs": [((moving, "gallbladder"), None)]}, "The fixed input"),
        ({"further_pairs": [((moving, "tumour"), (fixed, "gallbladder"))]}, "tumour is in two pairs"),
        ({"further_pairs": [((moving, "gallbladder"), (fixed, "gallbladder"), "soft")]}, "not as 'soft'"),
        ({"treat": {"spleen": "rigid"}}, "no structure 'spleen'"),
    ):
        with pytest.raises(InputError, match=words):
            Workspace(scene, "shape").prepare(moving, fixed, segment="tumour", **options)
