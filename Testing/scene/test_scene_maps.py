"""Maps of the deformation as nodes."""

import numpy as np
import pytest
import SimpleITK as sitk
from scene_data import TREE, TURN_AND_SHIFT, add_egg, add_scan, put_under, save_and_reopen, through

from anatreg import InputError
from anatreg.scene import arrays
from anatreg.scene.label_images import ijk_to_ras
from anatreg.scene.maps import MapJob
from anatreg.scene.transforms import to_world
from anatreg.scene.workspace import Workspace
from anatreg.space import flip_points


def make_map(workspace, name, side="fixed", on=None, spacing=None):
    job = MapJob.of(workspace.up_to_date(), name, side, on, None, spacing)
    return job.add_to_scene(job.run())


def voxel(volume, index):
    """Its place in the world, and its values."""
    image = volume.GetImageData()
    values = [image.GetScalarComponentAsDouble(*index, k) for k in range(image.GetNumberOfScalarComponents())]
    return through(to_world(volume), (ijk_to_ras(volume) @ [*index, 1])[None, :3])[0], np.array(values)


@pytest.mark.parametrize("side", ["fixed", "moving"])
def test_a_reopened_results_displacement_lies_on_the_chosen_grid_in_ras_and_is_saved_in_lps(study, tmp_path, side):
    workspace = Workspace(save_and_reopen(study.scene, tmp_path), "vessels")
    scan = add_scan(workspace.scene, "CT", TREE.positions[150] - TURN_AND_SHIFT[:3, 3])
    put_under(scan, TURN_AND_SHIFT)
    volume, index = make_map(workspace, "displacement", side, scan), (3, 9, 20)
    place, vector = voxel(volume, index)
    end = study.result.to_moving(place) if side == "fixed" else study.result.to_fixed(place)
    assert np.allclose(place, voxel(scan, index)[0]) and np.allclose(vector, end - place, atol=0.05)
    volume.AddDefaultStorageNode(str(tmp_path / "map.nrrd"))
    assert volume.GetStorageNode().WriteData(volume)
    assert np.allclose(sitk.ReadImage(tmp_path / "map.nrrd")[index], flip_points(vector))
    assert volume not in workspace.carriable(side)


def test_an_organ_that_grew_has_that_volume_ratio_and_a_positive_change_of_its_surface(scene):
    workspace = Workspace(scene, "shape")
    job = workspace.prepare(add_egg(scene, "then"), add_egg(scene, "now", (66.0, 44, 27.5)), stop_at="affine")
    workspace.publish(job, job.run())
    volume = make_map(workspace, "jacobian", "moving", spacing=5)
    assert np.allclose(volume.GetSpacing(), 5) and voxel(volume, (13, 9, 6))[1] == pytest.approx(1.1**3, rel=0.05)
    assert np.abs(voxel(volume, (13, 9, 6))[0]).max() < 5
    for side, sign in (("moving", 1), ("fixed", -1)):
        change = sign * arrays.get(make_map(workspace, "signed_change", side).GetPolyData(), "signed_change")
        assert (change.min(), change.max()) == pytest.approx((2.5, 6), abs=1)


def test_a_map_that_cannot_be_made_gets_one_sentence_and_adds_nothing(study):
    scan = add_scan(study.scene, "plan CT", TREE.positions[150])
    study.workspace.set_scans(scan, None)
    count = study.scene.GetNumberOfNodes()
    for arguments, words in (
        (("speed",), "no map named"),
        (("jacobian", "left"), "'fixed' or 'moving'"),
        (("jacobian", "fixed", scan), "plan CT lies on the other side"),
        (("jacobian", "fixed", study.fixed), "grid of a volume"),
        (("jacobian", "fixed", None, -1), "spacing"),
        (("signed_change",), "no clear outside"),
    ):
        with pytest.raises(InputError, match=words):
            make_map(study.workspace, *arguments)
    assert study.scene.GetNumberOfNodes() == count
