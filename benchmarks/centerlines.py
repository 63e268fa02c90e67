"""How far extracted centerlines lie from known ones, in millimetres.

python benchmarks/centerlines.py [--data FOLDER]

FOLDER holds test/brava/*.swc and test/aorta from vmtk-test-data. Without it, only the phantom is measured.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from anatreg.files.inputs import load_structure
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.polylines import graph_as_given
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import vessel_tree

OBLIQUE = Rotation.from_euler("xyz", [25, -15, 40], degrees=True).as_matrix() * [1, -1, 1]
GRIDS = {
    "0.5 isotropic": ((0.5, 0.5, 0.5), None),
    "0.5 x 0.5 x 1.5": ((0.5, 0.5, 1.5), None),
    "0.65 x 0.65 x 2.5": ((0.65, 0.65, 2.5), None),
    "0.5 x 0.5 x 0.8 oblique, flipped": ((0.5, 0.5, 0.8), OBLIQUE),
}
TRUTH_STEP = 0.03  # mm; fine enough for the nearest sample to stand for the nearest point of the line
COLUMNS = "Input | Voxel | Mean | Mean / voxel | 95% | Junction | Radius | Tangent, degrees | Found | CPU seconds"


def read_tree(path: Path) -> VesselGraph:
    return graph_as_given(load_structure(path, role="true").data)


def jobs(data: Path | None) -> Iterator[tuple[str, str, Path | sitk.Image, VesselGraph]]:
    trees = {"phantom": vessel_tree()}
    if data:
        trees |= {path.name.split(".")[0].split("_")[0]: read_tree(path) for path in sorted(data.glob("test/brava/*"))}
    for name, tree in trees.items():
        for grid, (spacing, direction) in GRIDS.items():
            yield name, grid, rasterise_tree(tree, spacing, direction), tree
    if data:
        aorta = data / "test/aorta"
        for file in ("aorta-surface.vtp", "aorta-surface-open-ends.stl"):
            yield file, "", aorta / file, read_tree(aorta / "aorta-centerline.vtp")


def measure(source: Path | sitk.Image, tree: VesselGraph) -> list[str]:
    structure = load_structure(source, role="test")
    start = time.process_time()
    found = extract_centerlines(structure)
    seconds = time.process_time() - start

    assert found.edges is not None
    truth = tree.resampled(TRUTH_STEP)
    errors, nearest = cKDTree(truth.positions).query(found.positions)
    cosines = np.abs(np.einsum("ni,ni->n", found.directions, truth.tangents()[nearest])).clip(max=1)
    is_found = cKDTree(found.positions).query(truth.positions[::10])[0] < truth.radii[::10] + np.median(found.weights)
    junctions = cKDTree(found.positions[np.bincount(found.edges.ravel()) > 2])
    junction_errors = junctions.query(truth.positions[truth.degrees > 2])[0]
    voxel = None if isinstance(source, Path) else np.prod(source.GetSpacing()) ** (1 / 3)
    return [
        f"{errors.mean():.3f}",
        f"{errors.mean() / voxel:.2f}" if voxel else "",
        f"{np.percentile(errors, 95):.2f}",
        f"{np.median(junction_errors):.2f}" if len(junction_errors) else "",
        f"{np.abs(found.radii - truth.radii[nearest]).mean():.2f}",
        f"{np.degrees(np.arccos(cosines)).mean():.1f}",
        f"{is_found.mean():.0%}",
        f"{seconds:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    print(f"| {COLUMNS} |\n{'|---' * len(COLUMNS.split('|'))}|")
    for name, grid, source, tree in jobs(parser.parse_args().data):
        print("|", " | ".join([name, grid, *measure(source, tree)]), "|", flush=True)


if __name__ == "__main__":
    main()
