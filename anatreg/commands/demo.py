"""Register a generated vessel tree, an organ, and a liver with its veins, and say where the pictures are."""

import argparse
from pathlib import Path
from typing import Any

from anatreg.commands.importing import large_imports
from anatreg.commands.registering import summarise
from anatreg.files.outputs import check_output
from anatreg.files.whole import check_file, whole_files
from anatreg.progress import Progress

SIDES = "demo-moving", "demo-fixed"
MASKS = [f"{side}.nrrd" for side in SIDES]
OWN_FOLDER = Path("anatreg-demo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=OWN_FOLDER, metavar="DIR", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in a DIR of your own")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    overwrite, status = arguments.overwrite or arguments.output == OWN_FOLDER, 0
    for kind in ("vessels", "shape", "register"):
        check_output(folder := arguments.output / kind, overwrite)
        for path in [*(folder / name for name in MASKS), *(one for side in SIDES for one in folder.glob(f"{side}/*"))]:
            check_file(path, overwrite)

    with large_imports():
        from anatreg.files.images import write_image
        from anatreg.phantoms.liver import liver_with_veins
        from anatreg.phantoms.organ import organ_pair
        from anatreg.phantoms.vessels import vessel_pair
        from anatreg.registration import register

    for kind, make in (("vessels", vessel_pair), ("shape", organ_pair), ("register", liver_with_veins)):
        pair, folder = make(), arguments.output / kind
        options: dict[str, Any] = {"moving_landmarks": pair.moving_landmarks, "fixed_landmarks": pair.fixed_landmarks}
        options |= {"treat": {"tumour": "measure"}} if kind == "register" else {}
        result = register(kind, pair.moving, pair.fixed, progress=progress, **options)
        result.save(folder, overwrite=overwrite)
        for side, given in zip(SIDES, (pair.moving, pair.fixed), strict=True):
            place, masks = (folder / side, given) if isinstance(given, dict) else (folder, {side: given})
            with whole_files(place, [f"{name}.nrrd" for name in masks], overwrite) as staging:
                for name, mask in masks.items():
                    write_image(mask, staging / f"{name}.nrrd")
        print(f"The {kind} example, in mm:")
        status = max(status, summarise(result, folder))
    return status
