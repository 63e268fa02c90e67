"""How often the verdict is right, and the error bound holds, on generated pairs from easy to hopeless.

python benchmarks/verdict.py [--first SEED] [--count N]

The limits were set on seeds below 5000.
"""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from cases import read_cases
from generated_pairs import TROUBLES, generate
from markdown_tables import print_header, print_row

from anatreg.registration import register

WRONG_FROM = {"vessels": 3.0, "shape": 6.0}  # mean true error, mm; under half of it is accurate
VERDICTS = "good", "check", "failed"


def outcome(seed: int) -> dict[str, Any]:
    pair = generate(seed)
    result = register(pair.kind, pair.moving, pair.fixed)
    errors = np.linalg.norm(result.to_fixed(pair.moving_truth) - pair.fixed_truth, axis=1)
    share = errors.mean() / WRONG_FROM[pair.kind]
    return {
        "seed": seed,
        "kind": pair.kind,
        "trouble": pair.trouble,
        "error": float(errors.mean()),
        "truth": "wrong" if share > 1 else "accurate" if share < 0.5 else "between",
        "covered": float(np.mean(errors < result.error_bound(result.to_fixed(pair.moving_truth)))),
        "verdict": result.quality.verdict,
        "evidence": asdict(result.quality.evidence),
        "seconds": result.seconds,
    }


def summarise(rows: list[dict[str, Any]]) -> None:
    counts = Counter((row["truth"], row["verdict"]) for row in rows)
    print_header("Truth", *VERDICTS)
    for truth in ("accurate", "between", "wrong"):
        print_row(truth, *(counts[truth, verdict] for verdict in VERDICTS))
    good, accurate = sum(row["verdict"] == "good" for row in rows), sum(row["truth"] == "accurate" for row in rows)
    print(f"\nWrong among those called good: {counts['wrong', 'good'] / good:.1%} (goal: at most 1%)")
    print(f"Accurate and called good: {counts['accurate', 'good'] / accurate:.1%} (goal: at least 85%)")
    print(f"Accurate and called failed: {counts['accurate', 'failed'] / accurate:.1%} (goal: at most 3%)")
    print(f"Error bound holds, among good: {np.mean([r['covered'] for r in rows if r['verdict'] == 'good']):.0%}")
    quality, registration = (sum(row["seconds"][stage] for row in rows) for stage in ("quality", "registration"))
    print(f"Measures and verdict take {quality / registration:.2f} of the registration's time")
    print_header("Trouble", "Vessels wrong", "Shapes wrong")
    for trouble in TROUBLES:
        groups = ([r["truth"] for r in rows if (r["trouble"], r["kind"]) == (trouble, kind)] for kind in WRONG_FROM)
        print_row(trouble, *(f"{group.count('wrong')} of {len(group)}" for group in groups))


def report_cases(data: Path) -> None:
    print_header("Case", "Verdict", "True error, mm", "Expected error, mm", "Within the 90% bound")
    every = []
    for case in read_cases(data):
        assert case.truth is not None
        result = register(case.kind, *case.sources)
        carried = result.to_fixed(case.truth.moving)
        errors, expected = np.linalg.norm(carried - case.truth.fixed, axis=1), result.expected_error(carried)
        every.append(errors < result.error_bound(carried))
        figures = f"{errors.mean():.2f}", f"{expected.mean():.2f}", f"{every[-1].mean():.0%}"
        print_row(case.name, result.quality.verdict, *figures)
    print(f"\nWithin the bound: {np.concatenate(every).mean():.0%} of all points")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=5000, help="the first pair's seed")
    parser.add_argument("--count", type=int, default=600)
    parser.add_argument("--rows", type=Path, help="write each pair's outcome here, one line of JSON each")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="judge the reference cases in it instead")
    arguments, rows = parser.parse_args(), []
    if arguments.data:
        report_cases(arguments.data)
        return
    for seed in range(arguments.first, arguments.first + arguments.count):
        rows.append(outcome(seed))
        if arguments.rows:
            arguments.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))
    summarise(rows)


if __name__ == "__main__":
    main()
