"""Models, curves and bare points, in files and in memory."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import cKDTree
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkFiltersSources import vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from anatreg import space
from anatreg.errors import InputError
from anatreg.files.inputs import load_structure
from anatreg.geometry.polylines import graph_as_given
from anatreg.geometry.triangles import vertices_of

FORMATS = [".stl", ".ply", ".obj", ".vtk", ".vtp"]
SIGNS = {"": [1, 1, 1], "LPS": [1, 1, 1], "RAS": [-1, -1, 1]}
SWC = "# a fork\n1 1 0 0 0 2 -1\n2 3 0 0 10 1.5 1\n4 3 -5 0 20 1 2\n3 3 5 1 20 0.5 2\n"


def ball():
    return vtkSphereSource(center=(10, 20, 30), radius=5, theta_resolution=20, phi_resolution=20)()


def saved_ball(path, declared="", binary=True):
    """Notes the coordinate system where Slicer does."""
    model, extension = ball(), path.suffix.lower()
    note = f"3D Slicer output. SPACE={declared}" if declared else "From elsewhere"
    if extension == ".vtp" and declared:
        field = vtkStringArray(name="SPACE")
        field.InsertNextValue(declared)
        model.GetFieldData().AddArray(field)
    writers = [vtkSTLWriter, vtkPLYWriter, vtkOBJWriter, vtkPolyDataWriter, vtkXMLPolyDataWriter]
    writer = writers[FORMATS.index(extension)](file_name=str(path.with_suffix(extension)))
    if extension in (".stl", ".ply", ".vtk"):
        writer.SetFileType(2 if binary else 1)
        (writer.AddComment if extension == ".ply" else writer.SetHeader)(note)
    writer.SetInputData(model)
    writer.Write()
    path.with_suffix(extension).rename(path)  # the PLY writer insists on lower case
    if extension == ".obj":
        path.write_bytes(f"# {note}\n".encode() + path.read_bytes())
    return path


def loaded(source, **options):
    return load_structure(source, role="fixed", **options).data


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("declared", SIGNS)
@pytest.mark.parametrize("extension", FORMATS)
def test_a_model_is_lps_unless_its_file_says_ras(tmp_path, extension, declared, binary):
    model = loaded(saved_ball(tmp_path / f"Côté droit{extension.upper()}", declared, binary))
    assert model.GetNumberOfPolys() == ball().GetNumberOfPolys()
    assert cKDTree(vertices_of(ball()) * SIGNS[declared]).query(vertices_of(model))[0].max() < 1e-3


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("share", [0, 0.003, 0.2, 0.55])
@pytest.mark.parametrize("extension", [".stl", ".ply", ".vtk", ".vtp"])
def test_a_model_cut_short_is_refused(tmp_path, capfd, extension, share, binary):
    path = saved_ball(tmp_path / f"cut{extension}", binary=binary)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"cut\{extension} (cannot be read: \w|is empty)"):
        loaded(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("order", ["little", "big"])
def test_a_binary_ply_of_mixed_polygons_is_read_only_if_whole(tmp_path, order):
    header = f"ply\nformat binary_{order}_endian 1.0\nelement vertex 5\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 2\nproperty list uchar uchar vertex_indices\nend_header\n"
    corners = np.arange(15, dtype=np.dtype("f4").newbyteorder(order))
    content = header.encode() + corners.tobytes() + bytes([4, 0, 1, 2, 3, 3, 0, 1, 4])
    (tmp_path / "whole.ply").write_bytes(content)
    (tmp_path / "cut.ply").write_bytes(content[:-3])
    assert loaded(tmp_path / "whole.ply").GetNumberOfPolys() == 2
    with pytest.raises(InputError, match="cut short"):
        loaded(tmp_path / "cut.ply")


def test_a_huge_model_is_refused_from_its_header(tmp_path):
    path = tmp_path / "huge.ply"
    path.write_text("ply\nformat ascii 1.0\nelement vertex 900000000\nproperty float x\nend_header\n")
    with pytest.raises(InputError, match="900,000,000 points, past the limit"):
        loaded(path)


def test_a_model_in_ras_is_turned_with_its_normals_and_the_callers_is_left_alone():
    given = ball()
    model = loaded(given, space="RAS")
    np.testing.assert_allclose(vertices_of(model), vertices_of(ball()) * SIGNS["RAS"])
    np.testing.assert_allclose(model.GetPointData().GetNormals(), (vertices_of(model) - [-10, -20, 30]) / 5, atol=1e-5)
    model.GetPolys().Reset()
    np.testing.assert_array_equal(vertices_of(given), vertices_of(ball()))
    assert given.GetNumberOfPolys() == ball().GetNumberOfPolys()


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.zeros((0, 3)), "is empty"),
        (np.ones((50, 3)), "too few distinct points"),
        (np.ones((3, 50)), r"shape \(N, 3\), not \(3, 50\)"),
        (np.r_[np.eye(3), [[1, np.nan, 2]]], "NaN"),
        ({"x": 1}, "numbers"),
    ],
)
def test_bad_points_are_refused_by_their_role(points, cause):
    with pytest.raises(InputError, match=f"The fixed point array .*{cause}"):
        loaded(points)


def test_an_unknown_space_is_refused():
    with pytest.raises(InputError, match="'LPS' or 'RAS', not 'RAI'"):
        loaded(vertices_of(ball()), space="RAI")


def test_a_placement_changes_space_as_its_points_do():
    random = np.random.default_rng(0)
    matrix, point = np.r_[random.normal(size=(3, 4)), [[0, 0, 0, 1]]], random.normal(size=3)
    expected = space.flip_points((matrix @ [*point, 1])[:3])
    np.testing.assert_allclose((space.flip_placement(matrix) @ [*point, 1])[:3], expected)


@pytest.mark.parametrize("text", [SWC, "\ufeff" + SWC.replace("\n", "\r\n\r\n").replace(" ", "\t")])
def test_an_swc_tree_keeps_its_links_and_radii(tmp_path, text):
    (tmp_path / "tree.swc").write_bytes(text.encode())
    tree = graph_as_given(loaded(tmp_path / "tree.swc"))
    assert tree.edges.tolist() == [[0, 1], [1, 2], [1, 3]]
    assert (tree.positions[3].tolist(), tree.radii.tolist()) == ([5, 1, 20], [2, 1.5, 1, 0.5])


@pytest.mark.parametrize(
    ("line", "cause"), [("5 3 1 1", "Line 6 of"), ("5 3 1 1 1 1 9", "names point 9"), ("2 3 1 1 1 1 1", "same number")]
)
def test_a_damaged_swc_tree_is_refused(tmp_path, line, cause):
    (tmp_path / "tree.swc").write_text(SWC + line)
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path / "tree.swc")


@pytest.mark.parametrize(("kind", "lines"), [("Curve", 30), ("ClosedCurve", 40), ("Fiducial", 0)])
def test_markups_pass_through_their_placed_points(tmp_path, kind, lines):
    placed = np.array([[1, 2, 3], [11, 4, 3], [15, 14, 6], [2, 20, 9]])
    points = [{"position": point} for point in placed.tolist()]
    points.append({"position": [0, 0, 900], "positionStatus": "undefined"})
    path = tmp_path / "curve.mrk.json"
    path.write_text(json.dumps({"markups": [{"type": kind, "coordinateSystem": "RAS", "controlPoints": points}]}))
    model = loaded(path)
    assert model.GetNumberOfLines() == lines
    assert cKDTree(vertices_of(model)).query(placed * SIGNS["RAS"])[0].max() < 1e-4
    assert vertices_of(model)[:, 2].max() < 12


@pytest.mark.parametrize("extension", [".vtk", ".vtp", ".vtu", ".ply", ".stl", ".dcm", ".nii", ".nrrd"])
def test_bytes_that_are_no_such_file_are_refused_by_name(tmp_path, extension):
    (tmp_path / f"noise{extension}").write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(InputError, match=rf"noise\{extension} cannot be read: \w"):
        loaded(tmp_path / f"noise{extension}")


def test_threads_that_read_at_once_each_hear_of_their_own_file(tmp_path):
    whole, cut = saved_ball(tmp_path / "whole.vtk", binary=False), tmp_path / "cut.vtk"
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    with ThreadPoolExecutor(4) as pool:
        reads = [pool.submit(loaded, path) for path in [whole, cut] * 100]
    assert [type(read.exception()) for read in reads] == [type(None), InputError] * 100
