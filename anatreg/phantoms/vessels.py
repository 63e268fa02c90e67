"""A vessel tree the size of a liver's, imaged before and after it deforms. Lengths are in millimetres."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from anatreg.geometry.arrays import unit
from anatreg.geometry.graph import VesselGraph
from anatreg.phantoms.pair import PhantomPair
from anatreg.phantoms.tubes import rasterise_tree

ORGAN_HALF_AXES = np.array([85.0, 60.0, 55.0])
TIPS = 160
TIP_RADIUS = 0.85
MURRAY_EXPONENT = 3.0  # a parent's radius to this power is the sum of its children's
POINT_SPACING = 1.0
MOVING_VOXEL, FIXED_VOXEL = (0.6, 0.6, 0.8), (0.75, 0.75, 1.25)
BEND, SAG, SAG_WIDTH = 5.0, 10.0, 30.0
MISSING_BRANCHES = 4
FLOW_STEPS = 8
LANDMARKS = 200


def vessel_pair(seed: int = 0) -> PhantomPair:
    """The fixed image is coarser, bent, sagged, turned and shifted, and lacks a few branches."""
    tree, random = vessel_tree(seed), np.random.default_rng([seed, 1])
    deformed = replace(tree, positions=_deformed(tree.positions, random))
    is_seen = _without_some_branches(tree, random)
    landmarks = random.choice(np.flatnonzero(is_seen), LANDMARKS, replace=False)
    return PhantomPair(
        moving=rasterise_tree(tree, MOVING_VOXEL),
        fixed=rasterise_tree(deformed.keep(is_seen), FIXED_VOXEL),
        moving_landmarks=tree.positions[landmarks],
        fixed_landmarks=deformed.positions[landmarks],
    )


def vessel_tree(seed: int = 0, tips: int = TIPS) -> VesselGraph:
    """Point 0 is the inlet, and edge n runs from its parent to point n + 1."""
    random = np.random.default_rng(seed)
    tissue = unit(random.normal(size=(tips, 3))) * random.uniform(0.1, 1, (tips, 1)) ** (1 / 3) * ORGAN_HALF_AXES
    return tree_feeding(tissue, np.array([0, 0, -1.3]) * ORGAN_HALF_AXES, np.array([0.0, 0, 1]), random)


def tree_feeding(
    tissue: np.ndarray, inlet: np.ndarray, heading: np.ndarray, random: np.random.Generator
) -> VesselGraph:
    """Each branch grows toward the tissue (N, 3) that it feeds, then splits that tissue between two children."""
    positions, radii = [inlet], [_radius_feeding(len(tissue))]
    parents: list[int] = []
    growing = [(0, heading, tissue)]
    while growing:
        parent, heading, fed = growing.pop()
        start = positions[parent]
        end = start + (fed.mean(axis=0) - start) * (random.uniform(0.4, 0.55) if len(fed) > 1 else 1)
        curve = _curve(start, heading, end, random)
        radius = _radius_feeding(len(fed))
        flare = min(radii[parent], 1.25 * radius) - radius
        parents += [parent, *range(len(positions), len(positions) + len(curve) - 1)]
        positions += list(curve)
        radii += list(radius + flare * np.linspace(1, 0, len(curve)) ** 2)
        if len(fed) > 1:
            heading = unit(curve[-1:] - curve[-2])[0]
            growing += [(len(positions) - 1, heading, part) for part in _split(fed, heading, random)]
    return VesselGraph(np.array(positions), np.array(radii), np.column_stack([parents, np.arange(1, len(positions))]))


def _radius_feeding(tips: int) -> float:
    return TIP_RADIUS * tips ** (1 / MURRAY_EXPONENT)


def _curve(start: np.ndarray, heading: np.ndarray, end: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A Bezier curve that leaves partly along the parent's `heading` and wanders. It leaves out `start`."""
    chord = end - start
    length = np.linalg.norm(chord)
    first = start + 0.25 * chord + 0.1 * length * heading
    second = start + 0.67 * chord + 0.12 * length * random.normal(size=3)
    t = np.linspace(0, 1, max(3, round(length / POINT_SPACING) + 1))[1:, None]
    return (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * first + t * second) + t**3 * end


def _split(tissue: np.ndarray, heading: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Two unequal parts, side by side as the branch sees them."""
    offsets = tissue - tissue.mean(axis=0)
    offsets -= np.outer(offsets @ heading, heading)
    widest = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    widest *= np.sign(offsets[0] @ widest)  # the sign of an eigenvector differs between LAPACK builds
    return np.split(tissue[np.argsort(offsets @ widest)], [round(len(tissue) * random.uniform(0.3, 0.7))])


def _deformed(positions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Follows a smooth flow in small steps, which cannot fold, and then moves rigidly."""
    wave_vectors = unit(random.normal(size=(4, 3))) * np.pi / (1.5 * ORGAN_HALF_AXES.max())
    phases, amplitudes = random.uniform(0, 2 * np.pi, 4), BEND * unit(random.normal(size=(4, 3)))
    outward = unit(random.normal(size=(1, 3)) * [1, 1, 0.3])[0]
    for _ in range(FLOW_STEPS):
        bend = np.sin(positions @ wave_vectors.T + phases) @ amplitudes
        nearness = np.exp(-np.square((positions - 0.8 * outward * ORGAN_HALF_AXES) / SAG_WIDTH).sum(axis=1) / 2)
        positions = positions + (bend - SAG * np.outer(nearness, outward)) / FLOW_STEPS
    turn, shift = unit(random.normal(size=(2, 3)))
    return Rotation.from_rotvec(6 * turn, degrees=True).apply(positions) + 8 * shift


def _without_some_branches(tree: VesselGraph, random: np.random.Generator) -> np.ndarray:
    """Marks the points that remain when a few thin branches go, with all that they feed."""
    parents, children = tree.edges.T
    is_thin_branch = (tree.degrees[parents] > 2) & (tree.radii[children] < 1.25 * _radius_feeding(5))
    is_seen = np.ones(len(tree), dtype=bool)
    is_seen[random.choice(children[is_thin_branch], MISSING_BRANCHES, replace=False)] = False
    for parent, child in tree.edges.tolist():
        is_seen[child] &= is_seen[parent]
    return is_seen
