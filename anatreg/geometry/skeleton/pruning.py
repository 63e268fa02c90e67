"""Removes what thinning leaves that is not a vessel: spurs, pinhole loops and specks."""

import numpy as np

from anatreg.geometry.graph import VesselGraph, least_of_each, ranges, unit
from anatreg.geometry.skeleton.fragments import bridged, without_specks
from anatreg.geometry.skeleton.voxels import Voxels

BUMP_RADII = 0.5  # a branch must stand out of its parent's wall by this many of the parent's radii,
BUMP_VOXELS = 1.5  # and this many voxels more
RIB_RADII, RIB_VOXELS = 4.0, 4.0  # the same for the longest twig that may be a rib of a flat vessel
LOOP_RADII, LOOP_VOXELS = 8.0, 8.0  # and for the way around a loop
GAP_VOXELS = 1.5  # a line of sight that runs outside the mask for longer is broken
TRUNK_WIDTH = 1.05  # relative to its widest branch
BLUNT_SLOPE = 0.4  # radius lost per unit of length; no vessel tapers as fast


def pruned(graph: VesselGraph, voxels: Voxels) -> VesselGraph:
    graph = graph.without_short_loops(LOOP_RADII * graph.radii + LOOP_VOXELS * voxels.spacing.mean())
    while (is_spur := _spurs(graph, voxels)).any():
        graph = graph.keep(~is_spur)
    graph = graph.keep(~_blunt_ends(graph, voxels))
    return without_specks(bridged(graph, voxels.spacing), voxels.spacing)


def _spurs(graph: VesselGraph, voxels: Voxels) -> np.ndarray:
    """Marks at most the least twig of each junction: once that is gone, the next may prove to be the vessel itself."""
    is_spur = np.zeros(len(graph), dtype=bool)
    twigs = [arm for arm in graph.arms if graph.degrees[arm[0]] > 2 and graph.degrees[arm[-1]] == 1]
    if not twigs:
        return is_spur
    bases, tips = np.array([(twig[0], twig[-1]) for twig in twigs]).T
    reach = graph.positions[tips] - graph.positions[bases]
    voxel = np.linalg.norm(unit(reach) * voxels.spacing, axis=1)
    beyond_wall = np.linalg.norm(reach, axis=1) + graph.radii[tips] - graph.radii[bases]
    margins = beyond_wall - BUMP_RADII * graph.radii[bases] - BUMP_VOXELS * voxel
    least = least_of_each(bases, margins)
    is_short = beyond_wall < RIB_RADII * graph.radii[bases] + RIB_VOXELS * voxel
    doubtful = least[is_short[least] & (margins[least] >= 0)]
    ribs = doubtful[_are_webbed(graph, [twigs[index] for index in doubtful], voxels)]
    for index in (*least[margins[least] < 0], *ribs):
        is_spur[twigs[index][1:]] = True
    return is_spur


def _are_webbed(graph: VesselGraph, twigs: list[list[int]], voxels: Voxels) -> np.ndarray:
    """Whether the mask fills the angles between each twig and the vessels beside it. A true branch stands free."""
    if not twigs:
        return np.zeros(0, dtype=bool)
    sights = [(number, twig[-1], point) for number, twig in enumerate(twigs) for point in _beside(graph, twig)]
    numbers, tips, targets = np.array(sights).T
    lines = graph.positions[targets] - graph.positions[tips]
    lengths = np.linalg.norm(lines / voxels.spacing, axis=1)
    counts = np.ceil(3 * lengths).astype(int)
    line, rank = ranges(np.zeros_like(counts), counts)
    samples = graph.positions[tips[line]] + lines[line] * ((rank + 0.5) / counts[line])[:, None]
    gaps = np.bincount(line, ~voxels.contain(samples)) * lengths / counts
    # A stubby trunk is webbed to its branches too, but it is wider than they are.
    widths = np.array([graph.radii[twig[len(twig) // 2]] for twig in twigs])
    has_parent = np.bincount(numbers, TRUNK_WIDTH * graph.radii[targets] >= widths[numbers]) > 0
    return has_parent & (np.bincount(numbers, gaps > GAP_VOXELS) == 0)


def _beside(graph: VesselGraph, twig: list[int]) -> list[int]:
    """Where the other ways from the twig's junction have got to after as many steps as the twig has."""
    seen, front, dead_ends = set(twig), twig[:1], []
    for _ in twig[1:]:
        dead_ends += [point for point in front if len(graph.neighbours[point]) == 1]
        front = [onward for point in front for onward in graph.neighbours[point] if onward not in seen]
        seen.update(front)
    return front + dead_ends or twig[:1]


def _blunt_ends(graph: VesselGraph, voxels: Voxels) -> np.ndarray:
    """Past the last ball that fills a blunt end, thinning runs on to some corner of it, and the radius drops fast."""
    is_beyond = np.zeros(len(graph), dtype=bool)
    for arm in graph.arms:
        if graph.degrees[arm[0]] == 1:
            outer = arm[: (len(arm) + 1) // 2 if graph.degrees[arm[-1]] == 1 else -1]
            distances = np.linalg.norm(graph.positions[outer] - graph.positions[arm[0]], axis=1)
            gains = graph.radii[outer] - graph.radii[arm[0]] - BLUNT_SLOPE * distances
            if gains.max() > voxels.size / 2:
                is_beyond[outer[: gains.argmax()]] = True
    return is_beyond
