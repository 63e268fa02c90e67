"""Small pieces of a skeleton: the dashes of a vessel that is thinner than the slices, or specks."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from anatreg.geometry.arrays import piece_numbers, unit
from anatreg.geometry.clouds import quick_tree
from anatreg.geometry.graph import VesselGraph

THICK_SLICE = 1.5  # in voxel widths
GAP_SLICES = 2.0  # the longest gap that is bridged
NEAR_SLICES = 3.0  # pieces this close belong together
SPECK_RADII, SPECK_VOXELS = 2.0, 8.0  # a group of pieces that is shorter than both together is a speck


def bridged(graph: VesselGraph, spacing: np.ndarray) -> VesselGraph:
    """Joins ends that face each other from neighbouring slices, where the vessel between them fits in unseen."""
    axis = spacing.argmax()
    thickness = spacing[axis]
    if thickness < THICK_SLICE * spacing.min():
        return graph
    ends = np.flatnonzero((graph.degrees < 2) & (graph.radii < thickness / 2))
    pairs = ends[cKDTree(graph.positions[ends]).query_pairs(GAP_SLICES * thickness, output_type="ndarray")]
    gaps = graph.positions[pairs[:, 1]] - graph.positions[pairs[:, 0]]
    outward, arms = np.zeros_like(graph.positions), graph.arms
    outward[arms.firsts] = graph.positions[arms.firsts] - graph.positions[arms.at(np.minimum(4, arms.sizes - 1))]
    cosines = np.einsum("psi,pi->ps", unit(outward)[pairs], unit(gaps)) * [1, -1]
    is_facing = ((cosines > 0.3) | (graph.degrees[pairs] == 0)).all(axis=1)
    is_possible = is_facing & (np.rint(np.abs(gaps[:, axis]) / thickness) == 1)

    pairs, gaps = pairs[is_possible], gaps[is_possible]
    degrees, pieces, bridges = graph.degrees.copy(), graph.pieces[pairs], []
    taken: set[tuple[int, bool]] = set()
    for index in np.lexsort([*pairs.T, np.linalg.norm(gaps / thickness, axis=1).round(6)]):
        (first, second), rises = pairs[index], bool(gaps[index, axis] > 0)
        sides = {(first, rises), (second, not rises)}
        if degrees[pairs[index]].max() < 2 and pieces[index, 0] != pieces[index, 1] and not sides & taken:
            bridges.append(pairs[index])
            taken |= sides
            degrees[pairs[index]] += 1
            pieces[pieces == pieces[index, 1]] = pieces[index, 0]
    return replace(graph, edges=np.vstack([graph.edges, *bridges]))


def without_specks(graph: VesselGraph, spacing: np.ndarray) -> VesselGraph:
    """Short pieces stay only if they have company: those are parts of a broken vessel."""
    graph = graph.keep(graph.degrees > 0)
    short = np.flatnonzero(_is_short(graph, graph.pieces, spacing))
    if not len(short):
        return graph
    near = cKDTree(graph.positions[short]).sparse_distance_matrix(
        quick_tree(graph.positions), 1.001 * NEAR_SLICES * spacing.max(), output_type="ndarray"
    )
    groups = piece_numbers(np.vstack([graph.edges, np.column_stack([short[near["i"]], near["j"]])]), len(graph))
    return graph.keep(~_is_short(graph, groups, spacing))


def _is_short(graph: VesselGraph, groups: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    radii = np.bincount(groups, graph.radii) / np.bincount(groups)
    return (np.bincount(groups, graph.point_lengths) < SPECK_RADII * radii + SPECK_VOXELS * spacing.mean())[groups]
