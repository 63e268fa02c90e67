"""scikit-shapes: a Gaussian kernel on control points, fitted to nearest neighbours or by optimal transport."""

from functools import cache

import numpy as np
import torch
from cases import Map, thinned

from peers.peer import PLACEMENTS, Peer, Setting

CONTROL_POINTS, BLUR = 300, 0.02  # the blur is in radii


def _skshapes(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    import skshapes

    radius = np.sqrt(source.var(axis=0).sum())

    def shape(points: np.ndarray) -> "skshapes.PolyData":
        return skshapes.PolyData(torch.tensor(points / radius, dtype=torch.float32).contiguous())

    def controlled(points: np.ndarray) -> "skshapes.PolyData":
        cloud = shape(points)
        cloud.control_points = shape(thinned(source, CONTROL_POINTS))
        return cloud

    is_transport = setting["loss"] == "transport"
    fit = skshapes.Registration(
        model=skshapes.ExtrinsicDeformation(n_steps=1, scale=setting["scale"], control_points=True),
        loss=skshapes.OptimalTransportLoss(blur=BLUR) if is_transport else skshapes.NearestNeighborsLoss(),
        regularization_weight=setting["weight"],
        n_iter=setting["iterations"],
        gpu=False,
    ).fit(source=controlled(source), target=shape(target))
    return lambda points: radius * fit.transform(source=controlled(points)).points.detach().double().numpy()


@cache
def _compile_kernels() -> None:
    _skshapes(*np.random.default_rng(0).normal(size=(2, 50, 3)), SCIKIT_SHAPES.first)


SCIKIT_SHAPES = Peer(
    name="scikit-shapes",
    module="skshapes",
    run=_skshapes,
    warm_up=_compile_kernels,
    first={"start": "affine", "moves": "fixed", "points": 2000, "loss": "nearest"}
    | {"scale": 0.5, "weight": 0.1, "iterations": 2},
    choices=PLACEMENTS | {"start": ("ICP", "as given"), "scale": (0.25, 0.5, 1.0), "weight": (0.01, 0.1, 1.0, 10.0)},
    seeds=({"loss": "transport", "points": 400, "weight": 0.01, "iterations": 1},),
)
