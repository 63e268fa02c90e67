"""Moves a rough centerline to the middle of its vessel, between the voxels.

Each point is drawn sideways to the centroid of the voxels that it owns, against a penalty on bending. The voxels are
used as they are: interpolating a mask first would only add error.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.skeleton.voxels import Voxels

SMOOTH_VOXELS, SMOOTH_RADII = 1.1, 0.5  # the length over which the line is smoothed
JUNCTION_STIFFNESS = 0.1  # between every two arms alike: electing a main vessel would not repeat between scans
TRUST_RANGE = (0.1, 2.0)  # of a centroid, 1 being that of a full cross-section
OWNED_RADII = 2.0
ROUNDS = 2


def centred(graph: VesselGraph, voxels: Voxels) -> VesselGraph:
    """`graph` has depths for radii; the result has the radii of discs with the area of the cross-section."""
    step = voxels.size
    samples = voxels.positions(voxels.connected_to(graph.positions))
    graph = _smoothed(graph, graph.positions, np.ones(len(graph)), voxels).resampled(step)
    depths = _blurred(graph, graph.radii, 1 / (4 + (graph.radii / step) ** 2))
    graph = replace(graph, radii=depths + step / 4)  # the voxels' corners make a depth about this much too small
    for _ in range(ROUNDS):
        graph = graph.resampled(step)
        counts, centroids = _cross_sections(graph, samples, voxels.spacing.max())
        # An end owns the cap beyond it, and a junction a piece of each arm.
        areas = _blurred(graph, counts * step**3 / graph.point_lengths, np.where(graph.degrees == 2, 0.25, 1e-4))
        radii = np.sqrt(areas / np.pi).clip(graph.radii - step / 4, 1.25 * graph.radii + step)
        graph = _smoothed(graph, centroids, (counts * step**2 / (np.pi * radii**2)).clip(*TRUST_RANGE), voxels)
    return replace(graph, radii=radii).resampled(step)


def _cross_sections(graph: VesselGraph, samples: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """How many samples each point owns, and their centroid in the point's own plane.

    The owner has the least distance^2 - radius^2, so that a twig takes nothing from the trunk that it leaves. With a
    fourth coordinate, that is a plain nearest neighbour.
    """
    squares = graph.radii**2
    lifted = np.column_stack([graph.positions, np.sqrt(squares.max() - squares)])
    tree = cKDTree(lifted, leafsize=24, balanced_tree=False)
    distances, owners = tree.query(np.column_stack([samples, np.zeros(len(samples))]))
    # What lies far from its owner is the edge of some other, flatter vessel.
    is_near = distances**2 < (lifted[:, 3] ** 2 + (OWNED_RADII * graph.radii + voxel) ** 2)[owners]
    samples, owners = samples[is_near], owners[is_near]
    counts = np.bincount(owners, minlength=len(graph))
    sums = np.column_stack([np.bincount(owners, column, len(graph)) for column in samples.T])
    offsets = (sums - counts[:, None] * graph.positions) / counts.clip(1)[:, None]
    tangents = graph.tangents()
    return counts, graph.positions + offsets - tangents * np.einsum("ni,ni->n", offsets, tangents)[:, None]


def _blurred(graph: VesselGraph, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Averages along the graph, over about 1 / sqrt(weight) points."""
    return spsolve(sparse.diags(weights + graph.degrees) - graph.adjacency, weights * values)


def _smoothed(graph: VesselGraph, targets: np.ndarray, weights: np.ndarray, voxels: Voxels) -> VesselGraph:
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
        positions[:, axes] = spsolve(system.tocsc(), weights[:, None] * targets[:, axes]).reshape(len(graph), -1)
    return replace(graph, positions=positions)
