"""Removes what thinning leaves that is not a vessel: spurs, pinhole loops and specks."""

import numpy as np

from anatreg.geometry.arrays import least_of_each, lengths_of, ranges, unit
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.loops import without_short_loops
from anatreg.geometry.paths import Paths
from anatreg.geometry.skeleton.fragments import bridged, without_specks
from anatreg.geometry.skeleton.voxels import Voxels

BUMP_RADII = 0.5  # a branch must stand out of its parent's wall by this many of the parent's radii,
BUMP_VOXELS = 1.5  # and this many voxels more
RIB_RADII, RIB_VOXELS = 4.0, 4.0  # the same for the longest twig that may be a rib of a flat vessel
LOOP_RADII, LOOP_VOXELS = 8.0, 8.0  # and for the way around a loop
GAP_VOXELS = 1.5  # a line of sight that runs outside the mask for longer is broken
TRUNK_WIDTH = 1.05  # relative to its widest branch
BLUNT_SLOPE = 0.4  # radius lost per unit of length; no vessel tapers as fast
SIGHTS_AT_ONCE = 1_000  # a solid block has millions of them


def pruned(graph: VesselGraph, voxels: Voxels) -> VesselGraph:
    graph = without_short_loops(graph, LOOP_RADII * graph.radii + LOOP_VOXELS * voxels.spacing.mean())
    while (is_spur := _spurs(graph, voxels)).any():
        graph = graph.keep(~is_spur)
    graph = graph.keep(~_blunt_ends(graph, voxels))
    return without_specks(bridged(graph, voxels.spacing), voxels.spacing)


def _spurs(graph: VesselGraph, voxels: Voxels) -> np.ndarray:
    """Marks at most the least twig of each junction: once that is gone, the next may prove to be the vessel itself."""
    arms = graph.arms
    twigs = arms.only((graph.degrees[arms.firsts] > 2) & (graph.degrees[arms.lasts] == 1))
    bases, tips = twigs.firsts, twigs.lasts
    reach = graph.positions[tips] - graph.positions[bases]
    voxel = np.linalg.norm(unit(reach) * voxels.spacing, axis=1)
    beyond_wall = np.linalg.norm(reach, axis=1) + graph.radii[tips] - graph.radii[bases]
    margins = beyond_wall - BUMP_RADII * graph.radii[bases] - BUMP_VOXELS * voxel
    least = least_of_each(bases, margins)
    is_short = beyond_wall < RIB_RADII * graph.radii[bases] + RIB_VOXELS * voxel
    doubtful = least[is_short[least] & (margins[least] >= 0)]
    ribs = doubtful[_are_webbed(graph, twigs.only(doubtful), voxels)]
    is_spur = np.zeros(len(graph), dtype=bool)
    is_spur[twigs.only(np.r_[least[margins[least] < 0], ribs]).points] = True
    is_spur[bases] = False
    return is_spur


def _are_webbed(graph: VesselGraph, twigs: Paths, voxels: Voxels) -> np.ndarray:
    """Whether the mask fills the angles between each twig and the vessels beside it. A true branch stands free."""
    if not len(twigs):
        return np.zeros(0, dtype=bool)
    numbers, targets = _beside(graph, twigs)
    tips, ends = graph.positions[twigs.lasts[numbers]], graph.positions[targets]
    batches = np.array_split(np.arange(len(tips)), 1 + len(tips) // SIGHTS_AT_ONCE)
    gaps = np.concatenate([_voxels_outside(tips[batch], ends[batch], voxels) for batch in batches])
    # A stubby trunk is webbed to its branches too, but it is wider than they are.
    widths = graph.radii[twigs.at(twigs.sizes // 2)]
    has_parent = np.bincount(numbers, TRUNK_WIDTH * graph.radii[targets] >= widths[numbers]) > 0
    return has_parent & (np.bincount(numbers, gaps > GAP_VOXELS) == 0)


def _voxels_outside(starts: np.ndarray, ends: np.ndarray, voxels: Voxels) -> np.ndarray:
    """How far each straight line runs outside the mask."""
    lines = ends - starts
    lengths = lengths_of(lines / voxels.spacing)
    counts = np.ceil(3 * lengths).astype(int)
    line, rank = ranges(np.zeros_like(counts), counts)
    samples = starts.take(line, axis=0) + lines.take(line, axis=0) * ((rank + 0.5) / counts[line])[:, None]
    return np.bincount(line, ~voxels.contain(samples), len(lines)) * lengths / counts.clip(1)


def _beside(graph: VesselGraph, twigs: Paths) -> tuple[np.ndarray, np.ndarray]:
    """Where the other ways from each twig's junction get to in as many steps as the twig has, as (twig, point)."""
    arms, found = graph.arms, []
    numbers, junctions, behind, steps = np.arange(len(twigs)), twigs.firsts, twigs.at(1), twigs.sizes - 1
    seen = numbers * len(graph) + junctions
    while len(numbers):
        walker, arm = ranges(np.searchsorted(arms.firsts, junctions), graph.degrees[junctions])
        is_onward = arms.at(1)[arm] != behind[walker]
        walker, ways = walker[is_onward], arms.only(arm[is_onward])
        numbers, taken = numbers[walker], np.minimum(steps[walker], ways.sizes - 1)
        junctions, behind, steps = ways.at(taken), ways.at(taken - 1), steps[walker] - taken
        has_arrived = (steps == 0) | (graph.degrees[junctions] == 1)
        found.append(np.array([numbers, junctions])[:, has_arrived])
        # Around a loop, a junction is passed only once.
        visits, first = np.unique(np.r_[seen, numbers * len(graph) + junctions], return_index=True)
        going = first[first >= len(seen)] - len(seen)
        going, seen = going[~has_arrived[going]], visits
        numbers, junctions, behind, steps = numbers[going], junctions[going], behind[going], steps[going]
    numbers, points = np.hstack(found)
    lost = np.setdiff1d(np.arange(len(twigs)), numbers)
    return np.r_[numbers, lost], np.r_[points, twigs.firsts[lost]]


def _blunt_ends(graph: VesselGraph, voxels: Voxels) -> np.ndarray:
    """Past the last ball that fills a blunt end, thinning runs on to some corner of it, and the radius drops fast."""
    arms = graph.arms.only(graph.degrees[graph.arms.firsts] == 1)
    sizes = np.where(graph.degrees[arms.lasts] == 1, (arms.sizes + 1) // 2, arms.sizes - 1)
    arm, slots = ranges(arms.starts, sizes)
    outer, tips = arms.points[slots], arms.firsts[arm]
    distances = lengths_of(graph.positions.take(outer, axis=0) - graph.positions.take(tips, axis=0))
    gains = graph.radii[outer] - graph.radii[tips] - BLUNT_SLOPE * distances
    steep = np.flatnonzero(gains > voxels.size / 2)
    balls = steep[least_of_each(arm[steep], -gains[steep])]
    starts = arms.starts[arm[balls]]
    is_beyond = np.zeros(len(graph), dtype=bool)
    is_beyond[arms.points[ranges(starts, slots[balls] - starts)[1]]] = True
    return is_beyond
