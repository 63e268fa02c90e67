"""Four implementations of coherent point drift. Each moves `source` onto `target` and returns its field."""

from collections.abc import Callable

import numpy as np
from cases import Map
from scipy.spatial.distance import cdist

from peers.peer import MILLIMETRES_PER_UNIT, PLACEMENTS, Peer, Setting

Fit = Callable[[np.ndarray, np.ndarray, Setting], Map]

KERNEL = {"alpha": (0.2, 0.6, 2, 6, 20, 60, 200, 600, 2000, 6000, 20_000), "beta": (0.125, 0.25, 0.5, 1, 2, 4)}
FIRST = {"start": "centred", "moves": "fixed", "alpha": 200, "beta": 1, "outliers": 0.1, "iterations": 100}
# The tolerances are on the change of sigma squared. The defaults, made for noisier data, stop within a few iterations.
SPARSE = FIRST | {"points": 3000, "neighbours": 10, "rank": 150, "tolerance": 1e-8}
DENSE = FIRST | {"iterations": 60, "tolerance": 1e-7}


def in_own_units(fit: Fit) -> Fit:
    def fit_millimetres(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
        field = fit(source / MILLIMETRES_PER_UNIT, target / MILLIMETRES_PER_UNIT, setting)
        return lambda points: field(points / MILLIMETRES_PER_UNIT) * MILLIMETRES_PER_UNIT

    return fit_millimetres


def affine_drift(source: np.ndarray, target: np.ndarray) -> Map:
    """A start for any peer, by the fastest of the four."""
    import rustcpd

    options = {"normalize": True, "tolerance": 1e-6, "outlier_weight": 0.1, "single_precision": True}
    moved = rustcpd.register_affine(target, source, **options).points
    matrix = np.linalg.lstsq(np.c_[source, np.ones(len(source))], moved)[0]
    return lambda points: points @ matrix[:3] + matrix[3]


def _shared_options(setting: Setting) -> Setting:
    return {name: setting[name] for name in ("alpha", "beta", "tolerance")} | {"max_iterations": setting["iterations"]}


def _rustcpd(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    import rustcpd

    return rustcpd.register_deformable(
        target,
        source,
        outlier_weight=setting["outliers"],
        k=setting["neighbours"],
        low_rank=setting["rank"],
        low_rank_method="pivoted_cholesky",
        single_precision=True,
        **_shared_options(setting),
    ).transform


def _biocpd(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    import biocpd

    fit = biocpd.DeformableRegistration(
        X=target,
        Y=source,
        w=setting["outliers"],
        use_kdtree=setting["neighbours"] is not None,
        k=setting["neighbours"],
        num_eig=setting["rank"],
        low_rank_method="pivoted_cholesky",
        dtype=setting["precision"],
        **_shared_options(setting),
    )
    fit.register()
    return fit.transform_point_cloud


def _cpd_pytorch(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    import cpd_pytorch
    import torch

    fit = cpd_pytorch.DeformableRegistration(
        target,
        source,
        w=setting["outliers"],
        low_rank=True,
        num_eig=setting["rank"],
        dtype=getattr(torch, setting["precision"]),
        device="cpu",
        **_shared_options(setting),
    )
    fit.register()
    return fit.transform_point_cloud


def _pycpd(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    import pycpd

    fit = pycpd.DeformableRegistration(X=target, Y=source, w=setting["outliers"], **_shared_options(setting))
    fit.register()
    # Its own method moves only the points that it was fitted to.
    return lambda points: points + np.exp(-cdist(points, source, "sqeuclidean") / (2 * fit.beta**2)) @ fit.W


RUSTCPD = Peer(
    name="rustcpd",
    module="rustcpd",
    run=in_own_units(_rustcpd),
    first=SPARSE,
    choices=PLACEMENTS
    | KERNEL
    | {
        "outliers": (0.01, 0.1, 0.5, 0.8),
        "neighbours": (10, 30, 100),
        "rank": (40, 75, 150, 300),
        "points": (1500, 3000, 6000, 12_000, 60_000),
        "iterations": (15, 25, 50, 100, 200),
    },
    seeds=(
        {"start": "affine"},
        {"start": "as given", "alpha": 2000, "beta": 0.25},
        {"start": "as given", "alpha": 20, "beta": 0.5, "neighbours": 100, "points": 1500},
        {"start": "ICP", "moves": "moving", "beta": 0.5, "neighbours": None, "points": 1500},
        {"start": "ICP", "alpha": 20},
        {"moves": "moving", "alpha": 2, "outliers": 0.5},
    ),
    again=("alpha",),
)
POINT_PEERS = (
    RUSTCPD,
    Peer(
        name="biocpd",
        module="biocpd",
        run=in_own_units(_biocpd),
        first=SPARSE | {"precision": "float64"},
        choices={"precision": ("float64", "float32"), "beta": KERNEL["beta"]},
        learns=("rustcpd", [*SPARSE]),
    ),
    Peer(
        name="cpd-pytorch",
        module="cpd_pytorch",
        run=in_own_units(_cpd_pytorch),
        first=DENSE | {"points": 2000, "rank": 100, "precision": "float32"},
        choices={"moves": PLACEMENTS["moves"]} | KERNEL,
        learns=("rustcpd", ["start", "moves", "alpha", "beta", "outliers"]),
        seeds=({"alpha": 200},),
    ),
    Peer(
        name="pycpd",
        module="pycpd",
        run=in_own_units(_pycpd),
        first=DENSE | {"points": 800},
        choices={"alpha": KERNEL["alpha"]},
        learns=("cpd-pytorch", [*DENSE]),
    ),
)
