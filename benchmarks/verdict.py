"""How often the error bound holds and the verdict is right, on generated pairs from easy to hopeless.

python benchmarks/verdict.py [--first SEED] [--count N] [--picture docs/images/coverage.png]

The weights and limits were set on seeds below 50,000, and from 100,000 on.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from blind_spots import BLIND_SPOTS
from generated_pairs import TROUBLES, Pair, generate
from markdown_tables import print_header, print_row

from anatreg.quality import measures
from anatreg.registration import register

FAMILIES = *TROUBLES, *BLIND_SPOTS
WITHOUT_AN_ANSWER = "mirrored", "unrelated", "metres"
ACCURATE_BELOW = {"vessels": 1.5, "shape": 3.0}  # mean true error, mm
VERDICTS = "good", "check", "failed"

Row = dict[str, Any]


def pair_for(seed: int) -> tuple[str, Pair]:
    """The families take turns, with vessels for an even seed where they have both kinds."""
    family = FAMILIES[seed // 2 % len(FAMILIES)]
    if family in BLIND_SPOTS:
        return family, BLIND_SPOTS[family](np.random.default_rng(seed), ("vessels", "shape")[seed % 2])
    return family, generate(seed, family)


def outcome(seed: int, trust_seconds: list[float]) -> Row:
    (family, pair), start = pair_for(seed), time.process_time()
    result = register(pair.kind, pair.moving, pair.fixed, stop_at=pair.stop_at)
    seconds = (time.process_time() - start) * result.seconds["registration"] / sum(result.seconds.values())
    carried = result.to_fixed(pair.moving_truth)
    errors = np.linalg.norm(carried - pair.fixed_truth, axis=1)
    # A structure is the true points within 15 mm of one of them.
    structures = np.linalg.norm(carried[:20, None] - carried, axis=-1) < 15
    return {
        "seed": seed,
        "kind": pair.kind,
        "family": family,
        "error": float(errors.mean()),
        "expected": float(result.expected_error(carried).mean()),
        "shares_of_bound": np.quantile(
            np.nan_to_num(errors / result.error_bound(carried)), np.arange(0.01, 1, 0.02)
        ).tolist(),
        "covered": float(np.mean(errors < result.error_bound(carried))),
        "held": float(np.mean([errors[own].max() < result.margin(carried[own]) for own in structures])),
        "verdict": result.quality.verdict,
        "doubt": result.quality.doubt and result.quality.doubt.cause,
        "seconds": {"registration": seconds, "trust": trust_seconds[-1]},
    }


def summarise(rows: list[Row]) -> None:
    print_header("Family", "Pairs", "Median error, mm", "Expected, mm", "Within the bound", *VERDICTS)
    for family in FAMILIES:
        own = [row for row in rows if row["family"] == family]
        figures = [f"{np.median([row[name] for row in own]):.2f}" for name in ("error", "expected")]
        figures.append(f"{np.mean([row['covered'] for row in own]):.0%}")
        counts = Counter(row["verdict"] for row in own)
        print_row(
            family,
            len(own),
            *([""] * 3 if family in WITHOUT_AN_ANSWER else figures),
            *map(counts.__getitem__, VERDICTS),
        )
    answered = [row for row in rows if row["family"] not in WITHOUT_AN_ANSWER]
    good = [row for row in rows if row["verdict"] == "good"]
    wrong = [row["seed"] for row in good if row["error"] > max(2, 2.5 * row["expected"])]
    accurate = [row["verdict"] == "good" for row in rows if row["error"] < ACCURATE_BELOW[row["kind"]]]
    print(f"\nGood, and over 2 mm and 2.5 times the expected error: {len(wrong)} of {len(good)} (goal: 1%)", *wrong)
    print(f"Accurate and good: {sum(accurate)} of {len(accurate)}, {np.mean(accurate):.1%} (goal: 90%)")
    print(f"Structures within their margin: {np.mean([row['held'] for row in answered]):.0%}")
    for name, is_stop in (("deformable fits", False), ("rigid and affine stops", True)):
        own = [row["seconds"] for row in rows if ("stop" in row["family"]) == is_stop]
        trust, registration = (sum(row[stage] for row in own) for stage in ("trust", "registration"))
        print(f"Error and verdict, in times the registration, for {name}: {trust / registration:.2f}")


def timed_assessments() -> list[float]:
    """A list that gets the processor time of each error and verdict, without the distances and overlaps."""
    seconds, assess = [], measures.assess

    def timed(*arguments: Any) -> Any:
        start, trust = time.process_time(), assess(*arguments)
        seconds.append(time.process_time() - start)
        return trust

    measures.assess = timed
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=50_000, help="the first pair's seed")
    parser.add_argument("--count", type=int, default=608)
    parser.add_argument("--rows", type=Path, help="write each pair's outcome here, one line of JSON each")
    parser.add_argument("--picture", type=Path, help="plot claimed against real coverage here")
    arguments, seconds, rows = parser.parse_args(), timed_assessments(), []
    for seed in range(arguments.first, arguments.first + arguments.count):
        rows.append(outcome(seed, seconds))
        if arguments.rows:
            arguments.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))
    summarise(rows)
    if arguments.picture:
        from coverage_picture import draw_coverage  # it needs matplotlib

        answered = [family for family in FAMILIES if family not in WITHOUT_AN_ANSWER]
        shares = {
            name: np.ravel([row["shares_of_bound"] for row in rows if row["family"] == name]) for name in answered
        }
        draw_coverage(shares, arguments.picture)


if __name__ == "__main__":
    main()
