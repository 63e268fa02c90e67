"""`anatreg maps`."""

import argparse
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anatreg.commands.saved_result import check_inputs
from anatreg.errors import InputError
from anatreg.files.outputs import ERROR_GRID, TRANSFORM, transform_in
from anatreg.files.whole import check_file
from anatreg.maps.names import IMAGES, OTHER_SIDE
from anatreg.progress import Progress

if TYPE_CHECKING:
    from anatreg.files.grid import Grid


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", type=Path, metavar="RESULT", help="the folder of a registration, or its transform")
    add("--reference", type=Path, metavar="IMAGE", help="a scan or mask whose grid the maps take")
    add("--output", type=Path, required=True, metavar="DIR", help="for a .nrrd file for each map")
    add("--side", choices=list(OTHER_SIDE), default="fixed", help="the side that IMAGE and FILE show; default: fixed")
    add("--surface", type=Path, metavar="FILE", help="a mesh or mask on which to show the signed change and all maps")
    add("--segment", action="append", metavar="NAME_OR_LABEL", help="what to take from FILE; repeat to join")
    add("--only", action="append", choices=IMAGES, help="write only this image; repeat for more")
    add("--spacing", type=float, metavar="MM", help="fill the box of IMAGE with voxels of this size")
    add("--overwrite", action="store_true", help="replace earlier maps; never an input")
    add("--even-if-failed", action="store_true", help="use a result whose verdict is failed")
    parser.epilog = "Each map says what happens on the way from its side to the other one."


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    if not arguments.reference and (not arguments.surface or arguments.only or arguments.spacing is not None):
        raise InputError("Maps as images need --reference IMAGE, whose grid they take.")
    if arguments.segment and not arguments.surface:
        raise InputError("--segment picks from the --surface file, and there is none.")
    transform = transform_in(arguments.result)
    inputs = check_inputs(transform, [arguments.reference, arguments.surface], arguments.even_if_failed)

    from anatreg.files.error_grid import ErrorGrid
    from anatreg.files.transforms import read_transform
    from anatreg.maps.maps import Maps, file_names
    from anatreg.transform.warp import Warp

    if not isinstance(warp := read_transform(transform), Warp):
        raise InputError(f"{transform} is a deformable transform of another form than anatreg writes.")
    stored = transform.with_name(ERROR_GRID)
    errors = ErrorGrid.read(stored) if transform.name == TRANSFORM and stored.is_file() else None
    side, other = arguments.side, OTHER_SIDE[arguments.side]
    expected_error = errors.expected_error if errors else None
    maps = Maps(warp, arguments.reference, expected_error, side=side, spacing=arguments.spacing)
    names = (arguments.only or maps.names) if arguments.reference else []
    for name in file_names(names, bool(arguments.surface)):
        check_file(arguments.output / name, arguments.overwrite, inputs)
    chosen = {"surface": arguments.surface, "segment": arguments.segment, "overwrite": arguments.overwrite}
    written = maps.save(arguments.output, names, progress=progress, **chosen)
    print(f"Wrote {', '.join(path.name for path in written)} in {arguments.output}.")
    print(f"They lie on the {side} side. The Jacobian is the {other} volume divided by the {side} volume.")
    if errors is None:
        print(f"{arguments.result} does not hold its expected error, so that map is left out: register again for it.")
    elif maps.grid:
        corners = errors.grid.points(np.array(list(product((0, 1), repeat=3))) * errors.grid.size)
        if not _meets(maps.grid, corners if side == "fixed" else warp.to_moving(corners)):
            print(f"{arguments.reference} lies away from the {side} anatomy. If it is {other}, add --side {other}.")
    return 0


def _meets(grid: "Grid", corners: np.ndarray) -> bool:
    indices = grid.indices(corners)
    return bool((indices.max(axis=0) > 0).all() and (indices.min(axis=0) < grid.size).all())
