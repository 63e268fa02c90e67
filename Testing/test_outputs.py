"""Outputs appear whole or not at all, and exports keep names as text."""

import csv
import errno
import shutil
import signal
from contextlib import contextmanager
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from small_anatomy import TREE, bend, listing, oblique_image, strong_warp
from vtkmodules.vtkFiltersSources import vtkSphereSource

import anatreg
from anatreg.errors import InputError
from anatreg.files.carrying.models import MODEL_WRITERS, write_model
from anatreg.files.exports import table_rows, write_html, write_table
from anatreg.files.images import write_image
from anatreg.files.outputs import read_report
from anatreg.files.report import report_of
from anatreg.files.transforms import write_transform
from anatreg.files.whole import whole_file, whole_files

NAMES = "transform", "picture", "report"
AWKWARD = '=HYPERLINK("x"), <script>é'


@pytest.fixture(scope="module")
def result():
    return anatreg.register_vessels(TREE.positions, bend(TREE.positions), stop_at="affine")


@contextmanager
def room_for(size):
    """As a full disk does, this fails any write past `size` bytes."""
    resource = pytest.importorskip("resource")
    usual, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)


def write_all(folder, text):
    with whole_files(folder, NAMES) as staging:
        for name in NAMES:
            (staging / name).write_text(text)


def write_one(path):
    if path.suffix in MODEL_WRITERS:
        write_model(vtkSphereSource(theta_resolution=40, phi_resolution=40)(), path, "LPS")
    else:
        write_image(oblique_image(lambda points: points[..., 0].astype(np.float32)), path)


@pytest.mark.parametrize("missing", [0.9, 0.01])
@pytest.mark.parametrize("extension", [".nrrd", ".nii", ".nii.gz", ".mha", *MODEL_WRITERS])
def test_no_writer_passes_off_a_file_that_was_cut_short(tmp_path, extension, missing):
    write_one(whole := tmp_path / f"whole{extension}")
    with (
        pytest.raises(OSError, match=f"cut{extension} could not be written"),
        room_for(int(whole.stat().st_size * (1 - missing))),
        whole_file(tmp_path / f"new/cut{extension}") as staged,
    ):
        write_one(staged)
    assert list(tmp_path.iterdir()) == [whole]


def test_a_transform_is_not_begun_on_a_full_disk(tmp_path, monkeypatch):
    write_transform(strong_warp(), whole := tmp_path / "whole.h5")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=whole.stat().st_size - 1))
    with pytest.raises(OSError, match="disk is full"):
        write_transform(strong_warp(), tmp_path / "cut.h5")
    assert list(tmp_path.iterdir()) == [whole]


@pytest.mark.parametrize("names", [NAMES, NAMES[-1:], ("another", *NAMES[-1:])])
@pytest.mark.parametrize("folder", [".", "new"])
def test_of_two_runs_into_one_folder_the_slower_is_refused_and_the_other_is_kept(tmp_path, folder, names):
    with pytest.raises(InputError, match="Another run"), whole_files(tmp_path / folder, names, False) as staging:
        for name in names:
            (staging / name).write_text("slower")
        write_all(tmp_path / folder, "quicker")
    assert listing(tmp_path / folder) == dict.fromkeys(NAMES, b"quicker")


def test_saving_does_not_replace_a_result_that_appears_meanwhile(tmp_path, result, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: (tmp_path / "report.json").write_text("the other run's"))
    with pytest.raises(InputError, match="Another run"):
        result.save(tmp_path)
    assert listing(tmp_path) == {"report.json": b"the other run's"}


def test_a_result_takes_nan_points_and_tensors_that_need_gradients(result):
    points = np.array([TREE.positions[5], [np.nan, 0, 0], [0, np.inf, 0]])
    for method in (result.to_fixed, result.to_moving, result.expected_error, result.error_bound):
        values = method(torch.tensor(points, requires_grad=True))
        np.testing.assert_array_equal(values[0], method(points[0]))
        assert np.isfinite(values[0]).all() and np.isnan(values[1:]).all()
    with pytest.raises(InputError, match="real numbers"):
        result.to_fixed(np.ones((1, 3), complex))


def test_a_full_disk_leaves_the_earlier_result_and_no_new_folder(tmp_path, result):
    result.save(tmp_path / "earlier")
    before = listing(tmp_path)
    for folder in ("earlier", "new/deeper"):
        with pytest.raises(OSError, match="could not be written"), room_for(5000):
            result.save(tmp_path / folder, overwrite=True)
    assert listing(tmp_path) == before


@pytest.mark.parametrize("interruption", [KeyboardInterrupt(), OSError(errno.EBUSY, "Busy")])
@pytest.mark.parametrize("moves", range(1, 2 * len(NAMES) + 1))
def test_an_overwrite_is_never_a_mixture_and_is_undone_if_interrupted(tmp_path, monkeypatch, moves, interruption):
    write_all(tmp_path, "old")
    (tmp_path / "notes").write_text("the user's")
    before, replace, states = listing(tmp_path), Path.replace, []

    def watched_replace(source, target):
        replace(source, target)
        states.append({name: (tmp_path / name).read_text() for name in NAMES if (tmp_path / name).exists()})
        if len(states) == moves:
            raise interruption

    monkeypatch.setattr(Path, "replace", watched_replace)
    with pytest.raises(type(interruption)):
        write_all(tmp_path, "new")
    assert listing(tmp_path) == before
    for state in states:  # each is what a kill at that moment would leave
        assert len(set(state.values())) <= 1
        assert "report" not in state or len(state) == len(NAMES)


def test_the_table_lists_the_measures_that_apply(result):
    header, *rows = table_rows(report_of(result))
    figures = {name: after for name, _, after in rows}
    assert header == ["Measure", "Before", "After"]
    assert float(figures["Mean distance (mm)"]) == pytest.approx(result.quality.after.mean_surface_distance, rel=0.01)
    assert not any("Dice" in name or "landmarks" in name for name in figures)


def test_a_name_is_not_a_formula_in_the_table(tmp_path, result):
    write_table(tmp_path / "table.csv", report_of(result) | {"moving": AWKWARD})
    assert ["Moving", "", f"'{AWKWARD}"] in csv.reader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())


def test_the_page_holds_its_pictures_and_shows_names_as_text(tmp_path, result):
    write_html(tmp_path / "page.html", report_of(result) | {"moving": AWKWARD}, {AWKWARD: b"\x89PNG"})
    parser, tags, texts = HTMLParser(), {}, []
    parser.handle_starttag, parser.handle_data = tags.__setitem__, texts.append
    parser.feed((tmp_path / "page.html").read_text("utf-8"))
    assert texts.count(AWKWARD) == 2
    assert "script" not in tags
    assert dict(tags["img"]) == {"alt": AWKWARD, "src": "data:image/png;base64,iVBORw=="}


def test_the_page_shows_pose_mirror_and_the_initial_transform(tmp_path, result):
    options, start = replace(result.options, pose="keep", mirror=True), np.diag([-1.0, 1, 1, 1])
    write_html(tmp_path / "report.html", report_of(replace(result, options=options, initial_affine=start)), {})
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<dt>Pose</dt><dd>keep</dd><dt>Mirror</dt><dd>True</dd>" in page
    assert "<dd>-1 0 0 0; 0 1 0 0; 0 0 1 0; 0 0 0 1</dd>" in page


def test_a_report_that_release_0_3_wrote_is_exported_and_all_its_keys_are_still_written(tmp_path, result):
    earlier, today = read_report(Path(__file__).with_name("release_0_3")), report_of(result)
    write_html(tmp_path / "report.html", earlier, {})
    assert "<td>4.35</td><td>0.0105</td>" in (tmp_path / "report.html").read_text("utf-8")
    assert earlier.keys() - today.keys() == {"fingerprint"}
    for group in ("before", "after", "settings", "seconds"):
        assert earlier[group].keys() <= today[group].keys()
