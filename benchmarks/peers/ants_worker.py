"""ANTs' label registration: ants_worker.py MOVING FIXED CARRIED SETTING. Prints its processor seconds.

A script of its own, since antspyx pins its own NumPy and SciPy. SETTING is JSON, as in `benchmarks/abdomen.py`.
"""

import json
import sys
import tempfile
import time

import ants


def main(moving_path: str, fixed_path: str, carried_path: str, setting: str) -> None:
    options = json.loads(setting)
    moving, fixed = ants.image_read(moving_path), ants.image_read(fixed_path)
    margin = options.pop("margin", 0)
    padded = [ants.pad_image(one, pad_width=[(margin, margin)] * 3) if margin else one for one in (fixed, moving)]
    if stage := options.pop("stage", None):
        model, step, *levels = stage
        options["type_of_deformable_transform"] = [model, step, "CC", 2, *map(tuple, levels)]  # CC is for scans only
    with tempfile.TemporaryDirectory() as scratch:
        start = time.process_time()
        found = ants.label_image_registration(*padded, output_prefix=f"{scratch}/", **options)
        seconds = time.process_time() - start
        ants.image_write(ants.apply_transforms(fixed, moving, found["fwdtransforms"], "nearestNeighbor"), carried_path)
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
