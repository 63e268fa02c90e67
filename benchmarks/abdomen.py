"""Seven abdominal organs of two people: anatreg against ANTs' `label_image_registration`, on one thread each.

    python -m venv ants && ants/bin/pip install antspyx
    python benchmarks/abdomen.py DATA --ants-python ants/bin/python            # ANTs at its best setting
    python benchmarks/abdomen.py DATA --ants-python ants/bin/python --search   # every setting, on the first case

Both are timed in processor seconds, from label maps in memory to a transform. Dice is the mean over the organs, after
resampling the moving labels onto the fixed grid by the nearest voxel.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from markdown_tables import print_header, print_row

import anatreg

WORKER = Path(__file__).parent / "peers/ants_worker.py"
# A stage is the model, the gradient step, and for each level its iterations, smoothing and shrink factor.
# The margin is empty voxels around the labels, since SyN holds the image's border still.
SHARP = {"stage": ["SyN", 0.5, [200, 100, 20, 0], [2, 1, 0, 0], [6, 4, 2, 1]], "margin": 6}
SIMILARITY = {"initial_transforms": "similarity"}
SETTINGS = {
    "defaults": {},
    "long steps": {"stage": ["SyN", 1.0, [100, 70, 50, 0], [3, 2, 1, 0], [8, 4, 2, 1]]},
    "B-spline": {"stage": ["BSplineSyN", 0.5, [100, 70, 20, 0], [3, 2, 1, 0], [8, 4, 2, 1]]},
    "sharp": SHARP,
    "sharp from a similarity": SHARP | SIMILARITY,
    "quick": SHARP | SIMILARITY | {"stage": ["SyN", 0.5, [200, 100, 0], [2, 1, 0], [6, 4, 1]]},
}
BEST = "sharp from a similarity"


def mean_dice(carried: sitk.Image, fixed: sitk.Image) -> float:
    ours, theirs = sitk.GetArrayViewFromImage(carried), sitk.GetArrayViewFromImage(fixed)
    masks = ((ours == label, theirs == label) for label in np.unique(theirs)[1:])
    return float(np.mean([2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in masks]))


def run_anatreg(paths: list[Path]) -> tuple[float, float]:
    moving, fixed = map(sitk.ReadImage, paths)
    start = time.process_time()
    result = anatreg.register(moving, fixed, device="cpu")
    seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as scratch:
        result.save(scratch)
        transform = sitk.ReadTransform(Path(scratch) / "transform.h5")
    return mean_dice(sitk.Resample(moving, fixed, transform, sitk.sitkNearestNeighbor), fixed), seconds


def run_ants(python: str, paths: list[Path], setting: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        carried = Path(scratch) / "carried.nii.gz"
        printed = subprocess.check_output([python, WORKER, *paths, carried, json.dumps(SETTINGS[setting])], text=True)
        return mean_dice(sitk.ReadImage(carried), sitk.ReadImage(paths[1])), float(printed.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds field/abdomen-*")
    parser.add_argument("--ants-python", default=sys.executable, help="a Python that has antspyx")
    parser.add_argument("--setting", choices=SETTINGS, default=BEST)
    parser.add_argument("--search", nargs="*", choices=SETTINGS, help="try these settings, or all, on the first case")
    options = parser.parse_args()
    cases = {
        path.parent.name: [path.parent / json.loads(path.read_text())[side] for side in ("moving", "fixed")]
        for path in sorted(options.data.glob("field/abdomen-*/case.json"))
    }
    if not cases:
        raise SystemExit(f"{options.data / 'field'} holds no abdomen case.")
    first = next(iter(cases.values()))
    if options.search is not None:
        print_header("ANTs' setting", "Dice", "Seconds")
        for setting in options.search or SETTINGS:
            dice, seconds = run_ants(options.ants_python, first, setting)
            print_row(setting, f"{dice:.3f}", f"{seconds:.1f}")
        return
    anatreg.register(*first, device="cpu")  # loads torch and the network, as ANTs' import is not timed either
    print_header("Case", "anatreg: Dice", "Seconds", f"ANTs, {options.setting}: Dice", "Seconds", "Times as fast")
    rows = []
    for name, paths in cases.items():
        rows.append([*run_anatreg(paths), *run_ants(options.ants_python, paths, options.setting)])
        print_figures(name, *rows[-1])
    print_figures("Mean", *np.mean(rows, axis=0))


def print_figures(name: str, dice: float, seconds: float, ants_dice: float, ants_seconds: float) -> None:
    print_row(
        name,
        f"{dice:.3f}",
        f"{seconds:.1f}",
        f"{ants_dice:.3f}",
        f"{ants_seconds:.1f}",
        f"{ants_seconds / seconds:.1f}",
    )


if __name__ == "__main__":
    main()
