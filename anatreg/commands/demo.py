"""Register a generated vessel tree and a generated organ, and say where the pictures are."""

import argparse
from pathlib import Path
from typing import Any

from anatreg.commands.registering import summarise
from anatreg.files.outputs import check_output
from anatreg.files.whole import check_file, whole_files
from anatreg.progress import Progress

MASKS = "demo-moving.nrrd", "demo-fixed.nrrd"
OWN_FOLDER = Path("anatreg-demo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=OWN_FOLDER, metavar="DIR", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in a DIR of your own")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    overwrite, status = arguments.overwrite or arguments.output == OWN_FOLDER, 0
    for kind in ("vessels", "shape"):
        check_output(arguments.output / kind, overwrite)
        for name in MASKS:
            check_file(arguments.output / kind / name, overwrite)

    from anatreg.files.images import write_image
    from anatreg.phantoms.organ import organ_pair
    from anatreg.phantoms.vessels import vessel_pair
    from anatreg.registration import register

    for kind, make in (("vessels", vessel_pair), ("shape", organ_pair)):
        pair, folder = make(), arguments.output / kind
        landmarks: dict[str, Any] = {"moving_landmarks": pair.moving_landmarks, "fixed_landmarks": pair.fixed_landmarks}
        result = register(kind, pair.moving, pair.fixed, progress=progress, **landmarks)
        result.save(folder, overwrite=overwrite)
        with whole_files(folder, MASKS, overwrite) as staging:
            for name, mask in zip(MASKS, (pair.moving, pair.fixed), strict=True):
                write_image(mask, staging / name)
        print(f"The {kind} example, in mm:")
        status = max(status, summarise(result, folder))
    return status
