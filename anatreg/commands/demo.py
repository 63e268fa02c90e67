"""Register a generated vessel tree and a generated organ, and say where the pictures are."""

import argparse
from pathlib import Path

from anatreg.commands.registering import summarise
from anatreg.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=Path("anatreg-demo"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in a DIR of your own")
    parser.set_defaults(own_folder=parser.get_default("output"))


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    import SimpleITK as sitk

    from anatreg.files.outputs import check_output
    from anatreg.phantoms.organ import organ_pair
    from anatreg.phantoms.vessels import vessel_pair
    from anatreg.registration import register

    phantoms, status = {"vessels": vessel_pair, "shape": organ_pair}, 0
    overwrite = arguments.overwrite or arguments.output == arguments.own_folder
    for kind in phantoms:
        check_output(arguments.output / kind, overwrite)
    for kind, make in phantoms.items():
        pair, folder = make(), arguments.output / kind
        landmarks = {"moving_landmarks": pair.moving_landmarks, "fixed_landmarks": pair.fixed_landmarks}
        result = register(kind, pair.moving, pair.fixed, progress=progress, **landmarks)
        result.save(folder, overwrite=overwrite)
        for role, mask in (("moving", pair.moving), ("fixed", pair.fixed)):
            sitk.WriteImage(mask, folder / f"demo-{role}.nrrd", useCompression=True)
        print(f"The {kind} example, in mm:")
        status = max(status, summarise(result, folder))
    return status
