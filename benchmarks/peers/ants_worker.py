"""ANTs' label registration: ants_worker.py FOLDER OPTIONS. Prints its processor seconds and its transforms, as JSON.

A script of its own, since antspyx pins its own NumPy and SciPy. FOLDER holds fixed.nrrd and moving.nrrd.
"""

import json
import sys
import time

import ants


def main(folder: str, given: str) -> None:
    images, options = [ants.image_read(f"{folder}/{side}.nrrd") for side in ("fixed", "moving")], json.loads(given)
    stage = [tuple(one) if isinstance(one, list) else one for one in options.pop("stage")]
    start = time.process_time()
    found = ants.label_image_registration(
        *images, type_of_deformable_transform=stage, output_prefix=f"{folder}/found", **options
    )
    print(json.dumps([time.process_time() - start, found["fwdtransforms"]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
