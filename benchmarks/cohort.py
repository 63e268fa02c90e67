"""Memory and time of `anatreg batch` over many small generated pairs, with one worker. Needs Linux's /proc.

python benchmarks/cohort.py [--pairs 200]
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from anatreg.files.exports import write_csv
from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.organ import organ_pair
from anatreg.phantoms.vessels import vessel_tree

ORGAN_SHRINK, VESSEL_TIPS = 3, 30
PARTS = 5


def write_organs(seed: int, stem: Path) -> list[Path]:
    pair, paths = organ_pair(seed), [Path(f"{stem}-moving.nrrd"), Path(f"{stem}-fixed.nrrd")]
    for mask, path in zip((pair.moving, pair.fixed), paths, strict=True):
        sitk.WriteImage(sitk.Shrink(mask, [ORGAN_SHRINK] * 3), path, useCompression=True)
    return paths


def write_vessels(seed: int, stem: Path) -> list[Path]:
    tree, paths = vessel_tree(seed, VESSEL_TIPS), [Path(f"{stem}-moving.vtp"), Path(f"{stem}-fixed.vtp")]
    bent = tree.positions + 4 * np.sin(np.roll(tree.positions, 1, axis=1) / 35 + seed)
    for positions, path in zip((tree.positions, bent), paths, strict=True):
        writer = vtkXMLPolyDataWriter()
        writer.SetInputData(polyline_model(positions, tree.edges, tree.radii))
        writer.SetFileName(str(path))
        writer.Write()
    return paths


def resident_megabytes(process: int) -> float:
    """Of a process and all that it started."""
    try:
        found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
        lists = Path(f"/proc/{process}/task").glob("*/children")  # one for each thread; the pool's starts the workers
        children = [child for path in lists for child in path.read_text().split()]
    except (FileNotFoundError, ProcessLookupError):  # a worker that was just replaced
        return 0
    return (int(found[1]) / 1024 if found else 0) + sum(resident_megabytes(int(child)) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200)
    count = parser.parse_args().pairs
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), [["kind", "moving", "fixed"]]
        for seed in range(count):
            kind, write = [("shape", write_organs), ("vessels", write_vessels)][seed % 2]
            rows.append([kind, *map(str, write(seed, folder / str(seed)))])
        write_csv(folder / "pairs.csv", rows)
        command = [sys.executable, "-m", "anatreg", "batch", folder / "pairs.csv", "--output", folder / "results"]
        memory, start = [], time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as batch:
            for line in batch.stdout or []:
                if len(memory) < count - 1:  # after the last pair the worker is gone
                    memory.append(resident_megabytes(batch.pid))
                elif not re.match(r"\d+/", line):
                    print(line.partition(".")[0])
        print(
            f"{count} pairs in {time.perf_counter() - start:.0f} s. Resident memory of all processes after each pair:"
        )
    for part in np.array_split(np.arange(len(memory)), PARTS):
        values = np.array(memory)[part]
        print(
            f"pairs {part[0] + 1:3} to {part[-1] + 1:3}: median {np.median(values):.0f} MB, most {values.max():.0f} MB"
        )


if __name__ == "__main__":
    main()
