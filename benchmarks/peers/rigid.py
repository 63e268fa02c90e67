"""Rigid methods, and the best rigid fit to the true pairs, which none of them can beat."""

from functools import partial

import numpy as np
from cases import Map
from scipy.spatial import KDTree

from anatreg.procrustes import rigid_fit
from anatreg.transform.warp import apply_affine
from peers.coherent_drift import in_own_units
from peers.peer import PLACEMENTS, Peer, Setting

MOST_ROUNDS = 100
SETTLED = 1e-4  # of the mean gap, in one round


def rigid_map(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Map:
    return partial(apply_affine, rigid_fit(source, target, weights))


def best_rigid_fit(source: np.ndarray, target: np.ndarray) -> Map:
    """Reweighting makes it minimise the mean distance, by which it is judged, and not the mean square."""
    fit = rigid_map(source, target)
    for _ in range(MOST_ROUNDS):
        fit = rigid_map(source, target, 1 / np.linalg.norm(fit(source) - target, axis=1).clip(1e-6))
    return fit


def icp(source: np.ndarray, target: np.ndarray, kept: float = 1.0) -> Map:
    """Iterative closest points, fitted to the `kept` share of the pairs that are closest."""
    nearest, moved, previous = KDTree(target), source, np.inf
    for _ in range(MOST_ROUNDS):
        gaps, partners = nearest.query(moved)
        close = gaps <= np.quantile(gaps, kept)
        fit, gap = rigid_map(source[close], target[partners[close]]), gaps[close].mean()
        if abs(previous - gap) <= SETTLED * gap:
            break
        moved, previous = fit(source), gap
    return fit


def _gmmreg(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    from probreg import l2dist_regs

    np.random.seed(0)  # noqa: NPY002, as its mixtures start from NumPy's global generator
    return l2dist_regs.registration_gmmreg(source, target, n_gmm_components=setting["components"]).transform


def _gmmtree(source: np.ndarray, target: np.ndarray, setting: Setting) -> Map:
    from probreg import gmmtree

    fit = gmmtree.registration_gmmtree(source, target, maxiter=setting["iterations"], tree_level=setting["levels"])
    return fit.transformation.transform


FIRST = {"start": "centred", "moves": "fixed"}
# Starting one rigid method from another would measure the other.
RIGID_PLACEMENTS = PLACEMENTS | {"start": ("centred", "as given")}
ICP = Peer(
    name="ICP",
    module="scipy",
    run=lambda source, target, setting: icp(source, target, setting["kept"]),
    first=FIRST | {"points": 3000, "kept": 1.0},
    choices=RIGID_PLACEMENTS | {"kept": (0.6, 0.8, 1.0)},
)
RIGID_PEERS = (
    ICP,
    Peer(
        name="GMMReg",
        module="probreg",
        run=in_own_units(_gmmreg),
        first=FIRST | {"points": 2000, "components": 100},
        choices=RIGID_PLACEMENTS | {"components": (50, 100, 200)},
    ),
    Peer(
        name="GMMTree",
        module="probreg",
        run=in_own_units(_gmmtree),
        first=FIRST | {"points": 2000, "levels": 2, "iterations": 20},
        choices=RIGID_PLACEMENTS | {"levels": (1, 2), "iterations": (20, 60)},
    ),
)
