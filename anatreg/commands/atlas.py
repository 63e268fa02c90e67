"""`anatreg atlas`."""

import argparse
from pathlib import Path

from anatreg.atlas import folder as layout
from anatreg.atlas.entries import GOOD
from anatreg.commands.registering import ALIGNMENT_FAILED, add_options, add_treat_argument, given_options
from anatreg.errors import InputError
from anatreg.files.reading import check_readable
from anatreg.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "subjects", type=Path, nargs="+", metavar="SUBJECT", help="a mask, a mesh, or a folder of structures; 3 or more"
    )
    add("--output", type=Path, required=True, metavar="DIR", help="for the template, the meshes, the modes and a page")
    add("--segment", action="append", metavar="NAME_OR_LABEL", help="take only this structure; repeat for more")
    add("--landmarks", type=Path, metavar="FILE", help="carry these points from the finished template to each subject")
    add("--ignore-size", action="store_true", help="scale the subjects alike before finding the modes")
    add("--workers", type=int, default=1, metavar="N", help="subjects to register at once; default: 1")
    add("--overwrite", action="store_true", help="replace an atlas of other subjects or options, or earlier landmarks")
    add_treat_argument(parser)
    add_options(parser, ["pose", "stiffness", "device"])
    parser.epilog = "To resume a run, give the same command again. The exit status is 3 if a subject was left out."


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    output, landmarks, options = arguments.output, arguments.landmarks, given_options(arguments)
    if landmarks:
        check_readable(landmarks)
        if not layout.read_index(output):
            raise InputError(f"{landmarks} must be placed on the template, and {output} has none yet: build it first.")

    from anatreg.atlas.building import build_atlas
    from anatreg.atlas.page import tally

    atlas = build_atlas(
        arguments.subjects,
        output,
        ignore_size=arguments.ignore_size,
        workers=arguments.workers,
        overwrite=arguments.overwrite and not landmarks,  # they would not lie on another template
        progress=progress,
        **options,
    )
    if landmarks:
        atlas.carry_landmarks(landmarks, overwrite=arguments.overwrite)
    for one in atlas.entries:
        if one.status != GOOD:
            print(f"{one.name}: {one.status}. {one.reason}")
    print(tally(atlas.entries))
    print(f"The page is {output / layout.PAGE}, beside {layout.TEMPLATE}.")
    if landmarks:
        print(f"The landmarks are in {output / layout.LANDMARKS}, and in {layout.LANDMARK_TABLE}.")
    return ALIGNMENT_FAILED if atlas.left_out else 0
