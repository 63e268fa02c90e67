"""`anatreg apply` keeps all that a file holds, across any transform, mirrored ones too."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from small_anatomy import OBLIQUE, ball, oblique_image, strong_warp, voxel_positions
from test_inputs import BLOCK, OTHER, image_of
from test_labels import KINDS
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkDelaunay3D, vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkSphereSource
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter

from anatreg.cli import main
from anatreg.errors import InputError
from anatreg.files.carrying.models import MODEL_WRITERS, write_model
from anatreg.files.initial_transform import load_initial_transform
from anatreg.files.inputs import load_structure
from anatreg.files.models import read_model
from anatreg.files.transforms import to_itk, write_transform
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.triangles import arrays_of, vertices_of
from anatreg.transform.warp import Warp, affine_from

BENT = strong_warp()
MIRRORED = Warp(np.diag([-1.0, 1, 1, 1]) @ BENT.affine, BENT.spline)
TURNED = Warp(affine_from(OBLIQUE, np.array([3.0, 4, 5])))
POINTS = np.random.default_rng(0).uniform(-20, 20, (60, 3))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def carried(warp, name, output=None, *more):
    write_transform(warp, Path("transform.h5"))
    output = Path(output or f"out-{name}")
    assert main(["apply", "transform.h5", name, "--output", str(output), *more]) == 0
    return output


def add(data, name, values):
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    data.AddArray(array)


def values_of(data, name):
    return vtk_to_numpy(data.GetArray(name)).copy()


@pytest.mark.parametrize("name", [name for name, (kind, _) in KINDS.items() if "LABELS" in kind.name])
def test_carrying_invents_no_label(name):
    sitk.WriteImage(image_of(KINDS[name][1].astype(np.float32)), "labels.nrrd")
    after = sitk.GetArrayFromImage(sitk.ReadImage(carried(BENT, "labels.nrrd")))
    assert after.any() and np.isin(after, KINDS[name][1].astype(np.float32)).all()


@pytest.mark.parametrize("name", ["series.nii.gz", "series.nrrd", "series.mha"])
def test_a_time_series_keeps_its_frames_and_their_interval(name):
    frames = [oblique_image(lambda points, axis=axis: points[..., axis].astype(np.float32)) for axis in range(3)]
    sitk.WriteImage(sitk.JoinSeries(frames, 0, 2.5), name)
    sitk.WriteImage(reference := oblique_image(lambda points: points[..., 0], (9, 9, 5)), "reference.nrrd")
    after = sitk.ReadImage(carried(BENT, name, None, "--reference", "reference.nrrd"))
    assert (after.GetSize(), after.GetSpacing()[3]) == ((9, 9, 5, 3), 2.5)
    expected = BENT.to_moving(voxel_positions(reference).reshape(-1, 3))
    np.testing.assert_allclose(sitk.GetArrayFromImage(after).reshape(3, -1).T, expected, atol=0.05)


def test_an_image_goes_onto_a_tilted_reference():
    tilted = np.array([[2.0, 0, 0, -9], [0, 2, 0.8, -9], [0, 0, 3, -9], [0, 0, 0, 1]])
    nibabel.Nifti1Image(np.zeros((8, 8, 6), np.uint8), tilted).to_filename("reference.nii")
    sitk.WriteImage(oblique_image(lambda points: points[..., 1]), "scan.nrrd")
    after = nibabel.load(carried(BENT, "scan.nrrd", "out.nii", "--reference", "reference.nii"))
    places = nibabel.affines.apply_affine(tilted, np.indices(after.shape).reshape(3, -1).T) * [-1, -1, 1]
    np.testing.assert_allclose(after.affine, tilted, atol=1e-5)
    np.testing.assert_allclose(after.get_fdata().ravel(), BENT.to_moving(places)[:, 1], atol=0.05)


@pytest.mark.parametrize("warp", [BENT, MIRRORED])
@pytest.mark.parametrize("name", ["mesh.vtk", "mesh.vtu"])
def test_a_volume_mesh_keeps_its_cells_and_their_volumes_stay_positive(name, warp, capsys):
    mesh = vtkDelaunay3D()(polyline_model(POINTS, np.empty(0)))
    add(mesh.GetCellData(), "material", np.arange(mesh.GetNumberOfCells()))
    write_model(mesh, Path(name), "LPS")
    warp = Warp(warp.affine)
    after, _ = read_model(carried(warp, name), name[-4:])
    np.testing.assert_allclose(vertices_of(after), warp.to_fixed(POINTS), atol=1e-4)
    assert values_of(after.GetCellData(), "material").tolist() == list(range(mesh.GetNumberOfCells()))
    volumes = [values_of(vtkCellSizeFilter()(one).GetCellData(), "Volume") for one in (mesh, after)]
    np.testing.assert_allclose(volumes[1] * 1.1**3, volumes[0], rtol=1e-3)
    assert load_structure(name, role="fixed").data.GetNumberOfPolys() > 20
    carried(warp, name, "skin.stl")
    assert ".stl cannot hold: the inside, material" in capsys.readouterr().out


@pytest.mark.parametrize("space", ["LPS", "RAS"])
def test_every_vector_turns_and_colours_do_not(space):
    model, signs = vtkSphereSource(radius=9)(), np.array([-1, -1, 1]) if space == "RAS" else 1
    flow = np.random.default_rng(0).uniform(size=(model.GetNumberOfPoints(), 3))
    for name in ("flow", "shear", "colour"):
        add(model.GetPointData(), name, flow)
    add(model.GetCellData(), "fibres", np.tile([1.0, 0, 0], (model.GetNumberOfCells(), 1)))
    model.GetPointData().SetActiveVectors("flow")
    writer = vtkPolyDataWriter(file_name="in.vtk", header=f"SPACE={space}")
    writer.SetInputData(model)
    writer.Write()
    with Path("in.vtk").open("a") as file:
        np.savetxt(file, flow, header="VECTORS second double", comments="")
    after, _ = read_model(carried(TURNED, "in.vtk"), ".vtk")
    for name in ("flow", "shear", "second"):
        np.testing.assert_allclose(values_of(after.GetPointData(), name), (flow * signs) @ OBLIQUE * signs, atol=1e-6)
    np.testing.assert_allclose(values_of(after.GetPointData(), "colour"), flow, atol=1e-6)
    np.testing.assert_allclose(
        values_of(after.GetCellData(), "fibres")[0], ([1, 0, 0] * np.array(signs)) @ OBLIQUE * signs
    )


@pytest.mark.parametrize("side", ["fixed", "moving"])
@pytest.mark.parametrize("extension", MODEL_WRITERS)
def test_in_a_mirror_faces_and_normals_still_point_out(extension, side):
    write_model(vtkSphereSource(radius=9)(), Path(f"in{extension}"), "RAS")
    after = load_structure(carried(MIRRORED, f"in{extension}", None, "--to", side), role="fixed").data
    vertices, faces = arrays_of(after)
    outward = vertices - vertices.mean(axis=0)
    assert (np.linalg.det(outward[faces]) > 0).all()
    if extension != ".stl":
        normals = vtk_to_numpy(after.GetPointData().GetNormals())
        assert ((normals * outward).sum(axis=1) > 0.8 * np.linalg.norm(outward, axis=1)).all()


def test_in_a_mirror_strips_still_face_out_and_lines_keep_their_direction():
    sphere = vtkSphereSource(radius=9, theta_resolution=17, phi_resolution=12)()
    model = vtkStripper()(sphere)
    model.SetLines(polyline_model(POINTS, np.array([[3, 7]])).GetLines())
    write_model(model, Path("in.vtk"), "LPS")
    after, _ = read_model(carried(MIRRORED, "in.vtk"), ".vtk")
    vertices, faces = arrays_of(vtkTriangleFilter()(after))
    faces = faces[np.diff(np.sort(faces)).all(axis=1)]
    assert len(faces) == sphere.GetNumberOfPolys()
    assert (np.linalg.det((vertices - vertices.mean(axis=0))[faces]) > 0).all()
    assert vtk_to_numpy(after.GetLines().GetConnectivityArray()).tolist() == [3, 7]


def test_a_mirrored_registration_carries_a_model_into_place_facing_out():
    def lobes(points):
        return ball(points, [-6, 0, 0], 14) | ball(points, [8, 8, 0], 10) | ball(points, [-8, -4, 13], 8)

    sitk.WriteImage(oblique_image(lambda points: lobes(points * [-1, 1, 1]).astype(np.uint8)), "left.nrrd")
    sitk.WriteImage(oblique_image(lambda points: lobes(points - [2, 1, 0]).astype(np.uint8)), "right.nrrd")
    write_model(tumour := vtkSphereSource(radius=3, center=(-8, 8, 0))(), Path("tumour.stl"), "LPS")
    assert main(["shape", "left.nrrd", "right.nrrd", "--mirror", "--output", "result"]) == 0
    assert main(["apply", "result", "tumour.stl", "--output", "carried"]) == 0
    vertices, faces = arrays_of(read_model(Path("carried/tumour.stl"), ".stl")[0])
    assert len(faces) == tumour.GetNumberOfPolys()
    assert np.linalg.norm(vertices.mean(axis=0) - [10, 9, 0]) < 1
    assert (np.linalg.det((vertices - vertices.mean(axis=0))[faces]) > 0).all()


@pytest.mark.parametrize("extension", [".hdf", ".hd5", ".mat", ".xfm"])
def test_a_transform_is_known_by_any_extension_that_itk_writes(extension):
    sitk.WriteTransform(to_itk(TURNED), f"turn{extension}")
    np.savetxt("points.xyz", POINTS)
    assert main(["apply", f"turn{extension}", "points.xyz", "--output", "out.xyz"]) == 0
    np.testing.assert_allclose(np.loadtxt("out.xyz"), TURNED.to_fixed(POINTS), atol=1e-4)


@pytest.mark.parametrize("form", ["ascii", "binary_big_endian"])
def test_a_ply_file_keeps_every_property_and_comment(form):
    header = f"ply\nformat {form} 1.0\ncomment TextureFile skin.png\nelement vertex 4\n"
    header += "".join(f"property double {name}\n" for name in ("x", "y", "z", "quality"))
    header += "element face 2\nproperty list uchar uchar vertex_indices\nproperty uchar region\nend_header\n"
    rows, faces = np.column_stack([POINTS[:4], [0.5, 1.5, 2.5, 3.5]]), [[4, 0, 1, 2, 3, 7], [3, 0, 1, 3, 9]]
    text = "".join(" ".join(map(str, row)) + "\n" for row in [*rows.tolist(), *faces]).encode()
    Path("in.ply").write_bytes(
        header.encode() + (text if form == "ascii" else rows.astype(">f8").tobytes() + bytes(faces[0] + faces[1]))
    )
    content = carried(MIRRORED, "in.ply").read_bytes()
    assert content.startswith(header.encode())
    assert content.endswith(
        b"4 3 2 1 0 7\n3 3 1 0 9\n" if form == "ascii" else bytes([4, 3, 2, 1, 0, 7, 3, 3, 1, 0, 9])
    )
    for path in (Path("out-in.ply"), carried(MIRRORED, "in.ply", "out.vtp")):
        after, _ = read_model(path, path.suffix)
        np.testing.assert_allclose(vertices_of(after), MIRRORED.to_fixed(POINTS[:4]), atol=1e-6)
        assert values_of(after.GetPointData(), "quality").tolist() == [0.5, 1.5, 2.5, 3.5]


def test_an_obj_file_keeps_its_colours_groups_and_materials():
    vertices = "".join(f"v {x} {y} {z} 0.25 0.5 1\n" for x, y, z in POINTS[:3])
    Path("in.obj").write_text(f"mtllib skin.mtl\n{vertices}vn 1 0 0\ng lobe\nusemtl red\nf 1//1 2//1 -1//-1\n")
    lines = carried(TURNED, "in.obj").read_text().splitlines()
    assert [lines[0], *lines[5:]] == ["mtllib skin.mtl", "g lobe", "usemtl red", "f 1//1 2//1 -1//-1"]
    expected = np.column_stack([TURNED.to_fixed(POINTS[:3]), [[0.25, 0.5, 1]] * 3])
    np.testing.assert_allclose(np.loadtxt(lines[1:4], usecols=range(1, 7)), expected, atol=1e-6)
    np.testing.assert_allclose(np.loadtxt(lines[4:5], usecols=range(1, 4)), OBLIQUE[0], atol=1e-6)


def test_a_nan_vertex_is_left_out_of_a_registration_and_stays_nan_when_carried():
    model = vtkSphereSource(radius=9)()
    whole, faces = arrays_of(model)
    model.GetPoints().SetPoint(7, np.nan, 0, 0)
    write_model(model, Path("in.vtp"), "LPS")
    structure = load_structure("in.vtp", role="moving")
    vertices, kept = arrays_of(structure.data)
    np.testing.assert_array_equal(vertices[kept], whole[faces[(faces != 7).all(axis=1)]])
    assert "at 1 of its points" in structure.notes[0]
    after = vertices_of(read_model(carried(BENT, "in.vtp"), ".vtp")[0])
    assert np.isnan(after[7]).all()
    np.testing.assert_allclose(np.delete(after, 7, axis=0), BENT.to_fixed(vertices), atol=1e-3)


@pytest.fixture(params=["spline.tfm", "composite.h5", "field.h5", "field.nrrd", "field.nii.gz", "ras field.nii"])
def foreign(request):
    """A file of another program, and its transform."""
    grid = oblique_image(lambda points: points[..., 0], (30, 30, 30), (4, 4, 4))
    transform = sitk.BSplineTransformInitializer(grid, [3, 3, 3])
    transform.SetParameters(np.random.default_rng(0).uniform(-9, 9, transform.GetNumberOfParameters()))
    if request.param == "composite.h5":
        transform = sitk.CompositeTransform([transform, sitk.Euler3DTransform((0, 0, 0), 2.5, 0, 0)])
    if "field" in request.param:
        geometry = grid.GetSize(), grid.GetOrigin(), grid.GetSpacing(), grid.GetDirection()
        field = sitk.TransformToDisplacementField(to_itk(BENT), sitk.sitkVectorFloat64, *geometry)
        transform = sitk.DisplacementFieldTransform(sitk.Image(field))
    if request.param.endswith((".tfm", ".h5")):
        sitk.WriteTransform(transform, request.param)
    else:
        sitk.WriteImage(field, request.param)
    if request.param.startswith("ras"):  # this intent says that the vectors are in RAS
        stored = nibabel.load(request.param, mmap=False)
        stored.header.set_intent("displacement vector")
        nibabel.Nifti1Image(stored.get_fdata() * [-1, -1, 1], stored.affine, stored.header).to_filename(request.param)
    return request.param, transform


def test_any_itk_transform_carries_points_and_images_both_ways(foreign):
    name, transform = foreign

    def through(points):
        return np.array([transform.TransformPoint(point) for point in points.reshape(-1, 3).tolist()])

    np.savetxt("points.txt", POINTS)
    sitk.WriteImage(oblique_image(lambda points: points), "places.nrrd")
    sitk.WriteImage(reference := oblique_image(lambda points: points[..., 0], (9, 9, 5)), "reference.nrrd")
    places, voxels = voxel_positions(reference).reshape(-1, 3), {}
    for side in ("fixed", "moving"):
        words = f"points.txt places.nrrd --reference reference.nrrd --to {side} --output {side}".split()
        assert main(["apply", name, *words]) == 0
        voxels[side] = sitk.GetArrayFromImage(sitk.ReadImage(f"{side}/places.nrrd")).reshape(-1, 3)
    np.testing.assert_allclose(np.loadtxt("moving/points.txt"), through(POINTS), atol=1e-4)
    np.testing.assert_allclose(through(np.loadtxt("fixed/points.txt")), POINTS, atol=2e-3)
    np.testing.assert_allclose(voxels["fixed"], through(places), atol=1e-3)
    np.testing.assert_allclose(through(voxels["moving"]), places, atol=0.05)
    with pytest.raises(InputError, match="bends space"):
        load_initial_transform(name, "LPS")


def test_a_point_that_a_field_never_reaches_is_refused_and_such_a_voxel_is_empty(capsys):
    field = sitk.GetImageFromArray(np.tile([5.0, 0, 0], (20, 20, 20, 1)), isVector=True)
    sitk.WriteImage(field, "field.nrrd")
    np.savetxt("points.txt", [[2, 5, 5]])
    assert main(["apply", "field.nrrd", "points.txt", "--output", "out"]) == 2
    assert "no inverse at 1 of the points" in capsys.readouterr().err
    sitk.WriteImage(sitk.GetImageFromArray(np.ones((9, 9, 9), np.uint8)), "mask.nrrd")
    assert (
        main(["apply", "field.nrrd", "mask.nrrd", "--to", "moving", "--reference", "mask.nrrd", "--output", "out"]) == 0
    )
    assert sitk.GetArrayFromImage(sitk.ReadImage("out/mask.nrrd"))[4, 4].tolist() == [0] * 5 + [1] * 4


def test_an_image_that_is_no_field_is_refused_as_a_transform(capsys):
    sitk.WriteImage(sitk.JoinSeries([image_of(BLOCK), image_of(OTHER), image_of(BLOCK)]), "series.nii")
    assert main(["apply", "series.nii", "series.nii", "--output", "out"]) == 2
    assert "not a displacement field" in capsys.readouterr().err


def test_a_misspelt_number_in_an_obj_file_is_refused(capsys):
    Path("in.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0.2-6\nf 1 2 3\n")
    write_transform(TURNED, Path("transform.h5"))
    assert main(["apply", "transform.h5", "in.obj", "--output", "out.obj"]) == 2
    assert "in.obj cannot be read" in capsys.readouterr().err
    assert not Path("out.obj").exists()
