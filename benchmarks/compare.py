"""The product beside its peers, on the same data in one run.

python benchmarks/compare.py --data FOLDER [--parts PART ...] [--ants-python PYTHON] [--vmtk-python PYTHON]

FOLDER holds cases/, field/ and, for the error of centerlines, data/test/brava. Each part replaces its own rows in the
JSON file, and the tables and the picture show all that the file holds; without --data they are only printed and drawn.

Error is the mean distance between the true pairs, with the fixed points mapped to the moving side; for the abdomen it
is one less the mean Dice. Time is processor time on one thread, warm, from points in memory to a usable transform.
Against a peer that starts from masks, the product's time starts from masks too. The product runs with its defaults on
all of its points. Peers get the product's centerlines and surfaces, and the settings in peers/settings.json, which
were tuned on the truth.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")
os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")

import argparse
import json
import platform
import sys
import time
from pathlib import Path
from typing import Any

import torch
from cases import read_cases
from peers.parts import LIVER, LUNG, PARTS, Comparison
from peers.picture import draw_error_against_time
from peers.tables import print_tables
from point_files import Job, save_jobs

import anatreg

DOCS = Path(__file__).parents[1] / "docs"


def machine() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = names[0].partition(":")[2].strip() if names else platform.machine()
    return f"{processor}, torch {torch.__version__}, anatreg {anatreg.__version__}, processor time on one thread"


def measure(part: str, comparison: Comparison) -> dict[str, Any]:
    start, rows = time.perf_counter(), []
    for row in PARTS[part](comparison):
        print(f"{part}: {row['subject']}, {row['method']}", row.get("skipped", ""), file=sys.stderr, flush=True)
        rows.append(row)
    return {"machine": machine(), "seconds": time.perf_counter() - start, "rows": rows}


def export(data: Path, path: Path) -> None:
    cases = read_cases(data, [LUNG, LIVER])
    save_jobs(path, {case.kind: Job(*(side.points for side in case.anatomies), case.truth) for case in cases})


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cases", nargs="+", default=[], metavar="WORD", help="only those with one in their name")
    parser.add_argument("--vmtk-python", default=sys.executable, metavar="PYTHON", help="an interpreter with VMTK")
    parser.add_argument("--ants-python", default=sys.executable, metavar="PYTHON", help="an interpreter with antspyx")
    parser.add_argument("--json", type=Path, default=DOCS / "comparison.json")
    parser.add_argument("--picture", type=Path, default=DOCS / "images/error-against-time.png")
    parser.add_argument("--search", nargs="*", metavar="PEER", help="only record the best settings, of these or all")
    parser.add_argument("--export", type=Path, metavar="FILE.npz", help="only write the points that gpu.py reads")
    options = parser.parse_args()
    if not options.data and (options.export or options.search is not None or not options.json.exists()):
        parser.error("--data is needed, except to print earlier results")
    return options


def main() -> None:
    options = parse_options()
    if options.export:
        export(options.data, options.export)
        return
    results = json.loads(options.json.read_text()) if options.json.exists() else {}
    for part in options.parts if options.data else ():
        # Read afresh, so that one part's memory is free for the next.
        cases = read_cases(options.data, options.cases)
        comparison = Comparison(options.data, cases, options.vmtk_python, options.ants_python)
        if options.search is not None:
            comparison.search(part, options.search)
        elif (result := measure(part, comparison))["rows"]:
            results[part] = result
            options.json.parent.mkdir(parents=True, exist_ok=True)
            options.json.write_text(json.dumps(results, indent=1) + "\n")
    if options.search is None:
        rows = {part: result["rows"] for part, result in results.items()}
        print("Measured on", "; ".join(dict.fromkeys(result["machine"] for result in results.values())))
        print_tables(rows)
        draw_error_against_time(rows, options.picture)


if __name__ == "__main__":
    main()
