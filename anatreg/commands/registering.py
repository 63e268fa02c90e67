"""What `anatreg register`, `anatreg vessels` and `anatreg shape` share."""

import argparse
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anatreg.commands.importing import large_imports
from anatreg.files.exports import structure_rows
from anatreg.files.outputs import check_output
from anatreg.files.reading import check_readable
from anatreg.files.report import report_of
from anatreg.files.treatments import parse_treatments
from anatreg.options import CHOICES, Options
from anatreg.progress import Progress

if TYPE_CHECKING:
    from anatreg.result import Result

ALIGNMENT_FAILED = 3
FILE_ARGUMENTS = "moving", "fixed", "moving_landmarks", "fixed_landmarks", "weights", "initial_transform"
INPUT_OPTIONS = (
    "segment",
    "moving_segment",
    "fixed_segment",
    "pair_by_name",
    "moving_landmarks",
    "fixed_landmarks",
    "initial_transform",
)
ADVANCED: dict[str, dict[str, Any]] = {
    "landmark_use": {"choices": CHOICES["landmark_use"], "help": "measure the error at the landmarks, or follow them"},
    "initial_transform": {"type": Path, "metavar": "FILE", "help": "a linear ITK or Slicer transform to start from"},
    "pose": {"choices": CHOICES["pose"], "help": "keep starts from how the inputs lie; search ignores that"},
    "mirror": {"action": "store_true", "default": None, "help": "align a left structure with a right one"},
    "stop_at": {"choices": CHOICES["stop_at"]},
    "method": {"choices": CHOICES["method"], "help": "the mixture model"},
    "stiffness": {
        "type": float,
        "metavar": "FACTOR",
        "help": "above 1 is stiffer than the data suggest, below 1 softer",
    },
    "device": {"choices": CHOICES["device"], "help": "auto takes a GPU only for a very large job"},
    "mode": {"choices": CHOICES["mode"], "help": "network then mixture, network alone, or mixture alone"},
    "weights": {"type": Path, "metavar": "FILE", "help": "a network from `anatreg train`"},
}
FOR_ORGANS = "mode", "weights"


def add_arguments(parser: argparse.ArgumentParser, kind: str) -> None:
    add = parser.add_argument
    what = "a file with several segments, or a folder of structures," if kind == "register" else "the structure"
    add("moving", type=Path, metavar="MOVING", help=f"{what} to carry across")
    add("fixed", type=Path, metavar="FIXED", help=f"{what} to align it with")
    add("--output", type=Path, required=True, metavar="DIR", help="for transform.h5, report.json and overlay.png")
    add("--overwrite", action="store_true", help="replace an earlier result in DIR")
    add_segment_arguments(parser, can_join=kind != "register")
    if kind == "register":
        add_treat_argument(parser)
    add("--moving-landmarks", type=Path, metavar="FILE", help="points in MOVING, as .mrk.json, .fcsv or .csv")
    add("--fixed-landmarks", type=Path, metavar="FILE", help="the same points in FIXED")
    add_options(parser, [name for name in ADVANCED if kind != "vessels" or name not in FOR_ORGANS])


def add_segment_arguments(parser: argparse.ArgumentParser, can_join: bool = True) -> None:
    add = parser.add_argument
    about = "what to take from label maps; repeat to join" if can_join else "take only this structure; repeat for more"
    add("--segment", action="append", metavar="NAME_OR_LABEL", help=about)
    add("--moving-segment", action="append", metavar="NAME_OR_LABEL", help="the same for MOVING alone")
    add("--fixed-segment", action="append", metavar="NAME_OR_LABEL", help="the same for FIXED alone")
    if can_join:
        add("--pair-by-name", action="store_true", help="match each segment with its namesake instead of joining them")


def add_treat_argument(parser: argparse.ArgumentParser) -> None:
    about = "take a structure as organ, vessels or rigid, or only measure it; * in NAME is any text; repeat for more"
    parser.add_argument("--treat", action="append", metavar="NAME=HOW", help=about)


def add_options(parser: argparse.ArgumentParser, names: Iterable[str] = ADVANCED) -> None:
    group = parser.add_argument_group("advanced", "The first choice is the default.")
    for name in names:
        group.add_argument(f"--{name.replace('_', '-')}", **ADVANCED[name])


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `register`, checked as far as they can be without loading torch."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = {option.name: given[option.name] for option in fields(Options) if option.name in given}
    Options(**settings)
    for name in FILE_ARGUMENTS:
        if name in given:
            check_readable(given[name], or_folder=name in ("moving", "fixed"))
    if "treat" in given:
        settings["treat"] = parse_treatments(given["treat"])
    return settings | {name: given[name] for name in INPUT_OPTIONS if name in given}


def run(arguments: argparse.Namespace, progress: Progress, kind: str) -> int:
    options = given_options(arguments)
    check_output(arguments.output, arguments.overwrite)

    with large_imports():
        from anatreg.registration import register

    result = register(kind, arguments.moving, arguments.fixed, progress=progress, **options)
    result.measure(progress)
    result.save(arguments.output, overwrite=arguments.overwrite)
    return summarise(result, arguments.output)


def summarise(result: "Result", folder: Path) -> int:
    """Prints the outcome and returns the exit status."""
    quality = result.quality
    before, after = quality.before, quality.after
    print(result.summary())
    distances = before.mean_surface_distance, after.mean_surface_distance
    print("Mean distance between the sides: {:.3g} before, {:.3g} after.".format(*distances))
    if after.landmark_error is not None:
        print(f"Error at the landmarks: {before.landmark_error:.3g} before, {after.landmark_error:.3g} after.")
    if rows := structure_rows(report_of(result), " -> "):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), sep="\n")
    for note in result.notes:
        print(note)
    print(f"The picture is {folder / 'overlay.png'}, beside transform.h5 and report.json.")
    return ALIGNMENT_FAILED if quality.verdict == "failed" else 0
