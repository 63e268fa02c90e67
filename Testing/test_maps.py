"""Maps hold the right values, with the sign and direction that other programs expect."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from small_anatomy import OBLIQUE, ball, listing, oblique_image, strong_warp, voxel_positions
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersSources import vtkPlaneSource, vtkSphereSource

import anatreg
from anatreg.cli import main
from anatreg.errors import CancelledError, InputError
from anatreg.files.carrying.models import write_model
from anatreg.files.grid import Grid
from anatreg.files.models import read_model
from anatreg.files.transforms import to_itk, write_transform
from anatreg.geometry.triangles import vertices_of
from anatreg.maps.maps import Maps
from anatreg.maps.names import IMAGES, STRAINS
from anatreg.phantoms.organ import FIELD_OF_VIEW, imaged, liver_depth
from anatreg.space import flip_points
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp, affine_from

WARP = strong_warp()
SCAN = oblique_image(lambda points: points[..., 0].astype(np.float32), size=(61, 43, 23), spacing=(1.0, 1.6, 2.5))
POINTS = voxel_positions(SCAN).reshape(-1, 3)
TURN = affine_from(Rotation.from_rotvec([0.4, -0.9, 0.2]).as_matrix(), np.array([30.0, -5, 12]))
STRETCHES = np.array([1.05, 1.1, 1.2])


def sphere(radius=30):
    return vtkSphereSource(radius=radius, theta_resolution=50, phi_resolution=50)()


def array(model, name):
    return vtk_to_numpy(model.GetPointData().GetArray(name))


def warp_by(shift, affine=TURN):
    """Follows `shift` within 50 mm of the origin."""
    nodes = 4.0 * (np.moveaxis(np.indices((31, 31, 31)), 0, -1) - 15)
    origin = nodes[0, 0, 0] - 4 * ZERO_LAYERS
    return Warp(affine, Spline(interpolating(shift(nodes) / 4).numpy(), origin, np.full(3, 4.0), np.eye(3)))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "result").mkdir()
    write_transform(WARP, tmp_path / "result/transform.h5")
    sitk.WriteImage(SCAN, "scan.nrrd")
    return tmp_path


def run(*more):
    return main(["maps", "result", "--reference", "scan.nrrd", "--output", "maps", *more])


@pytest.fixture(scope="module")
def breath():
    """An organ that swells by a known amount from the fixed side to the moving one."""
    depth = liver_depth(np.random.default_rng(0))
    fixed = imaged(lambda points: depth(points * 1.25), (2.5, 2.5, 2.5))
    moving = imaged(lambda points: depth(points * 1.25 / STRETCHES[:, None]), (2.5, 2.5, 2.5))
    return anatreg.register_shapes(moving, fixed), moving, fixed


def test_itk_moves_points_by_the_written_field_as_by_the_transform(folder):
    assert run() == 0
    field = sitk.ReadImage("maps/displacement.nrrd", sitk.sitkVectorFloat64)
    assert np.allclose(voxel_positions(field), voxel_positions(SCAN))
    by_field, exact = sitk.DisplacementFieldTransform(field), to_itk(WARP)
    gaps = [np.subtract(by_field.TransformPoint(one), exact.TransformPoint(one)) for one in POINTS[::7].tolist()]
    assert np.linalg.norm(gaps, axis=1).max() < 0.1


def test_slicer_loads_the_field_as_the_same_transform(folder):
    pytest.importorskip("slicer", reason="needs slicer-core")
    from test_files_in_slicer import read_in_slicer

    assert run("--only", "displacement") == 0
    node = read_in_slicer(folder / "maps/displacement.nrrd", "vtkMRMLTransformNode", "vtkMRMLTransformStorageNode")
    inner = voxel_positions(SCAN)[2:-2:3, 2:-2:3, 2:-2:3].reshape(-1, 3)
    moved = [node.GetTransformFromParent().TransformDoublePoint(one) for one in flip_points(inner)]
    assert np.linalg.norm(flip_points(moved) - WARP.to_moving(inner), axis=1).max() < 0.1


@pytest.mark.parametrize("side", ["fixed", "moving"])
def test_the_maps_agree_with_differences_of_the_transform_in_and_beyond_its_spline(side):
    grid = Grid(np.array([130, 21, 14]), np.array([-10.0, -12, -9]), OBLIQUE * [1.0, 1.6, 2.2])
    maps, points = Maps(WARP, grid, side=side).arrays(), grid.points(np.indices(grid.size).T.reshape(-1, 3))
    move = WARP.to_moving if side == "fixed" else WARP.to_fixed
    gradients = np.stack([move(points + step) - move(points - step) for step in 0.5 * np.eye(3)], axis=-1)
    strains = np.linalg.svd(gradients, compute_uv=False)[:, ::-1] - 1
    assert np.abs(maps["displacement"].reshape(-1, 3) - (move(points) - points)).max() < 0.1
    assert np.ptp(np.linalg.det(gradients)) > 0.5
    assert np.abs(maps["jacobian"].ravel() / np.linalg.det(gradients) - 1).max() < 0.05
    assert np.abs(np.column_stack([maps[name].ravel() for name in STRAINS]) - strains).max() < 0.05


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_turn_or_a_mirror_is_no_strain(mirror):
    maps = Maps(Warp(TURN @ np.diag([1.2 * mirror, 0.7, 1, 1])), SCAN).arrays()
    for name, value in zip(("jacobian", *STRAINS), (0.84, -0.3, 0, 0.2), strict=True):
        assert np.allclose(maps[name], value, atol=1e-5)


def test_the_jacobian_of_a_registration_is_the_true_change_of_volume(breath):
    result, moving, fixed = breath
    for side, mask, truth in (("fixed", fixed, STRETCHES.prod()), ("moving", moving, 1 / STRETCHES.prod())):
        inside = result.maps(mask, side=side).arrays(["jacobian"])["jacobian"][sitk.GetArrayViewFromImage(mask) > 0]
        assert inside.mean() == pytest.approx(truth, rel=0.02)
        assert np.percentile(np.abs(inside / truth - 1), 90) < 0.1


def test_a_saved_result_gives_its_expected_error_on_either_side(breath, folder):
    result, moving, fixed = breath
    result.save("result", overwrite=True)
    for side, mask in (("fixed", fixed), ("moving", moving)):
        sitk.WriteImage(mask, "scan.nrrd")
        assert run("--side", side, "--only", "expected_error", "--overwrite") == 0
        inside = sitk.GetArrayFromImage(mask) > 0
        written = sitk.GetArrayFromImage(sitk.ReadImage("maps/expected_error.nrrd"))
        in_memory = sitk.GetArrayFromImage(result.maps(mask, side=side).image("expected_error"))
        np.testing.assert_allclose(written, in_memory, rtol=1e-4)
        points = voxel_positions(mask)[inside][::50]
        exact = result.expected_error(points if side == "fixed" else result.to_fixed(points))
        assert np.median(np.abs(written[inside][::50] / exact - 1)) < 0.1
    assert np.isnan(result.maps(Grid(np.ones(3, int), 3 * FIELD_OF_VIEW, np.eye(3))).arrays()["expected_error"]).all()


def test_the_expected_error_is_looked_up_on_the_fixed_side_in_its_own_space():
    maps = Maps(WARP, SCAN, lambda points: points[:, 0], side="moving", space="RAS")
    found = sitk.GetArrayFromImage(maps.image("expected_error")).ravel()
    assert np.abs(found + WARP.to_fixed(POINTS)[:, 0]).max() < 0.1


def test_a_folder_of_an_earlier_release_gives_the_other_maps_and_a_note(folder, capsys):
    assert run("--only", "expected_error") == 2
    assert run() == 0
    assert sorted(listing(folder / "maps")) == sorted(f"{name}.nrrd" for name in IMAGES if name != "expected_error")
    assert "does not hold its expected error" in capsys.readouterr().out


def test_a_reference_far_from_the_anatomy_gets_a_note(breath, folder, capsys):
    breath[0].save("result", overwrite=True)
    for shift in (0, 900):
        sitk.WriteImage(Grid(np.full(3, 4), np.full(3, shift), np.eye(3)).image(np.zeros((4, 4, 4))), "scan.nrrd")
        assert run("--overwrite") == 0
        assert ("--side moving" in capsys.readouterr().out) == bool(shift)


def test_a_spacing_keeps_the_box_of_the_reference():
    image = Maps(WARP, SCAN, spacing=4).image("jacobian")
    assert image.GetSpacing() == pytest.approx((4, 4, 4)) and image.GetSize() == (15, 17, 14)
    assert np.allclose(voxel_positions(image).mean(axis=(0, 1, 2)), POINTS.mean(axis=0))


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize(("side", "change"), [("fixed", 3), ("moving", 30 / 1.1 - 30)])
def test_swelling_is_outward_however_the_other_side_lies(side, change, mirror):
    surface = Maps(Warp(TURN @ np.diag([1.1 * mirror, 1.1, 1.1, 1])), side=side).on_surface(sphere())
    assert np.allclose(array(surface, "signed_change"), change, atol=0.05)


def test_a_dent_shows_at_its_full_depth_and_leaves_the_rest_unchanged():
    def dent(points):
        return np.exp(-((points - [30, 0, 0]) ** 2).sum(axis=-1, keepdims=True) / (2 * 12**2)) * [-5, 0, 0]

    surface = Maps(warp_by(dent)).on_surface(sphere())
    change = array(surface, "signed_change")
    assert change.min() == pytest.approx(-5, abs=0.1)
    assert np.abs(change[vertices_of(surface)[:, 0] < -10]).max() < 0.05


def test_sliding_along_a_surface_is_no_change():
    def twist(points):
        turns = Rotation.from_rotvec(points.reshape(-1, 3) * [0, 0, 0.02])
        return turns.apply(points.reshape(-1, 3)).reshape(points.shape) - points

    assert np.abs(array(Maps(warp_by(twist)).on_surface(sphere()), "signed_change")).max() < 0.1


def test_a_surface_in_memory_keeps_its_space():
    surface = Maps(WARP, space="RAS").on_surface(sphere())
    ends = vertices_of(surface) + array(surface, "displacement")
    assert np.allclose(flip_points(ends), WARP.to_moving(flip_points(vertices_of(surface))), atol=1e-3)


def test_a_mask_alone_gives_a_surface_with_the_maps(folder):
    sitk.WriteImage(oblique_image(lambda at: np.uint8(2 * ball(at, 0, 12) + ball(at, [20, 0, 0], 6))), "mask.nrrd")
    assert main(["maps", "result", "--surface", "mask.nrrd", "--segment", "2", "--output", "maps"]) == 0
    assert list(listing(folder / "maps")) == ["surface.vtp"]
    surface, space = read_model(folder / "maps/surface.vtp", ".vtp")
    assert space == "LPS" and np.linalg.norm(vertices_of(surface), axis=1).max() < 14
    assert np.allclose(array(surface, "jacobian"), np.linalg.det(WARP.jacobians(vertices_of(surface))), atol=1e-4)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--spacing", "0"], "above 0"),
        (["--spacing", "nan"], "above 0"),
        (["--spacing", "1e-9"], "past the limit"),
        (["--segment", "1"], "--surface"),
        (["--reference", "plane.vtp"], "plane.vtp is not an image"),
        (["--surface", "plane.vtp"], "plane.vtp has no clear outside"),
        (["--reference", "absent.nrrd"], "absent.nrrd cannot be read"),
        (["--output", "."], "jacobian.nrrd already exists"),
        (["--output", ".", "--reference", "jacobian.nrrd", "--overwrite"], "inputs are never overwritten"),
    ],
)
def test_bad_input_gets_one_sentence_and_nothing_is_written(folder, capsys, words, cause):
    write_model(vtkPlaneSource(x_resolution=4, y_resolution=4)(), folder / "plane.vtp", "LPS")
    sitk.WriteImage(SCAN, "jacobian.nrrd")
    before = listing(folder)
    assert run(*words) == 2
    assert cause in (message := capsys.readouterr().err) and message.count("\n") == 1
    assert listing(folder) == before


def test_a_failed_result_is_refused(folder, capsys):
    (folder / "result/report.json").write_text('{"verdict": "failed", "reason": "No fit."}')
    assert run() == 2 and "No fit." in capsys.readouterr().err
    assert run("--even-if-failed") == 0


def test_cancelling_or_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def cancel(stage, done):
        if done > 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        Maps(WARP, SCAN).save(tmp_path / "maps", progress=cancel)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**6))
    with pytest.raises(OSError, match="choose fewer"):
        Maps(WARP, SCAN).save(tmp_path / "maps")
    assert not listing(tmp_path)


def test_an_unknown_map_or_side_or_a_missing_reference_is_refused():
    for wrong in (lambda: Maps(WARP, SCAN).image("x"), lambda: Maps(WARP, side="x"), lambda: Maps(WARP).arrays()):
        with pytest.raises(InputError):
            wrong()


def test_the_example_of_the_tutorial_runs(folder):
    manual = (Path(__file__).parents[1] / "docs/tutorial-maps.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert len(listing(folder / "maps")) == len(IMAGES) + 1
