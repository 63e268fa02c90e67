"""Moves a rough centerline to the middle of its vessel, between the voxels.

Each point is drawn sideways to the centroid of the voxels that it owns, against a penalty on bending. The voxels are
used as they are: interpolating a mask first would only add error.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from anatreg.geometry.arrays import sums_of_each
from anatreg.geometry.clouds import quick_tree
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.skeleton.owners import guessed_owners, owners_of
from anatreg.geometry.skeleton.voxels import Voxels

SMOOTH_VOXELS, SMOOTH_RADII = 1.1, 0.5  # the length over which the line is smoothed
JUNCTION_STIFFNESS = 0.1  # between every two arms alike: electing a main vessel would not repeat between scans
TRUST_RANGE = (0.1, 2.0)  # of a centroid, 1 being that of a full cross-section
OWNED_RADII = 2.0


def centred(graph: VesselGraph, voxels: Voxels) -> VesselGraph:
    """`graph` has depths for radii; the result has the radii of discs with the area of the cross-section."""
    step = voxels.size
    chosen = voxels.connected_to(graph.positions)
    samples = voxels.indices.take(chosen, axis=1) * voxels.spacing.astype(np.float32)[:, None]
    graph = graph.moved(_smoothed(graph, graph.positions, np.ones(len(graph)), voxels), graph.radii).resampled(step)
    depths = _blurred(graph, graph.radii, 1 / (4 + (graph.radii / step) ** 2))
    graph = graph.moved(graph.positions, depths + step / 4)  # the voxels' corners make a depth this much too small

    counts, centroids, owners = _cross_sections(graph, samples, guessed_owners(graph, voxels, chosen), voxels)
    positions = _drawn_to(graph, centroids, counts, voxels)[0]
    graph = graph.moved(positions, graph.radii).resampled(step)
    # Once more, now that the cross-sections are cut from a better line.
    guesses = quick_tree(graph.positions).query(positions)[1][owners]
    counts, centroids, _ = _cross_sections(graph, samples, guesses, voxels)
    return graph.moved(*_drawn_to(graph, centroids, counts, voxels)).resampled(step)


def _drawn_to(
    graph: VesselGraph, centroids: np.ndarray, counts: np.ndarray, voxels: Voxels
) -> tuple[np.ndarray, np.ndarray]:
    """The new positions, and the radii of the cross-sections."""
    step = voxels.size
    # An end owns the cap beyond it, and a junction a piece of each arm.
    areas = _blurred(graph, counts * step**3 / graph.point_lengths, np.where(graph.degrees == 2, 0.25, 1e-4))
    radii = np.sqrt(areas / np.pi).clip(graph.radii - step / 4, 1.25 * graph.radii + step)
    return _smoothed(graph, centroids, (counts * step**2 / (np.pi * radii**2)).clip(*TRUST_RANGE), voxels), radii


def _cross_sections(
    graph: VesselGraph, samples: np.ndarray, guesses: np.ndarray, voxels: Voxels
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many samples each point owns; their centroid in the point's own plane; and each sample's owner."""
    owners, powers = owners_of(samples, graph, guesses)
    # What lies far from its owner is the edge of some other, flatter vessel.
    is_near = powers < ((OWNED_RADII * graph.radii + voxels.spacing.max()) ** 2 - graph.radii**2)[owners]
    bins = np.where(is_near, owners, len(graph))
    counts = np.bincount(bins, minlength=len(graph) + 1)[:-1]
    sums = sums_of_each(bins, samples.T, len(graph) + 1)[:-1]
    offsets = (sums - counts[:, None] * graph.positions) / counts.clip(1)[:, None]
    tangents = graph.tangents()
    sideways = offsets - tangents * np.einsum("ni,ni->n", offsets, tangents)[:, None]
    return counts, graph.positions + sideways, owners


def _blurred(graph: VesselGraph, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Averages along the graph, over about 1 / sqrt(weight) points."""
    return _solved(sparse.diags(weights + graph.degrees) - graph.adjacency, weights * values)


def _smoothed(graph: VesselGraph, targets: np.ndarray, weights: np.ndarray, voxels: Voxels) -> np.ndarray:
    """Minimises sum weight |x - target|^2 + sum reach^4 |x''|^2, which unlike averaging hardly cuts corners."""
    triples = graph.corners
    middles = triples[:, 0]
    entries = np.tile([-2.0, 1, 1], len(triples)), triples.ravel(), np.arange(0, triples.size + 1, 3)
    bends = sparse.csr_matrix(entries, shape=(len(triples), len(graph)))
    shares = np.where(graph.degrees[middles] > 2, JUNCTION_STIFFNESS, 1)
    positions = np.empty_like(targets)
    for spacing in np.unique(voxels.spacing):  # the steps of a staircase are longer across thick slices
        axes = voxels.spacing == spacing
        reach = np.hypot(SMOOTH_VOXELS * np.sqrt(spacing * voxels.size), SMOOTH_RADII * graph.radii[middles])
        system = sparse.diags(weights) + bends.T @ sparse.diags(shares * (reach / voxels.size) ** 4) @ bends
        positions[:, axes] = _solved(system, weights[:, None] * targets[:, axes])
    return positions


def _solved(system: sparse.spmatrix, right_side: np.ndarray) -> np.ndarray:
    """The system is positive definite and nearly banded: pivoting and dense blocks would only cost time."""
    options = {"SymmetricMode": True, "Equil": False}
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
    return factors.solve(right_side)
