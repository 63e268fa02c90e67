"""Outputs appear whole or not at all, and exports keep names as text."""

import csv
import errno
import signal
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from small_anatomy import TREE, bend, listing, oblique_image, strong_warp
from vtkmodules.vtkFiltersSources import vtkSphereSource

import anatreg
from anatreg.files.carrying.images import write_image
from anatreg.files.carrying.models import MODEL_WRITERS, write_model
from anatreg.files.exports import table_rows, write_html, write_table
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
    if path.suffix == ".h5":
        write_transform(strong_warp(), path)
    elif path.suffix in MODEL_WRITERS:
        write_model(vtkSphereSource(theta_resolution=40, phi_resolution=40)(), path, "LPS")
    else:
        write_image(oblique_image(lambda points: points[..., 0].astype(np.float32)), path)


@pytest.mark.parametrize("missing", [0.9, 0.01])
@pytest.mark.parametrize("extension", [".h5", ".nrrd", ".nii", ".nii.gz", ".mha", *MODEL_WRITERS])
def test_no_writer_passes_off_a_file_that_was_cut_short(tmp_path, extension, missing):
    write_one(whole := tmp_path / f"whole{extension}")
    with (
        pytest.raises(OSError, match=f"cut{extension} could not be written"),
        room_for(int(whole.stat().st_size * (1 - missing))),
        whole_file(tmp_path / f"new/cut{extension}") as staged,
    ):
        write_one(staged)
    assert list(tmp_path.iterdir()) == [whole]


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
