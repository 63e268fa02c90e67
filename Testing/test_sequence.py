"""Sequences, judged at true tracks."""

import csv
import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from small_anatomy import TREE, listing, voxel_positions
from vtkmodules.vtkFiltersSources import vtkSphereSource

import anatreg
from anatreg.cli import main
from anatreg.files.carrying.models import write_model
from anatreg.geometry.polylines import polyline_model
from anatreg.motion.frames import load_frames
from anatreg.motion.smoothing import smoother
from anatreg.phantoms.heart import LEFT, heartbeat
from anatreg.progress import silent
from anatreg.transform.folding import determinant_range

COUNT = 8
PHASES = 2 * np.pi * np.arange(COUNT) / COUNT
DEPTHS = (1 - np.cos(PHASES)) / 2
POINTS = TREE.positions[::20]


def breath(points, frame):
    """It stretches by a tenth, and the way in is not the way out."""
    return points + DEPTHS[frame] * (0.1 * points + [0, 2, -10]) + np.sin(PHASES[frame]) * np.cos(points / 60)


def trees(count=COUNT):
    return [polyline_model(breath(TREE.positions, frame), TREE.edges) for frame in range(count)]


@cache
def breathing():
    return anatreg.register_sequence(trees(), cyclic=True)


@cache
def beat():
    return heartbeat(10, noise=0.6)


@cache
def beating():
    return anatreg.register_sequence([frame == LEFT for frame in beat().frames], cyclic=True)


def misses(series, tracks):
    return np.linalg.norm(series.tracks(tracks[0]) - tracks, axis=-1).mean(axis=1)


TRACKS = np.array([breath(POINTS, frame) for frame in range(COUNT)])


def test_a_breath_is_tracked_and_no_transform_folds():
    assert misses(breathing(), TRACKS).max() < 0.3
    assert not breathing().spoilt
    assert all(determinant_range(result.warp)[0] > 0 for result in breathing())


def test_there_is_a_transform_between_any_two_frames():
    for moving, fixed in ((2, 5), (6, 0), (3, 3), (-1, 4)):
        found = breathing().between(moving, fixed).to_fixed(TRACKS[moving])
        assert np.linalg.norm(found - TRACKS[fixed], axis=1).mean() < 0.4
    with pytest.raises(IndexError):
        breathing()[COUNT]


def test_vessels_have_a_strain_and_no_volume():
    curves = breathing().curves["structure"]
    assert np.allclose(curves.strain_along, 0.1 * DEPTHS, atol=0.015)
    assert np.isnan(curves.volume).all()


def test_noisy_masks_are_tracked_better_than_in_pairs():
    frames, tracks = [frame == LEFT for frame in beat().frames], beat().tracks
    pairwise = [
        np.linalg.norm(anatreg.register(frames[0], frames[k]).to_fixed(tracks[0]) - tracks[k], axis=1).mean()
        for k in (2, 7)
    ]
    assert misses(beating(), tracks)[1:].mean() < 0.85 * np.mean(pairwise)
    assert not beating().spoilt


def test_the_curves_of_a_heartbeat_show_its_contraction():
    curves, systole = beating().curves["1"], beat().volumes.argmin()
    assert np.allclose(curves.volume / curves.volume[0], beat().volumes, atol=0.07)
    assert curves.strain_around[systole] == pytest.approx(-0.25, abs=0.04)
    assert curves.strain_along[systole] == pytest.approx(-0.15, abs=0.04)


@pytest.mark.parametrize("frame", [0, 4])
def test_a_spoilt_frame_is_named_and_survived_even_if_it_is_the_first_or_the_key(frame):
    frames, heights = trees(), np.exp(-np.square(TREE.positions - POINTS[5]).sum(axis=1, keepdims=True) / 1200)
    frames[frame] = polyline_model(breath(TREE.positions, frame) + heights * [0, 0, -12], TREE.edges)
    series = anatreg.register_sequence(frames, cyclic=True)
    assert series.spoilt == {frame: ["structure"]} and f"frame {frame}" in series.notes[0]
    assert misses(series, TRACKS).max() < 0.8


def test_an_open_sequence_is_not_forced_to_close():
    series = anatreg.register_sequence(trees(5))
    assert misses(series, TRACKS[:5]).max() < 0.3 and not series.spoilt


def test_a_cycle_is_smoothed_across_its_end():
    tracks = np.cos(PHASES)[:, None, None] + np.random.default_rng(0).normal(0, 0.3, (COUNT, 50, 3))
    weights = smoother(tracks, np.ones(COUNT, bool), cyclic=True)
    assert weights[0, -1] == pytest.approx(weights[3, 2]) and weights[0, -1] > 0.05


def test_separate_structures_move_on_their_own_in_ras():
    apart = np.array([300.0, 0, 0])
    other = [polyline_model(breath(TREE.positions, -frame) * [1, 1, -1] + apart, TREE.edges) for frame in range(3)]
    ball = [
        vtkSphereSource(radius=30 + 2 * k, center=(-200, 0, 3 * k), theta_resolution=24, phi_resolution=24)()
        for k in range(3)
    ]
    series = anatreg.register_sequence([{"vein": a, "Ball": b} for a, b in zip(other, ball, strict=True)], space="RAS")
    truth = breath(POINTS, -2) * [1, 1, -1] + apart
    assert np.linalg.norm(series[2].to_fixed(POINTS * [1, 1, -1] + apart) - truth, axis=1).mean() < 0.5
    assert np.allclose(series[2].to_fixed([-200, 0, 0]), [-200, 0, 6], atol=1)


def test_the_envelope_holds_the_whole_way_and_little_else():
    centre, radius = POINTS[5], 2.0  # smaller than its steps
    envelope = breathing().envelope(
        vtkSphereSource(radius=radius, center=centre.tolist(), theta_resolution=20, phi_resolution=20)()
    )
    stops = np.array([breath(centre, frame % COUNT) for frame in range(COUNT + 1)])
    way = np.vstack([np.linspace(stops[k], stops[k + 1], 8) for k in range(COUNT)])
    places, is_set = voxel_positions(envelope).reshape(-1, 3)[::7], sitk.GetArrayFromImage(envelope).ravel()[::7] > 0
    gaps = np.linalg.norm(places[:, None] - way, axis=2).min(axis=1)
    assert is_set[gaps < radius - 0.4].all() and gaps[is_set].max() < 1.1 * radius + 0.6


def test_progress_only_rises_and_can_cancel():
    shares = []
    anatreg.register_sequence(trees(3), progress=lambda _, done: shares.append(done))
    assert shares[-1] == 1 and (np.diff(shares) > -1e-9).all()

    def stop(stage, done):
        if done > 0.6:
            raise anatreg.CancelledError(stage)

    with pytest.raises(anatreg.CancelledError):
        anatreg.register_sequence(trees(3), progress=stop)


@pytest.mark.parametrize("name", ["beat.nii.gz", "beat.nrrd"])
def test_one_4d_label_map_holds_the_frames(tmp_path, name):
    sitk.WriteImage(sitk.JoinSeries(beat().frames[:3]), tmp_path / name)
    from_file, given = (load_frames(one, None, "LPS", silent) for one in (tmp_path / name, beat().frames[:3]))
    for one, other in zip(from_file, given, strict=True):
        masks = one.parts["2"].data, other.parts["2"].data
        assert np.array_equal(*map(sitk.GetArrayFromImage, masks))
        assert np.allclose(masks[0].GetOrigin(), masks[1].GetOrigin(), atol=1e-4)


def write_frames(folder, structures=("=vein",)):
    for frame, tree in zip((8, 9, 10), trees(3), strict=True):
        (folder / f"phase{frame}").mkdir(parents=True)
        for name in structures:
            write_model(tree, folder / f"phase{frame}" / f"{name}.vtp", "LPS")
    return folder


def test_frames_in_alphabetical_order_get_a_note(tmp_path):
    assert "alphabetical" in load_frames(sorted(write_frames(tmp_path).iterdir()), None, "LPS", silent)[0].notes[0]


def test_the_command_writes_everything_and_replaces_it_only_when_asked(tmp_path, capsys):
    frames, output = write_frames(tmp_path / "frames"), tmp_path / "out"
    (tmp_path / "points.csv").write_text("label,l,p,s\ntip," + ",".join(map(str, POINTS[3])))
    write_model(vtkSphereSource(radius=9)(), tmp_path / "tumour.vtp", "LPS")
    words = ["sequence", str(frames), "--output", str(output)]
    assert main([*words, "--points", str(tmp_path / "points.csv"), "--envelope", str(tmp_path / "tumour.vtp")]) == 0

    def rows(name):
        return list(csv.reader((output / name).read_text("utf-8-sig").splitlines()))

    report = json.loads((output / "sequence.json").read_text())
    assert report["frames"][2]["name"].endswith("phase10") and report["frames"][2]["verdict"] == "good"
    transform = sitk.ReadTransform(output / report["frames"][2]["transform"])
    assert np.allclose(transform.TransformPoint(TRACKS[2, 3].tolist()), POINTS[3], atol=0.4)
    assert rows("tracks.csv")[3][:2] == ["tip", "2"]
    assert np.allclose(np.array(rows("tracks.csv")[3][2:], float), TRACKS[2, 3], atol=0.4)
    assert rows("curves.csv")[3][0] == "'=vein" and float(rows("curves.csv")[3][4]) == pytest.approx(5, abs=1.5)
    assert np.ptp(Image.open(output / "curves.png")) > 0
    assert sitk.GetArrayFromImage(sitk.ReadImage(output / "envelope.nrrd")).any()

    before = listing(output)
    assert main(words) == 2 and "already holds" in capsys.readouterr().err and listing(output) == before
    assert main([*words, "--overwrite"]) == 0
    assert listing(output).keys() == before.keys() - {"tracks.csv", "envelope.nrrd"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("too few", "has 2 frames"),
        ("3D", "one.nrrd has 1 frame,"),
        ("other structures", "phase10 (=vein, artery) are not those of"),
        ("empty", "frame 1 of"),
        ("no such envelope", "liver"),
        ("lines as an envelope", "sweeps no volume"),
    ],
)
def test_bad_input_gets_one_sentence_and_nothing_is_written(tmp_path, capsys, fault, words):
    frames, first = write_frames(tmp_path / "frames"), beat().frames[0]
    if fault == "other structures":
        write_model(trees(1)[0], frames / "phase10/artery.vtp", "LPS")
    sitk.WriteImage(first, tmp_path / "one.nrrd")
    sitk.WriteImage(sitk.JoinSeries([first, first * 0, first]), tmp_path / "gap.nrrd")
    given = {
        "too few": [frames / "phase8", frames / "phase9"],
        "3D": [tmp_path / "one.nrrd"],
        "empty": [tmp_path / "gap.nrrd"],
        "no such envelope": [frames, "--envelope", "liver"],
        "lines as an envelope": [frames, "--envelope", "=vein"],
    }.get(fault, [frames])
    assert main(["sequence", *map(str, given), "--output", str(tmp_path / "out")]) == 2
    message = capsys.readouterr().err
    assert words in message and message.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_the_tutorial_runs_and_does_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tutorial = (Path(__file__).parents[1] / "docs/tutorial-sequences.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)), {})
    assert re.search(r"Ejection fraction: (4[6-9]|5[0-4])%", capsys.readouterr().out)
