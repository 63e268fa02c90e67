"""Rows of figures, for the product and for a peer, timed by one rule."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from cases import Case

from anatreg.alignment import align_structures
from anatreg.files.transforms import to_itk
from anatreg.options import Options
from anatreg.transform.warp import Warp
from peers.coherent_drift import RUSTCPD
from peers.label_images import missing_overlap
from peers.peer import Peer, Setting
from peers.registering import clouds_of, error_of, prepared, timed
from peers.search import recorded_settings

Row = dict[str, Any]
"""A "subject" and a "method", with figures or else the reason why it was "skipped"."""
Outcome = TypeVar("Outcome")

PRODUCT, REFERENCE = "anatreg", "rustcpd at rank 300"
MOST_RUNS, PATIENCE = 7, 1.5  # runs, seconds
WRITTEN = (0, 3)  # exit statuses with a result


def fastest(call: Callable[[], Outcome]) -> tuple[Outcome, float]:
    """The result, and the least processor time of a few runs. A slow call runs once."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < PATIENCE:
        outcome, seconds = timed(call)
        times.append(seconds)
    return outcome, min(times)


def register(case: Case, from_inputs: bool = False) -> Warp:
    """Bare points have no directions yet, so finding those is part of their registration."""
    moving, fixed = case.extract() if from_inputs or case.is_bare else case.anatomies
    return align_structures(moving.fitted, fixed.fitted, Options(), torch.device("cpu")).warp


def product_row(case: Case) -> Row:
    points = max(map(len, clouds_of(case)))
    warp, seconds = fastest(lambda: register(case))
    error = case.error(warp.to_moving) if case.truth else missing_overlap(case, to_itk(warp))
    return {"subject": case.name, "method": PRODUCT, "error": error, "seconds": seconds, "points": points}


def mask_figures(case: Case) -> Row:
    """The time to set against a peer that starts from masks: with finding the surfaces and centerlines."""
    return {"mask_seconds": fastest(lambda: register(case, from_inputs=True))[1]}


def command_figures(case: Case) -> Row:
    """The processor time and peak memory of the whole command, from files to files, in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "anatreg", case.kind, *case.sources, "--output", scratch, "--device", "cpu"]
        watcher = [sys.executable, Path(__file__).with_name("peak_memory.py")]
        done = subprocess.run([*watcher, *command], capture_output=True, text=True)
    if done.returncode not in WRITTEN:
        raise RuntimeError(f"anatreg failed on {case.name}: {done.stderr.strip()}")
    seconds, gigabytes = map(float, done.stdout.split())
    return {"command_seconds": seconds, "gigabytes": gigabytes}


def peer_row(peer: Peer, case: Case, setting: Setting) -> Row:
    row = {"subject": case.name, "method": peer.name}
    if reason := why_skipped(peer, setting):
        return row | {"skipped": reason}
    fit, seconds = fastest(prepared(peer, case, setting))
    row |= {"error": error_of(case, fit), "seconds": seconds, "setting": setting}
    if peer.takes == "masks":
        return row | {"from_masks": True}
    return row | {"points": min(setting["points"], max(map(len, clouds_of(case))))}


def recorded_setting(peer: Peer, subject: str) -> Setting:
    return recorded_settings().get(peer.name, {}).get(subject, {})


def why_skipped(peer: Peer, setting: Setting) -> str | None:
    if reason := peer.why_missing() or (setting.get("start") == "affine" and RUSTCPD.why_missing()):
        return reason
    return None if setting else "no setting is recorded; run with --search"
