"""What one guiding landmark gains at the advised place, and at random ones.

python benchmarks/advice.py --data DATA

Landmarks are true pairs, so they can only be put where the truth is known. The target is either the whole organ, or a
tumour: the tenth of the true points that is nearest to a random one, which itself may not hold the landmark.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from markdown_tables import print_header, print_row

from anatreg.registration import register

CANDIDATES, RANDOM_PLACES, TUMOURS = 150, 12, 6


def gains_in(folder: Path) -> np.ndarray:
    """(2, 3): for the organ and for a tumour, the error, and by how much an advised and a random landmark lower it."""
    case, rng = json.loads((folder / "case.json").read_text()), np.random.default_rng(0)
    moving, fixed = np.hsplit(rng.permutation(np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)), 2)
    job = case["kind"], folder / case["moving"], folder / case["fixed"]
    first = register(*job)
    carried = first.to_fixed(moving)
    errors = np.linalg.norm(carried - fixed, axis=1)

    def gains_with(mark: int) -> np.ndarray:
        pair = {"moving_landmarks": moving[[mark]], "fixed_landmarks": fixed[[mark]], "landmark_use": "guide"}
        return errors - np.linalg.norm(register(*job, start_from=first, **pair).to_fixed(moving) - fixed, axis=1)

    at_random = np.array([gains_with(mark) for mark in range(RANDOM_PLACES)])

    def row(targets: np.ndarray, forbidden: np.ndarray) -> list[float]:
        allowed = np.setdiff1d(np.arange(min(CANDIDATES, len(moving))), forbidden)
        place = first.advised_landmark(carried[targets], carried[allowed])
        advised = gains_with(int(np.linalg.norm(carried - place, axis=1).argmin()))
        return [own[..., targets].mean() for own in (errors, advised, at_random[allowed[allowed < RANDOM_PLACES]])]

    tumours = [np.argsort(np.linalg.norm(fixed - one, axis=1))[: len(fixed) // 10] for one in fixed[-TUMOURS:]]
    return np.array([row(np.arange(len(fixed)), np.empty(0)), np.mean([row(one, one) for one in tumours], axis=0)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    data = parser.parse_args().data
    print_header("Cases", "Target", "Error, mm", "Gain at the advised place", "At a random one", "Times as much")
    for group in ("patch", "surgery"):
        means = np.mean([gains_in(folder) for folder in sorted(data.glob(f"field/{group}-*"))], axis=0)
        for target, figures in zip(("the liver", "a tumour"), means, strict=True):
            print_row(group, target, *(f"{one:.2f}" for one in figures), f"{figures[1] / figures[2]:.1f}")


if __name__ == "__main__":
    main()
