"""How often the verdict is right, and the error bound holds, on generated pairs from easy to hopeless.

python benchmarks/verdict.py --first 0      the 300 pairs that the limits were set on
python benchmarks/verdict.py --first 1000   300 others
"""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from generated_pairs import TROUBLES, generate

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
    print("| Truth | " + " | ".join(VERDICTS) + " |\n|---|---|---|---|")
    for truth in ("accurate", "between", "wrong"):
        print(f"| {truth} | " + " | ".join(str(counts[truth, verdict]) for verdict in VERDICTS) + " |")
    good, accurate = sum(row["verdict"] == "good" for row in rows), sum(row["truth"] == "accurate" for row in rows)
    print(f"\nWrong among those called good: {counts['wrong', 'good'] / good:.1%} (goal: at most 1%)")
    print(f"Accurate and called good: {counts['accurate', 'good'] / accurate:.1%} (goal: at least 85%)")
    print(f"Accurate and called failed: {counts['accurate', 'failed'] / accurate:.1%} (goal: at most 3%)")
    print(f"Error bound holds, among good: {np.mean([r['covered'] for r in rows if r['verdict'] == 'good']):.0%}")
    quality, registration = (sum(row["seconds"][stage] for row in rows) for stage in ("quality", "registration"))
    print(f"Measures and verdict take {quality / registration:.2f} of the registration's time\n")
    print("| Trouble | Vessels wrong | Shapes wrong |\n|---|---|---|")
    for trouble in TROUBLES:
        groups = ([r["truth"] for r in rows if (r["trouble"], r["kind"]) == (trouble, kind)] for kind in WRONG_FROM)
        print(f"| {trouble} | " + " | ".join(f"{group.count('wrong')} of {len(group)}" for group in groups) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=1000, help="the first pair's seed")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--rows", type=Path, help="write each pair's outcome here, one line of JSON each")
    arguments, rows = parser.parse_args(), []
    for seed in range(arguments.first, arguments.first + arguments.count):
        rows.append(outcome(seed))
        if arguments.rows:
            arguments.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))
    summarise(rows)


if __name__ == "__main__":
    main()
