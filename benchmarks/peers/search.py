"""A small search for each peer's best setting, and the file that records what it found.

A peer is tuned on the truth of the cases that it is then judged on, which no user could do.
The product keeps its defaults throughout.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case

from peers.peer import Peer, Setting
from peers.registering import error_of, prepared, timed

SETTINGS_FILE = Path(__file__).with_name("settings.json")
TRUTH_POINTS = 300
CLEAR_GAIN = 0.995  # a smaller one may be only noise in the timing
TIME_POWER = 0.03  # halving the time is worth 2% of error, so that of two equally good settings the faster wins


def recorded_settings() -> dict[str, dict[str, Setting]]:
    """By peer, then by case or by part of the comparison."""
    return json.loads(SETTINGS_FILE.read_text()) if SETTINGS_FILE.exists() else {}


def record(peer: str, case: str, setting: Setting) -> None:
    settings = recorded_settings()
    settings.setdefault(peer, {})[case] = setting
    # One line for each setting, so that a change is easy to read.
    blocks = [
        f'"{name}": {{\n' + ",\n".join(f'  "{key}": {json.dumps(cases[key])}' for key in sorted(cases)) + "\n}"
        for name, cases in sorted(settings.items())
    ]
    SETTINGS_FILE.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def search_registration(peer: Peer, subject: str, cases: Sequence[Case]) -> None:
    """One setting for all the `cases`, recorded under `subject`."""

    def cost(setting: Setting, case: Case) -> float:
        try:
            fit, seconds = timed(prepared(peer, case, setting))
            return error_of(case, fit, TRUTH_POINTS) * seconds**TIME_POWER
        except (ValueError, RuntimeError, ImportError) as error:  # singular equations, or a start that is not installed
            print(f"{peer.name} on {case.name} fails at {setting}: {error}")
            return np.inf

    teacher, keys = peer.learns
    lesson = recorded_settings().get(teacher, {}).get(subject, {})
    first = peer.first | {key: lesson[key] for key in keys if key in lesson}
    search(peer, subject, lambda setting: np.mean([cost(setting, case) for case in cases]), first)


def search(peer: Peer, subject: str, cost: Callable[[Setting], float], first: Setting) -> None:
    """Changes one key at a time and keeps each gain. A number goes on in the direction that helps."""
    starts = [first | seed for seed in ({}, *peer.seeds)]
    costs = np.nan_to_num([cost(start) for start in starts], nan=np.inf)
    best, least, trials = starts[costs.argmin()], costs.min(), len(starts)
    for key in (*peer.choices, *peer.again):
        for path in _paths(peer.choices[key], best[key]):
            before = best
            for value in path:
                trials, found = trials + 1, cost(best | {key: value})
                if not found < CLEAR_GAIN * least:
                    break
                best, least = best | {key: value}, found
            if best is not before and _is_number(best[key]):
                break
    record(peer.name, subject, best)
    print(f"{peer.name} on {subject}, best of {trials} at a cost of {least:.2f}: {best}", flush=True)


def _paths(values: Sequence[Any], current: Any) -> Iterator[Sequence[Any]]:
    if _is_number(current):
        yield [value for value in values if value > current]
        yield [value for value in reversed(values) if value < current]
    else:
        yield from ([value] for value in values if value != current)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
