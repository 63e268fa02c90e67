"""`anatreg sequence`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from anatreg.commands.registering import ALIGNMENT_FAILED, add_options, add_treat_argument, given_options
from anatreg.errors import InputError
from anatreg.files.reading import check_readable
from anatreg.motion.saving import PLOT, REPORT, check_series_folder
from anatreg.progress import Progress, part_of

if TYPE_CHECKING:
    from anatreg.motion.series import Series


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    about = "a file or folder for each frame, in order; or one folder of those, or one 4D label map"
    add("frames", type=Path, nargs="+", metavar="FRAME", help=about)
    add("--output", type=Path, required=True, metavar="DIR", help="for the transforms, the curves and the report")
    add("--overwrite", action="store_true", help="replace an earlier result in DIR")
    add("--cyclic", action="store_true", help="the first frame follows the last, as in a heartbeat or a breath")
    add("--segment", action="append", metavar="NAME_OR_LABEL", help="take only this structure; repeat for more")
    add_treat_argument(parser)
    add("--points", type=Path, metavar="FILE", help="points in the first frame, whose tracks are written")
    add("--envelope", metavar="NAME_OR_FILE", help="a structure in the first frame, whose swept space is written")
    add_options(parser, ["stop_at", "device"])


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    options, folder = given_options(arguments), arguments.output
    swept_file = Path(arguments.envelope) if arguments.envelope and Path(arguments.envelope).exists() else None
    inputs = [*arguments.frames, *filter(None, (arguments.points, swept_file))]
    for path in inputs:
        check_readable(path, or_folder=True)
    for path in check_series_folder(folder, arguments.overwrite):
        if any(map(path.samefile, inputs)):
            raise InputError(f"{path} is an input, and inputs are never overwritten: choose another output.")

    from anatreg.files.landmarks import load_landmarks
    from anatreg.motion.tracking import register_sequence

    if arguments.points:  # refused before the work
        load_landmarks(arguments.points, "tracked", "LPS")
    series = register_sequence(
        arguments.frames, cyclic=arguments.cyclic, progress=part_of(progress, 0.0, 0.5), **options
    )
    extras = {"points": arguments.points, "envelope": arguments.envelope}
    series.save(folder, **extras, overwrite=arguments.overwrite, progress=part_of(progress, 0.5, 1.0))
    return _summarise(series, folder)


def _summarise(series: "Series", folder: Path) -> int:
    for name, curves in series.curves.items():
        if (most := curves.volume.max()) > 0:
            least = curves.volume.min()
            print(
                f"{name}: from {most:.4g} mL in frame {curves.volume.argmax()} to {least:.4g} mL in frame "
                f"{curves.volume.argmin()}, which is {100 * (1 - least / most):.0f}% less."
            )
    frames: dict[str, list[int]] = {}
    for frame in range(1, len(series)):
        if frame not in series.spoilt:  # its outline is known to be wrong, so it cannot judge the motion
            frames.setdefault(series[frame].quality.verdict, []).append(frame)
    for verdict, own in frames.items():
        furthest = max(own, key=lambda frame: series[frame].quality.before.mean_surface_distance)
        print(f"Verdict for {'frames' if own[1:] else 'frame'} {', '.join(map(str, own))}: {verdict}.")
        print(f"  Frame {furthest}: {series[furthest].quality.reason}")
    print(*series.notes, f"The plot is {folder / PLOT}, beside the transforms and {REPORT}.", sep="\n")
    return ALIGNMENT_FAILED if "failed" in frames else 0
