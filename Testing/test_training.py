"""Training, and the command that runs it."""

import argparse
import csv
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from anatreg.commands import train as command
from anatreg.errors import CancelledError, InputError
from anatreg.network.recipes import RECIPES
from anatreg.network.shapes import generated_shape
from anatreg.network.training import TrainingPlan, train
from anatreg.network.weights import read_weights
from anatreg.progress import silent

CPU = torch.device("cpu")
SHAPES = [("wedge", generated_shape(np.random.default_rng(0), "wedge"))]


@pytest.fixture(autouse=True)
def few_points(monkeypatch):
    for name, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, name, replace(recipe, points=(64, 64), batch=(6, 6)))


@pytest.fixture
def labels(tmp_path):
    z, y, x = np.ogrid[-16:16, -16:16, -32:32]
    voxels = sum(label * ((x - at) ** 2 + 2 * y**2 + 3 * z**2 < 200) for label, at in ((1, -16), (2, 16)))
    sitk.WriteImage(sitk.GetImageFromArray(voxels.astype(np.uint8)), tmp_path / "labels.nrrd")
    return tmp_path / "labels.nrrd"


def run(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args([*map(str, words), "--device", "cpu", "--full-precision"]), silent)


@pytest.mark.parametrize(("architecture", "steps", "figure"), [("paper", 80, "chamfer"), ("matching", 25, "error")])
def test_training_improves_on_pairs_that_it_has_not_seen(tmp_path, architecture, steps, figure):
    def final(steps):
        plan = TrainingPlan(architecture, steps, (0.4,), mixed_precision=False)
        return train(SHAPES, plan, tmp_path, device=CPU).record["curve"][-1]

    barely, longer = final(1), final(steps)
    assert longer[figure] < 0.95 * min(barely[figure], longer[f"{figure}_before"])


@pytest.mark.parametrize("architecture", RECIPES)
def test_a_cancelled_run_resumes_to_the_same_weights(tmp_path, architecture):
    def cancel_late(stage, done):
        if done > 0.6:
            raise CancelledError

    plan = TrainingPlan(architecture, 4, (0.4,), generated_share=0.5, validate_every=2, validation_pairs=2)
    whole = train(SHAPES, plan, tmp_path / "whole", device=CPU)
    with pytest.raises(CancelledError):
        train(SHAPES, plan, tmp_path / "parts", device=CPU, progress=cancel_late)
    shares = []
    resumed = train(SHAPES, plan, tmp_path / "parts", device=CPU, resume=True, progress=lambda _, d: shares.append(d))
    assert shares == [0.5, 0.75, 1.0]
    assert resumed.record == whole.record
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)


def test_the_command_writes_weights_a_curve_and_a_record_without_folders(tmp_path, labels):
    words = [labels, "--segment", 1, "--segments-of", labels, 1, 2, "--architecture", "paper"]
    assert run(*words, "--steps", 4, "--validate-every", 2, "--output", tmp_path / "run") == 0
    weights = read_weights(tmp_path / "run" / "weights.pt")
    assert weights.network.name == "paper"
    assert weights.record["shapes"] == ["labels.nrrd 1", "labels.nrrd 1", "labels.nrrd 2"]
    curve = csv.DictReader((tmp_path / "run" / "validation.csv").read_text().splitlines())
    assert [row["step"] for row in curve] == ["2", "4"]


def test_an_earlier_run_is_neither_overwritten_nor_resumed_with_other_options(tmp_path):
    words = ["--generated", 1, "--architecture", "paper", "--steps", 1, "--output", tmp_path]
    run(*words)
    with pytest.raises(InputError, match="already holds a run"):
        run(*words)
    with pytest.raises(InputError, match="these shapes and options"):
        run(*words, "--resume", "--seed", 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "nothing to learn from"),
        ("absent.stl", "absent.stl"),
        ("labels.nrrd", "labels.nrrd"),
        ("--segments-of labels.nrrd", "at least one segment"),
        ("--generated 2", "--generated"),
        ("--generated 1 --steps 0", "--steps"),
        ("--generated 1 --levels nan", "--levels"),
        ("--generated 1 --resume", "checkpoint.pt"),
        ("--generated 1 --output labels.nrrd/run", "is a file"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, labels, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        run("--output", "run", *words.split())
    assert list(tmp_path.iterdir()) == [labels]
