"""The `anatreg` command."""

import argparse
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from tqdm import tqdm

from anatreg import __version__
from anatreg.errors import InputError

# Each is a module of `anatreg.commands`. Only the one that is named gets imported, so help comes at once.
COMMANDS = {
    "register": "Align any mix of organs and vessel trees with one transform.",
    "vessels": "Align two vessel trees.",
    "shape": "Align two organ surfaces.",
    "apply": "Carry scans, segmentations, models and markups across a result.",
    "batch": "Align every pair in a list, and sum them up in one table.",
    "sequence": "Follow the motion through the frames of a heartbeat or a breath.",
    "atlas": "Build the mean shape of a cohort, with its modes of variation.",
    "maps": "Write the displacement, volume change, strain and error of a result as images.",
    "demo": "Align a generated vessel tree, an organ, and a liver with its veins.",
    "train": "Train a shape network on your own shapes, on generated ones, or on both.",
}
BAD_INPUT, INTERRUPTED = 2, 130


class ProgressBar:
    """Shown on a terminal from a job's first report to its last."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, stage: str, done: float) -> None:
        if self._bar is None:
            self._bar = tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None, miniters=0)
        self._bar.set_description(stage, refresh=False)
        self._bar.update(done - self._bar.n)
        if done >= 1:
            self._bar.close()
            self._bar = None


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show must not end a run
    atexit.register(gc.freeze)  # spares the last collection a walk through all of torch's objects
    progress = ProgressBar()
    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up as Ctrl-C does
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        return arguments.run(arguments, progress)
    except (InputError, OSError) as error:
        message, status = str(error), BAD_INPUT
    except MemoryError:
        message, status = "There is not enough memory for these inputs: crop, resample or decimate them.", BAD_INPUT
    except KeyboardInterrupt:
        message, status = "Interrupted.", INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
        progress("", 1.0)
    print(f"anatreg: {message}", file=sys.stderr)
    return status


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="anatreg",
        description="Align deformed anatomy. For research; not a medical device.",
        epilog="Exit status: 0 done; 2 bad input, nothing written; 3 written for inspection, but the alignment failed.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, about in COMMANDS.items():
        command = commands.add_parser(name, help=about, description=about)
        if name in words[:1]:
            module = import_module(f"anatreg.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)
