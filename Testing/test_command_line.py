"""`anatreg vessels`, `shape` and `demo`: exit statuses, outputs and refusals."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from small_anatomy import TREE, ball, bend, listing, oblique_image, write_trees

from anatreg.cli import main
from anatreg.files.carrying.models import write_model
from anatreg.geometry.polylines import polyline_model

OUTPUTS = ["error_grid.nrrd", "overlay.png", "report.json", "transform.h5"]
TREES = "vessels moving.vtp fixed.vtp"


@pytest.fixture(autouse=True)
def in_a_folder_with_trees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_trees(tmp_path)


def report_in(folder):
    return json.loads((folder / "report.json").read_text("utf-8"))


def test_a_good_alignment_exits_with_0_and_its_transform_takes_fixed_to_moving(tmp_path):
    moving, fixed = TREE.positions[::20], bend(TREE.positions[::20])
    np.savetxt("moving.csv", moving * [-1, -1, 1], delimiter=",", header="r,a,s", comments="")
    np.savetxt("fixed.csv", fixed, delimiter=";", header="l;p;s", comments="")
    landmarks = "--moving-landmarks moving.csv --fixed-landmarks fixed.csv"
    assert main([*f"{TREES} {landmarks} --output".split(), "Résultat 1"]) == 0
    folder = tmp_path / "Résultat 1"
    assert sorted(listing(folder)) == OUTPUTS
    transform, report = sitk.ReadTransform(str(folder / "transform.h5")), report_in(folder)
    assert np.linalg.norm([transform.TransformPoint(point) for point in fixed.tolist()] - moving, axis=1).mean() < 1
    assert report["before"]["landmark_error"] == pytest.approx(np.linalg.norm(moving - fixed, axis=1).mean())
    assert report["after"]["landmark_error"] < 1


def test_a_failed_alignment_exits_with_3_and_is_kept_for_inspection(tmp_path):
    noise = np.random.default_rng(0).uniform(-90, 90, (500, 3))
    write_model(polyline_model(noise, np.empty(0)), tmp_path / "noise.vtp", "LPS")
    assert main(["vessels", "moving.vtp", "noise.vtp", "--stop-at", "rigid", "--output", "out"]) == 3
    assert sorted(listing(tmp_path / "out")) == OUTPUTS
    assert report_in(tmp_path / "out")["verdict"] == "failed"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("vessels moving.vtp absent.vtp --output new/out", "absent.vtp cannot be read"),
        ("shape scan.nrrd fixed.vtp --output new/out", "scan.nrrd looks like a grey-value scan"),
        (f"{TREES} --moving-landmarks fixed.vtp --output new/out", "give the fixed landmarks too"),
        (f"{TREES} --pair-by-name --output new/out", "no segments to pair by name"),
        (f"{TREES} --stiffness nan --output new/out", "stiffness must be"),
        (f"{TREES} --output fixed.vtp --overwrite", "is a file"),
        (f"{TREES} --output earlier", "already holds a result"),
        (f"{TREES} --output {'n' * 300}", "cannot be written to"),
        (f"train --generated 1 --output {'t' * 300}", "cannot be written to"),
    ],
    ids=lambda text: text[-40:],
)
def test_bad_input_exits_with_2_in_one_line_and_writes_nothing(tmp_path, capfd, words, cause):
    sitk.WriteImage(oblique_image(lambda points: np.random.default_rng(0).normal(size=points.shape[:3])), "scan.nrrd")
    (tmp_path / "earlier").mkdir()
    (tmp_path / "earlier/transform.h5").write_text("precious")
    before = listing(tmp_path)
    assert main(words.split()) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert cause in message
    assert listing(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_nothing(tmp_path, monkeypatch, number):
    before = listing(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(number))
    assert main([*TREES.split(), "--stop-at", "rigid", "--output", "new/out"]) == 130
    assert listing(tmp_path) == before


@pytest.mark.parametrize(
    "words",
    [
        "--help",
        "apply --help",
        "batch --help",
        "register --help",
        "demo --help",
        "shape a",
        f"{TREES} --output fixed.vtp",
    ],
)
def test_help_and_bad_arguments_load_no_heavy_package(words):
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "anatreg", *words.split()], capture_output=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    assert run.returncode == (0 if "--help" in words else 2)
    assert "anatreg.cli" in loaded
    assert not loaded & {"torch", "numpy", "SimpleITK", "vtkmodules"}


def test_segments_pair_by_name_whatever_their_labels_and_strangers_are_left_out(tmp_path):
    def save(name, balls):
        image = oblique_image(lambda points: sum(label * ball(points, *shape) for label, *shape in balls.values()))
        for number, (segment, (label, *_)) in enumerate(balls.items()):
            for key, value in {"ID": f"S{number}", "Name": segment, "LabelValue": label, "Layer": 0}.items():
                image.SetMetaData(f"Segment{number}_{key}", str(value))
        sitk.WriteImage(image, name)

    save("a.seg.nrrd", {"Left": (1, [12, 0, 0], 11), "right": (2, [-12, 0, 0], 8)})
    save("b.seg.nrrd", {"RIGHT": (1, [-12, -5, 0], 8), "left": (5, [12, -5, 0], 11), "other": (2, [0, 15, 0], 8)})
    main(["shape", "a.seg.nrrd", "b.seg.nrrd", "--pair-by-name", "--stop-at", "rigid", "--output", "out"])
    assert report_in(tmp_path / "out")["paired_segments"] == ["Left", "right"]
    assert sitk.ReadTransform("out/transform.h5").TransformPoint((-12, -5, 0)) == pytest.approx((-12, 0, 0), abs=1)


def test_the_demo_aligns_its_examples_and_draws_them(tmp_path):
    assert main(["demo"]) == 0
    for kind, mask in (("vessels", ""), ("shape", ""), ("register", "/portal vein")):
        folder = tmp_path / "anatreg-demo" / kind
        report = report_in(folder)
        assert report["after"]["landmark_error"] < report["before"]["landmark_error"] / 4
        with Image.open(folder / "overlay.png") as picture:
            assert np.asarray(picture).std() > 10
        assert sitk.GetArrayFromImage(sitk.ReadImage(folder / f"demo-moving{mask}.nrrd")).any()
