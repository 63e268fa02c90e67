"""Training, and the command that runs it."""

import argparse
import csv
import hashlib
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from anatreg.commands import train as command
from anatreg.errors import CancelledError, InputError
from anatreg.network.paper import PaperNetwork
from anatreg.network.predict import GENERAL_WEIGHTS
from anatreg.network.recipes import RECIPES
from anatreg.network.shapes import generated_shape
from anatreg.network.training import TrainingPlan, train
from anatreg.network.weights import Weights, read_weights, write_weights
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


def test_a_run_from_the_shipped_weights_begins_where_they_are(tmp_path):
    words = ["--generated", 1, "--levels", 0.4, "--steps", 1]
    run(*words, "--output", tmp_path / "fresh")
    run(*words, "--output", tmp_path / "tuned", "--start-from", "shipped")
    fresh, tuned = (read_weights(tmp_path / name / "weights.pt") for name in ("fresh", "tuned"))
    assert tuned.record["curve"][0]["error"] < 0.9 * fresh.record["curve"][0]["error"]
    assert "started_from" not in fresh.record
    # Adam's first step is as long as the learning rate, which is lower for a start from given weights.
    before, after = read_weights(GENERAL_WEIGHTS).network.state_dict(), tuned.network.state_dict()
    longest = max((after[name] - before[name]).abs().max() for name in before)
    assert 0.1 < longest / RECIPES["matching"].learning_rate < 0.9


def test_a_given_learning_rate_sets_the_length_of_the_first_step(tmp_path):
    run("--generated", 1, "--steps", 1, "--start-from", "shipped", "--learning-rate", 1e-4, "--output", tmp_path)
    before, after = (read_weights(path).network.state_dict() for path in (GENERAL_WEIGHTS, tmp_path / "weights.pt"))
    assert max((after[name] - before[name]).abs().max().item() for name in before) == pytest.approx(1e-4, rel=0.02)


@pytest.mark.parametrize("rate", [0, 1, "nan"])
def test_an_impossible_learning_rate_is_refused(tmp_path, rate):
    with pytest.raises(InputError, match="--learning-rate must be"):
        run("--generated", 1, "--learning-rate", rate, "--output", tmp_path)


def test_a_checkpoint_that_names_no_learning_rate_resumes_only_at_the_default(tmp_path):
    words = ["--generated", 1, "--steps", 1, "--output", tmp_path]
    run(*words)
    checkpoint = read_weights(tmp_path / "checkpoint.pt")
    del checkpoint.record["plan"]["learning_rate"]
    write_weights(tmp_path / "checkpoint.pt", checkpoint)
    run(*words, "--resume")
    with pytest.raises(InputError, match="not a checkpoint of a run with these"):
        run(*words, "--resume", "--learning-rate", 1e-4)


def test_the_starting_file_gives_the_architecture_and_is_recorded_without_its_folder(tmp_path):
    start = tmp_path / "earlier.pt"
    write_weights(start, Weights(PaperNetwork(), {"shapes": ["first.stl"]}))
    run("--generated", 1, "--steps", 1, "--start-from", start, "--output", tmp_path / "run")
    weights, digest = read_weights(tmp_path / "run" / "weights.pt"), hashlib.sha256(start.read_bytes()).hexdigest()
    assert weights.network.name == "paper"
    assert weights.record["started_from"] == {"file": start.name, "sha256": digest, "record": {"shapes": ["first.stl"]}}


def test_fine_tuning_resumes_to_the_same_weights_and_only_with_the_same_start(tmp_path):
    def cancel_late(stage, done):
        if done > 0.6:
            raise CancelledError

    def tune(folder, start_from=GENERAL_WEIGHTS, **options):
        plan = TrainingPlan("matching", 4, (0.4,), validate_every=2, validation_pairs=2)
        return train(SHAPES, plan, tmp_path / folder, device=CPU, start_from=start_from, **options)

    whole = tune("whole")
    with pytest.raises(CancelledError):
        tune("parts", progress=cancel_late)
    for other in (None, tmp_path / "whole" / "weights.pt"):
        with pytest.raises(InputError, match=r"started from other weights, in a file named general\.pt"):
            tune("parts", other, resume=True)
    resumed = tune("parts", resume=True)
    assert resumed.record == whole.record
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)


def test_a_run_does_not_overwrite_the_weights_that_it_starts_from(tmp_path):
    start = tmp_path / "weights.pt"
    start.write_bytes(GENERAL_WEIGHTS.read_bytes())
    with pytest.raises(InputError, match="would overwrite"):
        run("--generated", 1, "--steps", 1, "--start-from", start, "--output", tmp_path)
    assert start.read_bytes() == GENERAL_WEIGHTS.read_bytes()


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
        ("--generated 1 --start-from absent.pt", "absent.pt does not exist"),
        ("--generated 1 --start-from labels.nrrd", "labels.nrrd is damaged, or is not a weight file"),
        ("--generated 1 --start-from shipped --architecture paper", "holds a matching network"),
        ("--generated 1 --output labels.nrrd/run", "is a file"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, labels, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        run("--output", "run", *words.split())
    assert list(tmp_path.iterdir()) == [labels]
