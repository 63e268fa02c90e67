"""`anatreg apply`."""

import argparse
from pathlib import Path

from anatreg.commands.importing import large_imports
from anatreg.commands.saved_result import check_inputs
from anatreg.files.outputs import transform_in
from anatreg.files.whole import check_file, whole_files
from anatreg.progress import Progress, part_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "result",
        type=Path,
        metavar="RESULT",
        help="the folder of a registration, or an ITK transform or displacement field",
    )
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="an image, DICOM file or folder, model or point list")
    add("--output", type=Path, required=True, metavar="DIR_OR_FILE", help="a folder, or for one INPUT a file")
    add("--to", choices=["fixed", "moving"], default="fixed", help="the side to carry to; default: fixed")
    add("--reference", type=Path, metavar="IMAGE", help="put images on this one's grid, not on their own voxels")
    add("--interpolation", choices=["auto", "nearest", "linear"], default="auto", help="auto tells labels from scans")
    add("--overwrite", action="store_true", help="replace earlier outputs; never an input")
    add("--even-if-failed", action="store_true", help="use a result whose verdict is failed")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    transform = transform_in(arguments.result)
    inputs = check_inputs(transform, [*arguments.inputs, arguments.reference], arguments.even_if_failed)

    from anatreg.files.carrying.targets import targets_of

    targets = targets_of(arguments.inputs, arguments.output)
    for target in targets:
        check_file(target, arguments.overwrite, inputs)
    with whole_files(targets[0].parent, [target.name for target in targets], arguments.overwrite) as staging:
        kinds = _carry(transform, [staging / target.name for target in targets], arguments, progress)
    progress("Done", 1.0)
    for target, kind in zip(targets, kinds, strict=True):
        print(f"Wrote {target} ({kind}).")
    return 0


def _carry(transform: Path, targets: list[Path], arguments: argparse.Namespace, progress: Progress) -> list[str]:
    """Returns what each input was taken for."""
    with large_imports():
        from anatreg.files.carrying.directed_warp import DirectedWarp
        from anatreg.files.carrying.images import carry_image
        from anatreg.files.carrying.models import carry_model
        from anatreg.files.formats import MODELS, format_of
        from anatreg.files.grid import Grid
        from anatreg.files.images import read_image
        from anatreg.files.landmarks import POINT_READERS
        from anatreg.files.transforms import read_transform

    directed = DirectedWarp(read_transform(transform), arguments.to)
    grid, kinds = arguments.reference and Grid.of(read_image(arguments.reference)), []
    for index, (source, target) in enumerate(zip(arguments.inputs, targets, strict=True)):
        extension = format_of(source)
        if extension in POINT_READERS:
            POINT_READERS[extension](source).write_moved(target, directed.forth)
            kinds.append("points")
        elif extension in MODELS:
            kinds.append(carry_model(source, target, directed))
        else:
            share = part_of(progress, index / len(targets), (index + 1) / len(targets))
            kinds.append(carry_image(source, target, directed, grid, arguments.interpolation, share))
    return kinds
