"""Removes what thinning leaves that is not a vessel: spurs, pinhole loops and specks."""

import numpy as np

from anatreg.geometry.graph import VesselGraph, unit

SPUR_RADII = 0.5  # a branch must stand out of its parent's wall by this many of the parent's radii,
SPUR_VOXELS = 1.5  # and this many voxels more
LOOP_RADII, LOOP_VOXELS = 8.0, 8.0  # the same for the way around a loop


def pruned(graph: VesselGraph, spacing: np.ndarray) -> VesselGraph:
    graph = graph.without_short_loops(LOOP_RADII * graph.radii + LOOP_VOXELS * spacing.mean())
    while (is_spur := _spurs(graph, spacing)).any():
        graph = graph.keep(~is_spur)
    return graph.keep(graph.degrees > 0)


def _spurs(graph: VesselGraph, spacing: np.ndarray) -> np.ndarray:
    """Marks the least of each junction's spurs: once that is gone, the others may prove to be the vessel itself."""
    degrees = graph.degrees.tolist()
    arms = (arm for branch in graph.branches for arm in (branch, branch[::-1]))
    twigs = [arm for arm in arms if degrees[arm[0]] > 2 and degrees[arm[-1]] == 1]
    is_spur = np.zeros(len(graph), dtype=bool)
    if not twigs:
        return is_spur
    bases, tips = np.array([(twig[0], twig[-1]) for twig in twigs]).T
    reach = graph.positions[tips] - graph.positions[bases]
    voxel = np.linalg.norm(unit(reach) * spacing, axis=1)
    beyond_wall = np.linalg.norm(reach, axis=1) + graph.radii[tips] - graph.radii[bases]
    margins = beyond_wall - SPUR_RADII * graph.radii[bases] - SPUR_VOXELS * voxel
    order = np.argsort(margins, kind="stable")
    for least in order[np.unique(bases[order], return_index=True)[1]]:
        is_spur[twigs[least][1:]] = margins[least] < 0
    return is_spur
