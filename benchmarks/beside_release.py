"""This tree beside an earlier one, on the reference cases: error, and processor time of a warm registration.

git archive COMMIT | tar -x -C EARLIER
python benchmarks/beside_release.py --data FOLDER --earlier EARLIER [--commands CASE ...]

The two take turns on each case, on one thread. The time is the least of three runs, from points to a transform.
With --commands it is that of the whole command on each CASE, from files to files, and the least of five runs.
"""

import argparse
import compileall
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from markdown_tables import print_header, print_row

# Uses only what every release has.
MEASURE = """
import json, resource, sys, time, numpy as np, torch, anatreg
from anatreg.alignment import align
result = getattr(anatreg, sys.argv[1])(sys.argv[2], sys.argv[3])
truth, seconds = np.loadtxt(sys.argv[4], delimiter=",", skiprows=1, ndmin=2), []
for _ in range(3):
    start = time.process_time()
    align(result.moving.points, result.fixed.points, result.options, torch.device("cpu"))
    seconds.append(time.process_time() - start)
error = np.linalg.norm(result.to_moving(truth[:, 3:]) - truth[:, :3], axis=1).mean()
print(json.dumps([error, min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6]))
"""
FUNCTIONS = {"vessels": "register_vessels", "shape": "register_shapes"}
COMMAND_RUNS = 5


def measure(tree: Path, folder: Path, case: dict[str, str]) -> list[float]:
    """Millimetres, seconds and gigabytes."""
    files = (folder / name for name in (case["moving"], case["fixed"], "truth.csv"))
    command = [sys.executable, "-c", MEASURE, FUNCTIONS[case["kind"]], *map(str, files)]
    return json.loads(run_in(tree, command))


def run_in(tree: Path, command: list[str | Path]) -> bytes:
    variables = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=tree, env=variables, capture_output=True, check=True).stdout


def command_seconds(tree: Path, folder: Path) -> float:
    case, before = json.loads((folder / "case.json").read_text()), resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as scratch:
        files = folder / case["moving"], folder / case["fixed"]
        run_in(tree, [sys.executable, "-m", "anatreg", case["kind"], *files, "--output", scratch])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_commands(trees: tuple[Path, Path], folders: list[Path]) -> None:
    for tree in trees:  # as installing would
        compileall.compile_dir(tree / "anatreg", quiet=1)
    print_header("Whole command", "Earlier, s", "Now, s", "Times as long")
    for folder in folders:
        earlier, now = np.min([[command_seconds(tree, folder) for tree in trees] for _ in range(COMMAND_RUNS)], axis=0)
        print_row(folder.name, *(f"{value:.2f}" for value in (earlier, now, now / earlier)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds cases/ and field/")
    parser.add_argument("--earlier", type=Path, required=True)
    parser.add_argument("--commands", nargs="+", metavar="CASE", help="folders in cases/")
    options, groups = parser.parse_args(), defaultdict(list)
    trees, data = (options.earlier.resolve(), Path(__file__).resolve().parents[1]), options.data.resolve()
    if options.commands:
        print_commands(trees, [data / "cases" / name for name in options.commands])
        return
    for truth in [*sorted(data.glob("cases/*/truth.csv")), *sorted(data.glob("field/patch-*/truth.csv"))]:
        case = json.loads(truth.with_name("case.json").read_text())
        groups[case["group"]].append([measure(tree, truth.parent, case) for tree in trees])
    print_header("Case", "Earlier, mm", "Now, mm", "Earlier, s", "Now, s", "Times as long", "Peak now, GB")
    for name, own in groups.items():
        (error, seconds, _), (new_error, new_seconds, peak) = np.mean(own, axis=0)
        figures = error, new_error, seconds, new_seconds, new_seconds / seconds, peak
        print_row(name, *(f"{value:.2f}" for value in figures))


if __name__ == "__main__":
    main()
