"""`anatreg batch`: its list, its workers, resuming and the summary."""

import csv
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from operator import call, truediv
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from small_anatomy import TREE, bend, listing, write_trees

from anatreg import __version__
from anatreg.cli import main
from anatreg.cohort.job import _fingerprint, run_pair
from anatreg.cohort.pairs import Pair, read_pairs
from anatreg.cohort.workers import JOBS_PER_WORKER, run_in_workers
from anatreg.files.transforms import read_transform

LIST = """\ufeffStudy 7;;;

Name;Moving;Fixed;Age
=1+1;moving.vtp;fixed.vtp;61
broken;moving.vtp;absent.vtp;70
../<b>out;fixed.vtp;moving.vtp;58
;;;
"""


def batch(folder, *more):
    return ["batch", str(folder / "pairs.csv"), "--output", str(folder / "out"), "--kind", "vessels", *more]


def summary(folder):
    return list(csv.DictReader((folder / "out/summary.csv").read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """A run killed after its first pair, then run again: the folder, the status, and what the first run left."""
    folder = tmp_path_factory.mktemp("cohort")
    write_trees(folder)
    (folder / "pairs.csv").write_text(LIST, encoding="utf-8")
    with subprocess.Popen([sys.executable, "-m", "anatreg", *batch(folder)], stdout=subprocess.PIPE) as killed:
        next(line for line in killed.stdout if line.startswith(b"1/3"))
        killed.kill()
        killed.stdout.read()  # ends only when the worker, which shares the pipe, has gone too
    left = listing(folder / "out")
    return folder, main(batch(folder, "--workers", "2")), left


def test_a_resumed_run_keeps_what_was_done_and_does_the_rest(resumed):
    folder, _, left = resumed
    assert [Path(name).name for name in left].count("report.json") == 1
    assert left.items() < listing(folder / "out").items()  # a report made again would give other seconds


def test_a_bad_pair_gets_its_own_row_and_sets_the_status(resumed):
    folder, status, _ = resumed
    first, broken, last = summary(folder)
    assert status == 3
    assert broken["verdict"] == "error"
    assert "absent.vtp cannot be read" in broken["reason"]
    for row in (first, last):
        assert float(row["mean_surface_distance_after"]) < float(row["mean_surface_distance_before"]) / 5
        assert (folder / "out" / row["report"]).is_file()


def test_names_stay_text_and_inside_the_folder(resumed):
    folder, _, _ = resumed
    assert [row["name"] for row in summary(folder)] == ["'=1+1", "broken", "../<b>out"]
    assert "../&lt;b&gt;out" in (folder / "out/summary.html").read_text("utf-8")
    assert sorted(path.name for path in folder.iterdir()) == ["fixed.vtp", "moving.vtp", "out", "pairs.csv"]


def test_a_result_from_other_options_is_neither_taken_for_done_nor_replaced(resumed, tmp_path):
    folder = Path(shutil.copytree(resumed[0], tmp_path / "copy"))
    before = {name: content for name, content in listing(folder / "out").items() if "summary" not in name}
    assert main(batch(folder)) == 3
    assert summary(folder)[0]["verdict"] != "error"
    assert main(batch(folder, "--stop-at", "rigid")) == 3
    assert "other files or options" in summary(folder)[0]["reason"]
    assert before.items() < listing(folder / "out").items()


def test_a_result_of_an_older_version_is_kept_with_a_note_and_renewed_by_overwrite(resumed, tmp_path):
    folder = Path(shutil.copytree(resumed[0], tmp_path / "copy"))
    pair = read_pairs(folder / "pairs.csv", "vessels", {"pair_by_name": False})[0][0]
    report = folder / "out" / pair.folder_name / "report.json"
    report.write_text(json.dumps(json.loads(report.read_text("utf-8")) | {"anatreg_version": "0.2.0"}))
    assert "Kept from anatreg 0.2.0" in run_pair(pair, folder / "out", overwrite=False)["notes"][-1]
    assert run_pair(pair, folder / "out", overwrite=True)["anatreg_version"] == __version__


def test_a_row_gives_its_own_pose_mirror_and_start_and_the_report_records_them(tmp_path):
    np.savetxt(tmp_path / "left.txt", TREE.positions * [-1, 1, 1] + [0, 200, 0])
    np.savetxt(tmp_path / "right.txt", bend(TREE.positions))
    sitk.WriteTransform(sitk.TranslationTransform(3, (0, 200, 0)), tmp_path / "start.tfm")
    (tmp_path / "pairs.csv").write_text(
        "moving,fixed,pose,Mirror,Initial transform\nleft.txt,right.txt,Keep,yes,start.tfm"
    )
    (pair,), unused = read_pairs(tmp_path / "pairs.csv", "vessels", {"pose": "search"})
    report = run_pair(pair, tmp_path, overwrite=False)
    assert (unused, report["settings"]["pose"], report["settings"]["mirror"]) == ([], "keep", True)
    assert np.array(report["initial_transform"])[:, 3].tolist() == [0, 200, 0, 1]
    moved = read_transform(tmp_path / "pair-1/transform.h5").to_fixed(np.loadtxt(tmp_path / "left.txt"))
    assert np.linalg.norm(moved - bend(TREE.positions), axis=1).mean() < 1
    sitk.WriteTransform(sitk.TranslationTransform(3, (0, 201, 0)), tmp_path / "start.tfm")
    assert _fingerprint(pair) != report["fingerprint"]


def test_a_pair_done_by_the_first_release_is_still_recognised(tmp_path):
    (tmp_path / "a.csv").write_text("a")
    (tmp_path / "b.csv").write_text("b")
    (tmp_path / "pairs.csv").write_text("name,kind,moving,fixed\none,vessels,a.csv,b.csv\n")
    (pair,), _ = read_pairs(tmp_path / "pairs.csv", "vessels", {})
    assert _fingerprint(pair) == "2e6d02f521cffade7d6464a1aa9737ee5c65c9e0081aead4d2e9094fd56ada6c"


def test_the_summary_of_other_pairs_is_not_replaced(resumed, tmp_path, capsys):
    folder = Path(shutil.copytree(resumed[0], tmp_path / "copy"))
    (folder / "pairs.csv").write_text("moving,fixed\nmoving.vtp,fixed.vtp\n")
    assert main(batch(folder)) == 2
    assert "is about other pairs" in capsys.readouterr().err


@pytest.mark.parametrize("workers", [1, 2])
def test_a_crash_or_an_exception_costs_one_job(workers):
    jobs = [partial(truediv, 1, 1), partial(os._exit, 9), partial(truediv, 1, 0), partial(truediv, 1, 4)]
    outcomes = {index: outcome for index, *outcome in run_in_workers(call, jobs, workers)}
    assert [outcomes[index][0] for index in range(4)] == [1, None, None, 0.25]
    assert "crashed (status 9)" in outcomes[1][1]
    assert "ZeroDivisionError" in outcomes[2][1]


def test_crashes_in_quick_succession_take_no_other_job_along():
    jobs = [partial(os._exit, 9), partial(truediv, 1, 4)] * 6
    values = {index: value for index, value, _ in run_in_workers(call, jobs, 3)}
    assert [values[index] for index in range(12)] == [None, 0.25] * 6


def test_a_worker_is_reused_and_then_replaced():
    processes = [value for _, value, _ in run_in_workers(call, [os.getpid] * (JOBS_PER_WORKER + 1), 1)]
    assert len(set(processes[:-1])) == 1
    assert processes[-1] != processes[0]


def test_awkward_names_get_plain_folders_of_their_own():
    names = ["..", ".", "/etc", "a/b", "a\\b", "a:b", "CON", "summary.csv", "-rf", "x" * 300, "x" * 301, "\0"]
    folders = {Pair(name, "shape", {}).folder_name for name in names}
    assert len(folders) == len(names)
    assert all(folder.replace("-", "").isalnum() and len(folder) < 64 and folder != "CON" for folder in folders)
    assert Pair("Müller 007", "shape", {}).folder_name == "Müller 007"


def test_a_row_overrides_the_defaults_and_its_files_are_beside_the_list(tmp_path):
    (tmp_path / "pairs.csv").write_text("fixed,moving,Kind,Segment\nb, a,Shape,left | right\nb,a,,\n")
    (first, second), _ = read_pairs(tmp_path / "pairs.csv", "vessels", {"segment": ["5"]})
    files = {"moving": tmp_path / "a", "fixed": tmp_path / "b"}
    assert first == Pair("pair-1", "shape", files | {"segment": ["left", "right"]})
    assert second == Pair("pair-2", "vessels", files | {"segment": ["5"]})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A,shape,m,f", "repeats the name"),
        ("b,liver,m,f", "'liver'"),
        ("b,shape,m", "no fixed file"),
        ("b,shape,m,f,left", "'left' for mirror"),
    ],
)
def test_an_unusable_row_names_its_line_and_spoils_no_other(tmp_path, row, cause):
    (tmp_path / "pairs.csv").write_text(f"name,kind,moving,fixed,mirror\na,shape,m,f\n{row}\n")
    (good, bad), _ = read_pairs(tmp_path / "pairs.csv", None, {})
    assert not good.problem
    assert bad.problem.startswith("Line 3") and cause in bad.problem


@pytest.mark.parametrize("text", ["", "source,target\na,b\n", "moving,fixed\n", "moving,fixed,fixed\na,b,c\n"])
def test_an_unusable_list_exits_with_2_and_writes_nothing(tmp_path, text):
    (tmp_path / "pairs.csv").write_text(text)
    assert main(batch(tmp_path)) == 2
    assert not (tmp_path / "out").exists()
