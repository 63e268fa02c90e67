"""A sequence against registering each frame to the first on its own.

Errors are means over the frames after the first, at true tracks, in mm. Times are processor times, from inputs in
memory to a usable transform for every frame.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from markdown_tables import print_header, print_row
from scipy.spatial.transform import Rotation
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkQuadricClustering
from vtkmodules.vtkFiltersModeling import vtkLinearSubdivisionFilter

import anatreg
from anatreg.files.inputs import load_structure
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import Surface, arrays_of, vertices_of
from anatreg.phantoms.heart import LEFT, heartbeat
from anatreg.phantoms.vessels import vessel_tree

EDGE = 2.0  # mm, after remeshing
BULGE, BULGE_WIDTH = 10.0, 10.0  # mm

Mesh = tuple[np.ndarray, np.ndarray]


def remeshed(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """New vertices on the same surface, from cubes in a random orientation."""
    turn = Rotation.random(random_state=rng).as_matrix()
    finer = vtkLinearSubdivisionFilter(number_of_subdivisions=2)
    finer.SetInputData(Surface.from_arrays(mesh[0] @ turn, mesh[1]))
    clustering = vtkQuadricClustering(use_input_points=True, auto_adjust_number_of_divisions=False)
    clustering.SetDivisionSpacing(EDGE, EDGE, EDGE)
    clustering.SetInputConnection(finer.GetOutputPort())
    clustering.Update()
    vertices, faces = arrays_of(clustering.GetOutput())
    return vertices @ turn.T, faces


def bulged(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    vertices, place = mesh[0], mesh[0][rng.integers(len(mesh[0]))]
    outward = (place - vertices.mean(axis=0)) / np.linalg.norm(place - vertices.mean(axis=0))
    heights = BULGE * np.exp(-np.square(vertices - place).sum(axis=1, keepdims=True) / (2 * BULGE_WIDTH**2))
    return vertices + heights * outward, mesh[1]


def model(mesh: Mesh) -> vtkPolyData:
    """A plain one, of which nothing is known yet."""
    plain = vtkPolyData()
    plain.DeepCopy(Surface.from_arrays(*mesh))
    return plain


def real_heart(data: Path, name: str, rng: np.random.Generator) -> tuple[list[Mesh], np.ndarray]:
    """The vertices of its phases correspond, so they are the truth, and the inputs are remeshed."""
    phases = [load_structure(path, role=name) for path in sorted(data.glob(f"data/test/heart_cycle/*/{name}.vtp"))]
    return [remeshed(arrays_of(surface_of(one)), rng) for one in phases], np.array(
        [vertices_of(one.data) for one in phases]
    )


def breathing_tree(rng: np.random.Generator) -> tuple[list[vtkPolyData], np.ndarray]:
    """Ten phases. The way in differs from the way out, and each frame's centerlines are off by 0.3 mm."""
    tree = vessel_tree(3)
    points, angles = tree.positions, 2 * np.pi * np.arange(10)[:, None, None] / 10
    deep, lagging = [2, 3, -10] + 5 * np.sin(np.roll(points, 1, axis=1) / 50), 2 * np.cos(points / 60)
    tracks = points + (1 - np.cos(angles)) / 2 * deep + np.sin(angles) * lagging
    return [polyline_model(one + rng.normal(0, 0.3, one.shape), tree.edges) for one in tracks], tracks[:, ::10]


def errors(results: list[anatreg.Result], tracks: np.ndarray) -> np.ndarray:
    """Of the frames after the first."""
    return np.array(
        [
            np.linalg.norm(one.to_fixed(tracks[0]) - truth, axis=1).mean()
            for one, truth in zip(results, tracks[1:], strict=True)
        ]
    )


def compare(name: str, frames: list, tracks: np.ndarray) -> None:
    start = time.process_time()
    pairwise = [anatreg.register(frames[0], frame, device="cpu") for frame in frames[1:]]
    middle = time.process_time()
    results = list(series := anatreg.register_sequence(frames, cyclic=True, device="cpu"))[1:]
    times, means = (
        (middle - start, time.process_time() - middle),
        [errors(one, tracks).mean() for one in (pairwise, results)],
    )
    figures = *means, means[1] / means[0], *times, times[1] / times[0]
    print_row(name, *(f"{value:.2f}" for value in figures), list(series.spoilt))


def jobs(data: Path | None, rng: np.random.Generator) -> Iterator[tuple[str, list, np.ndarray]]:
    for name in ("left_ventricle", "epicardium") if data else ():
        meshes, tracks = real_heart(data, name, rng)
        yield name, list(map(model, meshes)), tracks
    for seed in (1, 2, 3):
        beat = heartbeat(seed=seed)
        yield f"phantom {seed}", [frame == LEFT for frame in beat.frames], beat.tracks
    yield "breathing tree", *breathing_tree(rng)


def spoil_each_frame(data: Path, rng: np.random.Generator) -> None:
    meshes, tracks = real_heart(data, "left_ventricle", rng)
    clean = errors(list(anatreg.register_sequence(list(map(model, meshes)), cyclic=True, device="cpu"))[1:], tracks)
    print_header("Spoilt frame", "Named", "Its error, clean", "spoilt", "Ratio", "Mean of all frames")
    for frame in range(len(meshes)):
        frames = [model(bulged(mesh, rng) if number == frame else mesh) for number, mesh in enumerate(meshes)]
        series = anatreg.register_sequence(frames, cyclic=True, device="cpu")
        found = errors(list(series)[1:], tracks)
        before, after = (one[frame - 1] if frame else one.mean() for one in (clean, found))  # the first frame is in all
        print_row(
            frame, list(series.spoilt), *(f"{value:.2f}" for value in (before, after, after / before, found.mean()))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="holds data/test/heart_cycle; without it, only phantoms run")
    parser.add_argument("--seed", type=int, default=1, help="of the remeshing and the bulges")
    arguments = parser.parse_args()
    rng, warm_up = np.random.default_rng(arguments.seed), heartbeat(3).frames
    anatreg.register(warm_up[0] == LEFT, warm_up[1] == LEFT, device="cpu")
    print_header("Input", "Error: pairwise", "sequence", "ratio", "Seconds: pairwise", "sequence", "ratio", "Named")
    for job in jobs(arguments.data, rng):
        compare(*job)
    if arguments.data:
        spoil_each_frame(arguments.data, rng)


if __name__ == "__main__":
    main()
