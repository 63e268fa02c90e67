"""`anatreg apply`, and the transform file that it reads."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import cKDTree
from small_anatomy import ball, layered_segmentation, listing, oblique_image, strong_warp, voxel_positions
from test_landmarks import LPS, SAME_POINTS, markups, saved
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.cli import main
from anatreg.files.carrying.models import MODEL_WRITERS, write_model
from anatreg.files.inputs import load_structure
from anatreg.files.landmarks import load_landmarks
from anatreg.files.models import read_model
from anatreg.files.segments import declared_segments
from anatreg.files.transforms import from_itk, read_transform, write_transform
from anatreg.geometry.triangles import vertices_of
from anatreg.transform.warp import Warp

WARP = strong_warp()
FORTH = {"fixed": WARP.to_fixed, "moving": WARP.to_moving}
BACK = {"fixed": WARP.to_moving, "moving": WARP.to_fixed}
POINTS = np.random.default_rng(1).uniform(-130, 130, (400, 3))
both_ways = pytest.mark.parametrize("side", FORTH)


@pytest.fixture(autouse=True)
def in_a_folder_with_a_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "result").mkdir()
    write_transform(WARP, tmp_path / "result/transform.h5")


def apply(*words):
    return main(["apply", "result", *map(str, words)])


def sphere():
    return vtkSphereSource(center=(5, 10, -5), radius=20, theta_resolution=60, phi_resolution=60)()


def test_a_saved_transform_gives_the_same_points_in_simpleitk_and_anatreg(tmp_path):
    in_itk, read_back = sitk.ReadTransform("result/transform.h5"), read_transform(tmp_path / "result/transform.h5")
    moved = np.array([in_itk.TransformPoint(point) for point in POINTS.tolist()])
    assert np.abs(moved - Warp(WARP.affine).to_moving(POINTS)).max() > 2
    assert np.abs(WARP.to_moving(POINTS) - moved).max() < 1e-3
    assert np.abs(read_back.to_fixed(moved) - POINTS).max() < 1e-2


def test_a_linear_transform_from_elsewhere_is_read_with_its_centre():
    rigid = sitk.Euler3DTransform((10, 20, 30), 0.1, 0.2, 0.3, (1, 2, 3))
    assert np.allclose(from_itk(rigid).to_moving(POINTS), [rigid.TransformPoint(point) for point in POINTS.tolist()])


@both_ways
def test_each_voxel_of_a_scan_comes_from_where_the_transform_says(side):
    # Its three components are the coordinates themselves, which linear interpolation reproduces exactly.
    sitk.WriteImage(oblique_image(lambda points: points, size=(70, 66, 30), spacing=(1, 1, 2.5)), "places.nrrd")
    sitk.WriteImage(oblique_image(lambda points: points[..., 0], (70, 66, 12), (0.4, 0.4, 2)), "reference.mha")
    assert apply("places.nrrd", "--to", side, "--reference", "reference.mha", "--output", "out.nrrd") == 0
    carried, places = sitk.ReadImage("out.nrrd"), voxel_positions(sitk.ReadImage("reference.mha"))
    assert np.allclose(voxel_positions(carried), places)
    assert np.abs(sitk.GetArrayFromImage(carried).reshape(-1, 3) - BACK[side](places.reshape(-1, 3))).max() < 0.05


def test_a_ct_keeps_its_type_is_rounded_and_is_padded_with_air():
    ct = oblique_image(lambda points: np.random.default_rng(0).integers(-1000, 400, points.shape[:3], np.int16))
    sitk.WriteImage(ct, "ct.nrrd")
    assert apply("ct.nrrd", "--output", "CT.NII.GZ") == 0
    carried = sitk.ReadImage("CT.NII.GZ", imageIO="NiftiImageIO")
    transform = sitk.ReadTransform("result/transform.h5")
    expected = sitk.Resample(ct, carried, transform, sitk.sitkLinear, -1000, sitk.sitkFloat64)
    errors = sitk.GetArrayFromImage(carried) - sitk.GetArrayFromImage(expected)
    assert carried.GetPixelID() == sitk.sitkInt16
    assert carried[0, 0, 0] == -1000
    assert np.percentile(np.abs(errors), 99) < 10
    assert abs(np.median(errors[errors != 0])) < 0.2


@both_ways
def test_labels_are_never_mixed_and_nothing_leaves_the_default_grid(side):
    sitk.WriteImage(oblique_image(lambda points: np.where(points[..., 0] > 0, 200, 3).astype(np.uint8)), "labels.mhd")
    assert apply("labels.mhd", "--to", side, "--output", "out") == 0
    voxels = sitk.GetArrayFromImage(sitk.ReadImage("out/labels.mha"))
    assert np.unique(voxels).tolist() == [0, 3, 200]
    fixed_places = voxel_positions(sitk.ReadImage("labels.mhd")).reshape(-1, 3)
    ratios = np.linalg.det(WARP.jacobians(WARP.to_fixed(fixed_places) if side == "fixed" else fixed_places))
    assert np.count_nonzero(voxels) == pytest.approx((1 / ratios if side == "fixed" else ratios).sum(), rel=0.01)


def test_a_segmentation_keeps_its_names_and_overlaps(tmp_path):
    sitk.WriteImage(layered_segmentation(), "plan.seg.nrrd")
    assert apply("plan.seg.nrrd", "--output", "out") == 0
    carried = sitk.ReadImage("out/plan.seg.nrrd")
    assert declared_segments(carried) == declared_segments(layered_segmentation())
    tumour = load_structure(tmp_path / "out/plan.seg.nrrd", role="fixed", segment="tumour").data
    sources = WARP.to_moving(voxel_positions(tumour)[sitk.GetArrayFromImage(tumour) > 0])
    assert len(sources) > 150
    assert ball(sources, [-8, 6, 0], 10).all()


@pytest.mark.parametrize("space", ["LPS", "RAS"])
@pytest.mark.parametrize("extension", MODEL_WRITERS)
def test_a_model_of_any_format_lands_where_its_points_go(tmp_path, extension, space):
    source = tmp_path / f"Tumeur é{extension.upper()}"
    write_model(sphere(), source, space)
    assert apply(source, "--output", "out") == 0
    before, after = (load_structure(path, role="fixed").data for path in (source, tmp_path / "out" / source.name))
    assert after.GetNumberOfPolys() == before.GetNumberOfPolys()
    assert cKDTree(vertices_of(after)).query(WARP.to_fixed(vertices_of(before)))[0].max() < 1e-2


@both_ways
@pytest.mark.parametrize("extension", [".vtk", ".vtp"])
def test_a_model_keeps_its_arrays_and_its_normals_follow_the_surface(tmp_path, side, extension):
    model = sphere()
    for name in ("dose", "thickness"):
        values = numpy_to_vtk(np.arange(model.GetNumberOfPoints()), deep=True)
        values.SetName(name)
        model.GetPointData().AddArray(values)
    write_model(model, tmp_path / f"in{extension}", "RAS")
    assert apply(f"in{extension}", "--to", side, "--output", "out.vtp") == 0
    carried, _ = read_model(tmp_path / "out.vtp", ".vtp")
    assert vtk_to_numpy(carried.GetPointData().GetArray("thickness"))[77] == 77
    normals = vtk_to_numpy(carried.GetPointData().GetNormals()).copy()
    carried.GetPointData().SetNormals(None)
    from_faces = vtk_to_numpy(vtkPolyDataNormals(splitting=False)(carried).GetPointData().GetNormals())
    assert np.percentile((normals * from_faces).sum(axis=1), 5) > 0.995


@both_ways
def test_point_lists_keep_their_form_and_labels(tmp_path, side):
    sources = [saved(tmp_path / name, text) for name, text in SAME_POINTS.items()]
    assert apply(*sources, "--to", side, "--output", "out") == 0
    for source in sources:
        before, after = (load_landmarks(path, "fixed", "LPS") for path in (source, tmp_path / "out" / source.name))
        assert after.labels == before.labels
        assert np.abs(after.positions - FORTH[side](np.array(LPS))).max() < 1e-3


def test_an_unplaced_point_stays_unplaced(tmp_path):
    assert apply(saved(tmp_path / "in.mrk.json", markups({"A": None})), "--output", "out.mrk.json") == 0
    assert json.loads((tmp_path / "out.mrk.json").read_text())["markups"][0]["controlPoints"] == [{"label": "A"}]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.csv --output . --overwrite", "is an input"),
        ("a.csv --output link.csv --overwrite", "is an input"),
        ("a.csv --reference plan.seg.nrrd --output a.stl", "can be written as .csv"),
        ("a.csv --output earlier.csv", "already exists"),
        ("a.csv earlier.csv --output one.csv", "name a folder"),
        ("a.csv result/../a.csv --output new/out", "name of another input"),
        ("a.csv cut.nrrd --output new/out", "cut.nrrd cannot be read"),
        ("plan.seg.nrrd --output new/plan.nii", "named segments"),
        ("plan.seg.nrrd --interpolation linear --output new", "cannot be interpolated"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, capsys, words, cause):
    for name in ("a.csv", "earlier.csv", "cut.nrrd"):
        saved(tmp_path / name, SAME_POINTS["exported.csv"])
    (tmp_path / "link.csv").hardlink_to("a.csv")
    sitk.WriteImage(layered_segmentation(), "plan.seg.nrrd")
    before = listing(tmp_path)
    assert apply(*words.split()) == 2
    assert cause in capsys.readouterr().err
    assert listing(tmp_path) == before


def test_a_failed_result_is_applied_only_on_request(tmp_path, capsys):
    saved(tmp_path / "result/report.json", json.dumps({"verdict": "failed", "reason": "Little matches."}))
    saved(tmp_path / "a.csv", SAME_POINTS["exported.csv"])
    assert apply("a.csv", "--output", "out") == 2
    assert "Little matches." in capsys.readouterr().err
    assert apply("a.csv", "--output", "out", "--even-if-failed") == 0
