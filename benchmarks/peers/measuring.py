"""Rows of figures, for the product and for a peer, timed by one rule."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from cases import Case

from anatreg.alignment import align
from anatreg.options import Options
from anatreg.transform.warp import Warp
from peers.coherent_drift import RUSTCPD
from peers.peer import Peer, Setting
from peers.registering import prepared
from peers.search import recorded_settings

Row = dict[str, Any]
"""A "subject" and a "method", with figures or else the reason why it was "skipped"."""
Outcome = TypeVar("Outcome")

PRODUCT, REFERENCE = "anatreg", "rustcpd at rank 300"
MOST_RUNS, PATIENCE = 7, 1.5  # runs, seconds
WRITTEN = (0, 3)  # exit statuses with a result


def fastest(call: Callable[[], Outcome]) -> tuple[Outcome, float]:
    """The result, and the least time of a few runs. A slow call runs once."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < PATIENCE:
        start = time.perf_counter()
        outcome = call()
        times.append(time.perf_counter() - start)
    return outcome, min(times)


def register(case: Case) -> Warp:
    """Bare points have no directions yet, so finding those is part of their registration."""
    moving, fixed = case.extract() if case.is_bare else case.anatomies
    return align(moving.points, fixed.points, Options(), torch.device("cpu"))


def product_row(case: Case) -> Row:
    points = max(len(side.points) for side in case.anatomies)
    warp, seconds = fastest(lambda: register(case))
    figures = {"error": case.error(warp.to_moving), "seconds": seconds, "points": points}
    return {"subject": case.name, "method": PRODUCT} | figures


def command_figures(case: Case) -> Row:
    """The time and peak memory of the whole command, from files to files, in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "anatreg", case.kind, *case.sources, "--output", scratch, "--device", "cpu"]
        watcher = [sys.executable, Path(__file__).with_name("peak_memory.py")]
        done = subprocess.run([*watcher, *command], capture_output=True, text=True)
    if done.returncode not in WRITTEN:
        raise RuntimeError(f"anatreg failed on {case.name}: {done.stderr.strip()}")
    seconds, gigabytes = map(float, done.stdout.split())
    return {"command_seconds": seconds, "gigabytes": gigabytes}


def peer_row(peer: Peer, case: Case, setting: Setting | None = None) -> Row:
    """At the recorded setting, unless another is given."""
    row, setting = {"subject": case.name, "method": peer.name}, setting or recorded_setting(peer, case.name)
    if reason := why_skipped(peer, setting):
        return row | {"skipped": reason}
    to_moving, seconds = fastest(prepared(peer, case, setting))
    points = min(setting["points"], max(len(side.points) for side in case.anatomies))
    return row | {"error": case.error(to_moving), "seconds": seconds, "points": points, "setting": setting}


def recorded_setting(peer: Peer, subject: str) -> Setting:
    return recorded_settings().get(peer.name, {}).get(subject, {})


def why_skipped(peer: Peer, setting: Setting) -> str | None:
    if reason := peer.why_missing() or (setting.get("start") == "affine" and RUSTCPD.why_missing()):
        return reason
    return None if setting else "no setting is recorded; run with --search"
