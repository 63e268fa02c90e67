"""`anatreg batch`."""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

from anatreg.cohort.job import run_pair
from anatreg.cohort.pairs import read_pairs
from anatreg.cohort.resuming import tidy_folder
from anatreg.cohort.summary import PAGE, TABLE, Entry, check_summary, tally, write_summary
from anatreg.cohort.workers import run_in_workers
from anatreg.commands.registering import (
    ALIGNMENT_FAILED,
    add_options,
    add_segment_arguments,
    add_treat_argument,
    given_options,
)
from anatreg.errors import InputError
from anatreg.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "pairs",
        type=Path,
        metavar="PAIRS",
        help="a CSV file with the columns moving and fixed, and maybe name and kind",
    )
    add("--output", type=Path, required=True, metavar="DIR", help="for a folder per pair and the summary")
    add("--kind", choices=["register", "vessels", "shape"], help="for rows that state none")
    add("--workers", type=int, default=1, metavar="N", help="pairs to register at once; default: 1")
    add("--overwrite", action="store_true", help="replace results that came from other files, options or versions")
    add_segment_arguments(parser)
    add_treat_argument(parser)
    add_options(parser)
    parser.epilog = "To resume a run, give the same command again."


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    if arguments.workers < 1:
        raise InputError(f"--workers must be at least 1, not {arguments.workers}.")
    output = arguments.output
    pairs, unused = read_pairs(arguments.pairs, arguments.kind, given_options(arguments))
    check_summary(output, pairs, arguments.overwrite, arguments.pairs)
    if unused:
        print(f"These columns are not used: {', '.join(unused)}.")
    entries: dict[int, Entry] = {}
    work = partial(run_pair, output=output, overwrite=arguments.overwrite)
    with tidy_folder(output):
        with closing(run_in_workers(work, pairs, arguments.workers)) as outcomes:
            for index, report, error in outcomes:
                entry = entries[index] = Entry(pairs[index], report, error)
                print(f"{len(entries)}/{len(pairs)} {entry.pair.name}: {entry.verdict}. {entry.reason}", flush=True)
        ordered = [entries[index] for index in range(len(pairs))]
        write_summary(output, ordered)
    print(f"{tally(ordered)}. The table is {output / TABLE}, beside {PAGE}.")
    return ALIGNMENT_FAILED if any(entry.verdict in ("failed", "error") for entry in ordered) else 0
