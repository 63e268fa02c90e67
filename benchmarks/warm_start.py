"""Refits against fresh registrations: after one more guiding landmark, and after small movements of the fixed side.

Times are processor times of the fit alone, from oriented points to a transform. Errors are at the true pairs, in mm.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import Map
from markdown_tables import print_header, print_row

from anatreg.alignment import Alignment, align_structures
from anatreg.clouds.frame import turned
from anatreg.devices import CPU
from anatreg.options import Options
from anatreg.points import PointPairs, Structures
from anatreg.registration import register

LANDMARKS, STEPS = 2, 12
MOVEMENT = 0.04  # of the anatomy's radius, at its furthest


class Job:
    def __init__(self, folder: Path) -> None:
        case = json.loads((folder / "case.json").read_text())
        self.first = register(case["kind"], folder / case["moving"], folder / case["fixed"], device="cpu")
        self.truth = PointPairs(*np.hsplit(np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1, ndmin=2), 2))

    def errors(self, found: Alignment, move: Map = np.asarray) -> np.ndarray:
        return np.linalg.norm(found.warp.to_moving(move(self.truth.fixed)) - self.truth.moving, axis=1)

    def fit(self, fixed: Structures, guides: PointPairs | None, earlier: Alignment | None) -> tuple[Alignment, float]:
        start = time.process_time()
        found = align_structures(self.first.moving.fitted, fixed, Options(), CPU, guides, earlier=earlier)
        return found, time.process_time() - start

    def with_landmarks(self) -> list[float]:
        """They are added one by one, at random among the quarter of the true pairs that are furthest off."""
        earlier, fixed, rows = self.first.alignment, self.first.fixed.fitted, []
        worst = np.argsort(self.errors(earlier))[len(self.truth.fixed) * 3 // 4 :]
        chosen = np.random.default_rng(0).permutation(worst)[:LANDMARKS]
        for count in range(1, len(chosen) + 1):
            guides = PointPairs(self.truth.moving[chosen[:count]], self.truth.fixed[chosen[:count]])
            (fresh, slow), (earlier, quick) = self.fit(fixed, guides, None), self.fit(fixed, guides, earlier)
            rows.append([self.errors(fresh).mean(), self.errors(earlier).mean(), quick / slow])
        return list(np.mean(rows, axis=0))

    def tracked(self) -> list[float]:
        """The fixed side shifts and bends along a loop. The errors are those of its last step."""
        earlier, times, fixed = self.first.alignment, [], self.first.fixed.fitted
        for step in range(1, STEPS + 1):
            move = movement(fixed, step / (STEPS + 2))
            earlier, seconds = self.fit(moved := tuple(map(carrier(move), fixed)), None, earlier)
            times.append(seconds)
        fresh, slow = self.fit(moved, None, None)
        return [self.errors(fresh, move).mean(), self.errors(earlier, move).mean(), np.mean(times) / slow]


def movement(side: Structures, phase: float) -> Map:
    centre, radius = side[0].positions.mean(axis=0), np.linalg.norm(side[0].positions.std(axis=0))
    rng, angle = np.random.default_rng(1), 2 * np.pi * phase
    fronts, shift = rng.normal(size=(3, 3)) / radius, np.array([np.sin(angle), (1 - np.cos(angle)) / 2, 0])
    return lambda x: x + MOVEMENT * radius * (0.7 * shift + 0.5 * np.sin(angle / 2) * np.sin((x - centre) @ fronts))


def carrier(move: Map) -> Callable:
    def carried(points):
        slopes = [move(points.positions + step) - move(points.positions - step) for step in np.eye(3) / 2]
        return replace(points, positions=move(points.positions), directions=turned(points, np.stack(slopes, axis=-1)))

    return carried


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds cases/ and field/")
    parser.add_argument("words", nargs="*", help="only cases with one of these in their name")
    arguments, rows = parser.parse_args(), []
    print_header("Case", "Landmark: fresh", "refit", "time", "Tracking: fresh", "refit", "time")
    for path in sorted(arguments.data.glob("*/*/truth.csv")):
        if not arguments.words or any(word in path.parent.name for word in arguments.words):
            job = Job(path.parent)
            rows.append([*job.with_landmarks(), *job.tracked()])
            print_row(path.parent.name, *(f"{value:.2f}" for value in rows[-1]))
    print_row("Mean", *(f"{value:.2f}" for value in np.mean(rows, axis=0)))
    print_row("Median", *(f"{value:.2f}" for value in np.median(rows, axis=0)))


if __name__ == "__main__":
    main()
