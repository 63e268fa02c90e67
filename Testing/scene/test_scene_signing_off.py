"""Scans, carried segments' figures, and the report."""

from datetime import date

import numpy as np
import pytest
from scene_data import AWKWARD_NAME, TREE, Study, add_scan, bend, brightest, put_under, through
from test_scene_inputs import GREY, NODES

from anatreg import CancelledError, InputError, __version__
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import vessel_tree
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.label_images import ijk_to_ras, voxels_of
from anatreg.scene.layouts import AFTER_SLICES, BEFORE_SLICE
from anatreg.scene.report_page import write_report
from anatreg.scene.transforms import to_world

TARGET = TREE.positions[150]


def layers(study, name=AFTER_SLICES[0]):
    composite = study.scene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")
    return [
        study.scene.GetNodeByID(key or "")
        for key in (composite.GetBackgroundVolumeID(), composite.GetForegroundVolumeID())
    ]


@pytest.fixture
def scans(study):
    for name in (BEFORE_SLICE, *AFTER_SLICES):  # the application makes them with the views
        composite = study.scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
        composite.SetLayoutName(name)
    pair = add_scan(study.scene, "plan CT", TARGET), add_scan(study.scene, "today CT", bend(TARGET[None])[0] + 3, 1.5)
    study.workspace.set_scans(*pair)
    return pair


def test_after_shows_the_moving_scan_moved_against_the_fixed_one(study, scans):
    study.workspace.show()
    moved, fixed = layers(study)
    assert layers(study, BEFORE_SLICE) == list(scans) and fixed is scans[1]
    assert np.linalg.norm(brightest(moved) - bend(TARGET[None])[0]) < 1.5
    assert scans[0].GetParentTransformNode() is None


def test_the_checkerboard_hides_half_of_a_copy_of_the_fixed_scan(study, scans):
    before = voxels_of(scans[1].GetImageData()).copy()
    study.workspace.change_look(scans="checkerboard")
    checkered = layers(study)[1]
    is_hidden = voxels_of(checkered.GetImageData()) < checkered.GetDisplayNode().GetLowerThreshold()
    assert is_hidden.mean() == pytest.approx(0.5, abs=0.02)
    assert np.array_equal(voxels_of(scans[1].GetImageData()), before)


@pytest.mark.parametrize(("grid", "spacing"), [("scan", 1.5), ("own", 2.0)])
def test_a_carried_scan_lands_on_the_grid_asked_for(study, scans, grid, spacing):
    (copy,) = study.workspace.carry(scans[:1], grid=grid)
    assert copy.GetSpacing() == (spacing,) * 3
    assert np.allclose(ijk_to_ras(copy), ijk_to_ras(scans[1])) == (grid == "scan")
    assert np.linalg.norm(brightest(copy) - bend(TARGET[None])[0]) < 1.5


def test_a_cancelled_carry_adds_nothing(study, scans):
    def cancel_halfway(stage, done):
        if done > 0.01:
            raise CancelledError("Cancelled.")

    with pytest.raises(CancelledError):
        study.workspace.prepare_carry(scans[:1], to="fixed", live=False, grid="scan").run(cancel_halfway)
    assert not study.workspace.carried()


def test_what_is_on_the_fixed_side_is_not_carried_there(study, scans):
    assert study.workspace.carriable("fixed") == [study.moving, scans[0]]
    for node in (study.fixed, scans[1]):
        with pytest.raises(InputError, match="on the fixed side already"):
            study.workspace.carry([node])


@pytest.mark.parametrize("live", [False, True])
def test_a_carried_segment_has_its_error_margin_and_change_of_volume(study, live):
    node = NODES["segmentation"](study.scene)
    study.result.transformNode.SetAndObserveTransformToParent(to_world(put_under_growth(study, 1.1)))
    (error,) = study.workspace.point_errors(*study.workspace.carry([node], live=live))
    assert error.fixed_volume / error.moving_volume == pytest.approx(1.1**3, rel=0.01)
    assert error.bound > error.expected > 0


def put_under_growth(study, factor):
    holder = add_points(study.scene, "holder", np.eye(3), "H")
    put_under(holder, np.diag([factor, factor, factor, 1]))
    return holder


def test_the_report_holds_inputs_date_version_structures_targets_and_landmarks(scene, tmp_path):
    study, trees = Study(scene), {"<artery>": vessel_tree(0, tips=6), "vein": vessel_tree(1, tips=6)}
    masks = {name: rasterise_tree(tree, (1.2, 1.2, 1.2)) for name, tree in trees.items()}
    moving, fixed = (add_segmentation(scene, name, masks, GREY) for name in (AWKWARD_NAME, "today"))
    put_under(fixed, np.array([[1, 0, 0, 6.0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]))
    places = trees["vein"].positions[:2] * [-1, -1, 1]
    lists = (
        add_points(scene, "m", places, "<L>"),
        add_points(scene, "f", through(to_world(fixed), places) + np.array([0, 0, 7]), "<L>"),
    )
    job = study.workspace.prepare(
        moving, fixed, pair_by_name=True, stop_at="rigid", moving_landmarks=lists[0], fixed_landmarks=lists[1]
    )
    study.workspace.publish(job, job.run())
    study.workspace.carry([add_points(scene, "plan", places[:1], "<T>")])
    result = study.workspace.current
    assert [one["name"] for one in result.report["structures"]] == list(trees)
    for one in result.report["structures"]:
        assert one["after"]["mean_surface_distance"] < 0.5 < 2 < one["before"]["mean_surface_distance"]
    assert [pair.residual for pair in result.landmarks] == pytest.approx([7, 7], abs=0.3)

    write_report(tmp_path / "report.html", result, study.workspace.target_errors(), {})
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in ("&lt;b&gt;Foie", "&lt;artery&gt;</td>", "&lt;L&gt;2", "&lt;T&gt;1", f"{date.today()}", __version__):
        assert words in page
    assert not any(tag in page for tag in ("<b>", "<artery>", "<L>", "<T>"))
