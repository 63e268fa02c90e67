"""An atlas finds the true mean and modes, resumes, and leaves out what it cannot use."""

import csv
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import KDTree
from small_anatomy import listing
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersSources import vtkSphereSource

import anatreg
from anatreg.atlas import fitting, rounds
from anatreg.cli import main
from anatreg.errors import CancelledError, InputError
from anatreg.files.landmarks import load_landmarks
from anatreg.files.models import read_model
from anatreg.files.transforms import read_transform
from anatreg.files.whole import SCRATCH_PREFIX
from anatreg.geometry.triangles import arrays_of, vertices_of, volume_of
from anatreg.phantoms.cohort import DEVIATIONS, organ_cohort
from anatreg.procrustes import rigid_fit
from anatreg.space import flip_points
from anatreg.transform.folding import determinant_range
from anatreg.transform.warp import apply_affine

COHORT = organ_cohort(5, spacing=4)
AWKWARD = "=1+1 &amp; é"
NAMES = "a", "b", "c", "d", AWKWARD


@pytest.fixture(scope="module", autouse=True)
def small():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("anatreg.atlas.template.FACES", 4000)
        patch.setattr("anatreg.atlas.rounds.SAMPLE", 3)
        patch.setattr("anatreg.geometry.anatomy.SURFACE_SAMPLES", 3000)
        patch.setattr("anatreg.files.error_grid.VOXELS", 500)
        yield


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subjects")
    for number, mask in enumerate(COHORT.masks):
        sitk.WriteImage(mask, folder / f"{number}.nrrd")
    (folder / "junk.nrrd").write_text("not an image")
    return {name: folder / f"{number}.nrrd" for number, name in enumerate(NAMES)} | {"junk": folder / "junk.nrrd"}


@pytest.fixture(scope="module")
def run(subjects, tmp_path_factory):
    """Stopped in its last stage and resumed with the subjects reversed. Each fit is noted with its template."""
    folder, fits = tmp_path_factory.mktemp("run") / "atlas", []

    def noted(subject, template, **more):
        fits.append((subject.name, template.vertices.tobytes()))
        return fitting.fit(subject, template, **more)

    def stop(stage, done):
        if stage == "Registering each subject" and done > 0.7:
            raise CancelledError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rounds, "fit", noted)
        with pytest.raises(CancelledError):
            anatreg.build_atlas(dict(reversed(subjects.items())), folder, progress=stop)
        stopped = folder.with_name("stopped"), len(fits)
        shutil.copytree(folder, stopped[0])
        (next(folder.glob("*/*/results")) / f"{SCRATCH_PREFIX}of-a-killed-worker").mkdir()
        return anatreg.build_atlas(subjects, folder), fits, stopped


@pytest.fixture
def atlas(run):
    return run[0]


@pytest.fixture
def copy(atlas, tmp_path):
    atlas.save(tmp_path / "atlas")
    return tmp_path / "atlas"


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_stopped_run_resumes_in_any_order_and_repeats_no_work(run):
    atlas, fits, (stopped, count) = run
    assert [path.name for path in stopped.iterdir()] == ["unfinished-atlas"]
    assert 0 < len(fits) - count < len(NAMES) and len(set(fits)) == len(fits)
    assert not (atlas.folder / "unfinished-atlas").exists()
    assert [(one / "transform.h5").exists() for one in (atlas.folder / "results").iterdir()] == [True] * len(NAMES)


def test_the_template_is_the_true_mean_and_no_subject(atlas):
    truth, ours = vertices_of(COHORT.mean), vertices_of(atlas.template)
    on_truth = truth[KDTree(COHORT.vertices[0]).query(vertices_of(atlas.mesh(0)))[1]]
    placed = apply_affine(rigid_fit(ours, on_truth, np.ones(len(ours))), ours)
    nearest_subject = np.linalg.norm(COHORT.scores * DEVIATIONS, axis=1).min()
    assert np.linalg.norm(placed - on_truth, axis=1).mean() < 0.6 * nearest_subject
    assert volume_of(*arrays_of(atlas.template)) == pytest.approx(volume_of(*arrays_of(COHORT.mean)), rel=0.03)
    assert np.linalg.norm(ours.mean(axis=0) - COHORT.vertices.mean(axis=(0, 1))) < 6


def test_three_known_modes_come_back(atlas):
    modes = atlas.modes
    correlations = np.corrcoef(COHORT.scores.T, modes.scores[atlas.kept, :3].T)[:3, 3:]
    assert (np.abs(np.diag(correlations)) > 0.9).all()
    assert modes.deviations[:3] == pytest.approx(DEVIATIONS, rel=0.3)
    assert modes.shares[:3].sum() > 0.95


def test_points_of_the_template_go_to_the_same_place_in_every_subject(atlas):
    carried = atlas.carry(vertices_of(atlas.template)[::20])
    same = KDTree(COHORT.vertices[0]).query(carried[0])[1]
    assert np.linalg.norm(carried[1:5] - COHORT.vertices[1:, same], axis=2).mean() < 3.5
    assert np.isnan(carried[5]).all()


def test_a_subjects_result_is_the_stored_fold_free_transform(atlas):
    result, points = atlas["b"], vertices_of(atlas.template)
    stored = read_transform(atlas.folder / "results/b/transform.h5")
    assert np.array_equal(result.to_fixed(points), stored.to_fixed(points))
    assert np.linalg.norm(result.to_fixed(points) - vertices_of(atlas.mesh(1)), axis=1).mean() < 1
    assert determinant_range(stored)[0] > 0.1 and result.quality.after.dice > 0.95


def test_a_bad_subject_is_reported_and_left_out(atlas):
    assert list(atlas.left_out) == ["junk"] and atlas.kept == [0, 1, 2, 3, 4]
    assert np.isnan(atlas.modes.scores[5]).all()
    with pytest.raises(InputError, match=r"junk\.nrrd cannot be read"):
        atlas[5]
    row = rows_of(atlas.folder / "subjects.csv")[5]
    assert (row["status"], row["mode_1"]) == ("left out", "") and "junk.nrrd" in row["reason"]


def test_the_files_hold_the_modes_and_rebuild_a_subject(atlas):
    mean = read_model(atlas.folder / "modes.vtp", ".vtp")[0]
    row, shape = rows_of(atlas.folder / "subjects.csv")[2], vertices_of(mean)
    for name in (f"mode_{one['mode']}" for one in rows_of(atlas.folder / "modes.csv")):
        shape += float(row[name]) * vtk_to_numpy(mean.GetPointData().GetArray(name))
    mesh = vertices_of(atlas.mesh("c"))
    assert np.abs(apply_affine(rigid_fit(shape, mesh, np.ones(len(mesh))), shape) - mesh).max() < 0.01


def test_names_stay_text_and_the_pages_links_lead_somewhere(atlas):
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, more: tags.append((tag, dict(more))), texts.append
    parser.feed((atlas.folder / "atlas.html").read_text("utf-8"))
    links = [more["href"] for tag, more in tags if tag == "a"]
    assert AWKWARD in texts and "junk" in texts
    assert len(links) >= len(NAMES) and all((atlas.folder / unquote(link)).is_file() for link in links)
    assert rows_of(atlas.folder / "subjects.csv")[4]["name"] == f"'{AWKWARD}"


def test_slicer_loads_the_template_and_the_meshes_in_place(atlas):
    pytest.importorskip("slicer", reason="needs slicer-core")
    from test_files_in_slicer import read_in_slicer

    for name, ours in (("template.vtp", atlas.template), ("meshes/a.vtp", atlas.mesh("a"))):
        node = read_in_slicer(atlas.folder / name, "vtkMRMLModelNode", "vtkMRMLModelStorageNode")
        assert np.allclose(flip_points(vertices_of(node.GetMesh())), vertices_of(ours), atol=1e-3)
        assert node.GetMesh().GetNumberOfPolys() == ours.GetNumberOfPolys()


def test_landmarks_go_to_every_subject_of_a_reopened_atlas(subjects, atlas, copy, monkeypatch):
    monkeypatch.setattr(rounds, "fit", None)
    points, path = vertices_of(atlas.template)[:2], copy / "marks.csv"
    path.write_text(
        "\n".join(["label,r,a,s", *(f"p{k},{x},{y},{z}" for k, (x, y, z) in enumerate(flip_points(points)))])
    )
    reopened = anatreg.build_atlas(subjects, copy)
    reopened.carry_landmarks(path)
    carried = load_landmarks(copy / "landmarks/d.csv", "fixed", "LPS")
    assert carried.labels == ["p0", "p1"] and np.allclose(carried.positions, atlas.carry(points)[3], atol=1e-4)
    table = [[row[axis] for axis in "lps"] for row in rows_of(copy / "landmarks.csv")]
    assert np.allclose(np.float64(table), atlas.carry(points)[:5].reshape(-1, 3), atol=1e-4)
    with pytest.raises(InputError, match="already exists"):
        reopened.carry_landmarks(path)


def test_another_atlas_is_replaced_only_when_asked_and_only_by_a_whole_one(subjects, atlas, copy):
    def stop(stage, done):
        raise CancelledError

    (copy / "notes.txt").write_text("the user's")
    (copy / "meshes/earlier.vtp").write_text("of an earlier subject")
    before = listing(copy)
    with pytest.raises(InputError, match="another atlas"):
        anatreg.build_atlas(subjects, copy, stiffness=2)
    with pytest.raises(InputError, match="is an input"):
        anatreg.build_atlas(sorted(copy.glob("meshes/*")), copy, overwrite=True)
    assert listing(copy) == before
    with pytest.raises(CancelledError):
        anatreg.build_atlas(subjects, copy, stiffness=2, overwrite=True, progress=stop)
    assert before.items() <= listing(copy).items()
    atlas.save(copy, overwrite=True)
    assert listing(copy) == listing(atlas.folder) | {"notes.txt": b"the user's"}


def test_a_stopped_run_does_not_bar_another_from_its_folder(atlas, tmp_path):
    (tmp_path / "unfinished-atlas/of-other-options").mkdir(parents=True)
    atlas.save(tmp_path)
    assert listing(tmp_path) == listing(atlas.folder)


def test_the_command_reopens_an_atlas_and_says_who_was_left_out(subjects, copy, tmp_path, capsys):
    files = [str(shutil.copy(path, tmp_path / f"{name}.nrrd")) for name, path in subjects.items()]
    (tmp_path / "marks.csv").write_text("l,p,s\n1,2,3")
    assert main(["atlas", *files, "--output", str(copy), "--landmarks", str(tmp_path / "marks.csv")]) == 3
    assert "junk: left out." in capsys.readouterr().out
    assert len(rows_of(copy / "landmarks.csv")) == len(NAMES)


def test_a_full_disk_stops_the_run_and_leaves_no_subject_out(subjects, run, monkeypatch):
    def full(*arguments, **more):
        raise OSError("The disk is full")

    monkeypatch.setattr(fitting, "write_result", full)
    with pytest.raises(OSError, match="disk is full"):
        anatreg.build_atlas(subjects, run[2][0])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["0.nrrd", "1.nrrd"], "at least 3 subjects, and got only: 0.nrrd, 1.nrrd"),
        (["0.nrrd", "1.nrrd", "1.nrrd"], "Two subjects have the name"),
        (["0.nrrd", "1.nrrd", "absent.nrrd"], "absent.nrrd cannot be read"),
        (["0.nrrd", "1.nrrd", "2.nrrd", "--workers", "0"], "at least 1"),
        (["0.nrrd", "1.nrrd", "2.nrrd", "--landmarks", "0.nrrd"], "build it first"),
        (["0.nrrd", "1.nrrd", "2.nrrd", "--output", ".", "--overwrite"], "meshes is not from an atlas"),
        (["0.nrrd", "1.nrrd", "junk.nrrd", "--workers", "1"], "junk.nrrd cannot be read"),  # found in a worker
    ],
)
def test_bad_input_gets_one_sentence_and_nothing_is_written(subjects, tmp_path, monkeypatch, capsys, words, cause):
    shutil.copytree(subjects["a"].parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "meshes").mkdir()
    monkeypatch.chdir(tmp_path)
    before = listing(tmp_path)
    assert main(["atlas", "--output", "out", *words]) == 2
    assert cause in (message := capsys.readouterr().err) and message.count("\n") == 1
    assert listing(tmp_path) == before


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([vertices_of(COHORT.mean)[start::9] for start in range(3)], "a mask or a mesh"),
        ([{name: vtkSphereSource()(), name * 2: vtkSphereSource()()} for name in "abc"], "same name in most"),
        ("one.nrrd", "one path"),
    ],
)
def test_subjects_that_make_no_atlas_are_refused_and_leave_no_scratch(given, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InputError, match=cause):
        anatreg.build_atlas(given)
    assert not listing(tmp_path)
