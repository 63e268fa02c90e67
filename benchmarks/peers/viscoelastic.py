"""MeshMonk, which moves the vertices of one mesh onto another."""

from functools import cache

import numpy as np
from cases import Map, thinned
from scipy.interpolate import RBFInterpolator

from peers.peer import PLACEMENTS, Peer, Setting

SPLINE_POINTS = 1000


def _meshmonk(source: np.ndarray, target: np.ndarray, setting: Setting, faces: tuple[np.ndarray, np.ndarray]) -> Map:
    import meshmonk

    source_features, target_features = (
        meshmonk.features_from_vertices(vertices.astype(np.float32), triangles.astype(np.int32))
        for vertices, triangles in zip((source, target), faces, strict=True)
    )
    moved = meshmonk.pyramid_register(
        floating_features=source_features,
        target_features=target_features,
        floating_faces=faces[0],
        target_faces=faces[1],
        num_iterations=setting["iterations"],
        correspondences_symmetric=setting["symmetric"],
        transform_sigma=setting["sigma"],
        transform_num_viscous_iterations_start=setting["first smoothing"],
        transform_num_elastic_iterations_start=setting["first smoothing"],
        transform_num_viscous_iterations_end=setting["last smoothing"],
        transform_num_elastic_iterations_end=setting["last smoothing"],
    ).aligned_vertices

    # It gives no field off the surface. A thin-plate spline supplies one, on first use and so outside its time.
    @cache
    def spline() -> RBFInterpolator:
        shifts = thinned(moved - source, SPLINE_POINTS)
        return RBFInterpolator(thinned(source, SPLINE_POINTS), shifts, kernel="linear", degree=1, smoothing=1e-6)

    return lambda points: points + spline()(points)


MESHMONK = Peer(
    name="MeshMonk",
    module="meshmonk",
    run=_meshmonk,
    first={"start": "ICP", "moves": "fixed", "points": 3000, "iterations": 60, "symmetric": True, "sigma": 10}
    | {"first smoothing": 60, "last smoothing": 1},
    choices=PLACEMENTS
    | {
        "symmetric": (True, False),
        "sigma": (3, 10, 30),
        "last smoothing": (1, 5, 20),
        "iterations": (30, 60, 120),
        "first smoothing": (20, 60, 180),
        "points": (1500, 3000, 6000),
    },
    again=("start", "moves"),
    takes="faces",
)
