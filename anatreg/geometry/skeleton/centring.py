"""Moves a rough centerline to the middle of its vessel, between the voxels."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.skeleton.voxels import Voxels

SMOOTH_VOXELS = 1.0  # the length over which the line is smoothed: this many voxels,
SMOOTH_RADII = 0.5  # and this many radii
ROUNDS = 2


def centred(graph: VesselGraph, voxels: Voxels) -> VesselGraph:
    step = voxels.size
    graph = _smoothed(graph, graph.positions, np.ones(len(graph)), voxels).resampled(step)
    for _ in range(ROUNDS):
        owners = _owners(graph, voxels.positions)
        counts = np.bincount(owners, minlength=len(graph))
        sums = np.column_stack([np.bincount(owners, column, len(graph)) for column in voxels.positions.T])
        offsets = (sums - counts[:, None] * graph.positions) / counts.clip(1)[:, None]
        tangents = graph.tangents()
        offsets -= tangents * np.einsum("ni,ni->n", offsets, tangents)[:, None]
        usual = _along(graph, counts, 3)
        areas = usual * step**3 / _along(graph, graph.point_lengths, 3)
        radii = np.maximum(np.sqrt(areas / np.pi), _along(graph, graph.radii, 1))
        weights = counts / np.maximum(usual, np.pi * radii**2 / step**2) + 0.01
        graph = _smoothed(VesselGraph(graph.positions, radii, graph.edges), graph.positions + offsets, weights, voxels)
        graph = graph.resampled(step)
    return graph


def _owners(graph: VesselGraph, positions: np.ndarray) -> np.ndarray:
    lifted = np.column_stack([graph.positions, np.sqrt(graph.radii.max() ** 2 - graph.radii**2)])
    return cKDTree(lifted).query(np.column_stack([positions, np.zeros(len(positions))]))[1]


def _along(graph: VesselGraph, values: np.ndarray, passes: int) -> np.ndarray:
    for _ in range(passes):
        values = (values + values[graph.flanks].sum(axis=1)) / 3
    return values


def _smoothed(graph: VesselGraph, targets: np.ndarray, weights: np.ndarray, voxels: Voxels) -> VesselGraph:
    inner = np.flatnonzero(graph.degrees > 1)
    columns = np.column_stack([graph.flanks[inner], inner])
    rows = np.repeat(np.arange(len(inner)), 3)
    bends = sparse.csr_matrix((np.tile([1.0, 1, -2], len(inner)), (rows, columns.ravel())), (len(inner), len(graph)))
    positions = np.empty_like(targets)
    for axis, spacing in enumerate(voxels.spacing):
        reach = (
            np.hypot(SMOOTH_VOXELS * np.sqrt(spacing * voxels.size), SMOOTH_RADII * graph.radii[inner]) / voxels.size
        )
        system = sparse.diags(weights) + bends.T @ sparse.diags(reach**4) @ bends
        positions[:, axis] = splu(system.tocsc()).solve(weights * targets[:, axis])
    return VesselGraph(positions, graph.radii, graph.edges)
