"""The `anatreg` command."""

import argparse
import sys
import time
from collections.abc import Sequence

from anatreg import __version__
from anatreg.commands import demo, shape, train, vessels
from anatreg.errors import InputError

COMMANDS = {"vessels": vessels, "shape": shape, "demo": demo, "train": train}
BAD_INPUT, INTERRUPTED = 2, 130


class ProgressLine:
    """One line on a terminal, rewritten in place. In a log, a new line every few seconds."""

    def __init__(self) -> None:
        self._on_terminal, self._shown = sys.stderr.isatty(), time.monotonic()

    def __call__(self, stage: str, done: float) -> None:
        if done >= 1:
            self.clear()
        elif time.monotonic() - self._shown > (0.1 if self._on_terminal else 5):
            self._shown = time.monotonic()
            line = f"{done:4.0%} {stage}"
            print(f"\r{line:78.78}" if self._on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._on_terminal:
            print(f"\r{'':78}\r", end="", file=sys.stderr, flush=True)


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="anatreg",
        description="Align deformed anatomy. For research; not a medical device.",
        epilog="Exit status: 0 done; 2 bad input, nothing written; 3 written for inspection, but the alignment failed.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        about = module.__doc__ or ""
        module.add_arguments(commands.add_parser(name, help=about.partition("\n")[0], description=about))
    arguments, progress = parser.parse_args(words), ProgressLine()
    try:
        return COMMANDS[arguments.command].run(arguments, progress)
    except (InputError, OSError) as error:
        progress.clear()
        print(f"anatreg: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        progress.clear()
        return INTERRUPTED
