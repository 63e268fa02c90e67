"""A liver with its veins, its gallbladder and a tumour, imaged before and after it bends. Lengths are in mm."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from anatreg.geometry.graph import VesselGraph
from anatreg.phantoms.organ import (
    FIELD_OF_VIEW,
    FIXED_SPACING,
    LANDMARKS,
    MOVING_SPACING,
    Field,
    bending,
    imaged,
    liver_depth,
)
from anatreg.phantoms.pair import AnatomyPair
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import tree_feeding

INLETS = {"portal vein": (-15.0, 0, -25), "hepatic vein": (-15.0, 30, 55)}
TIPS, TIP_DEPTH, VEIN_WIDENING = 40, 6.0, 1.4
VEIN_VOXELS = (0.9, 0.9, 1.0), (0.8, 0.8, 1.25)  # moving, fixed
# Ellipsoids as (centre, radii).
ROUND_STRUCTURES = {"tumour": ((-55, -10, 20), (12, 10, 11)), "gallbladder": ((-3, -42, -38), (11, 24, 14))}
SHIFT_INSIDE, SHIFT_CENTRE, SHIFT_WIDTH = 5.0, (-40, 5, 10), 25.0  # a movement that the surface hardly shows
INVERSE_STEPS = 40


def liver_with_veins(seed: int = 0) -> AnatomyPair:
    """A mask for each structure, on grids of their own, and true pairs of points throughout the liver."""
    rng = np.random.default_rng(seed)
    depth, bend, way = liver_depth(rng), bending(rng), Rotation.random(random_state=seed).apply([1.0, 0, 0])

    def to_moving(points: np.ndarray) -> np.ndarray:
        bent = bend(points)
        nearness = np.exp(-np.square((bent.T - SHIFT_CENTRE) / SHIFT_WIDTH).sum(axis=1) / 2)
        return bent + SHIFT_INSIDE * np.outer(way, nearness)

    probes = rng.uniform(-0.5, 0.5, (3, 60 * LANDMARKS)) * FIELD_OF_VIEW[:, None]
    solids = {"liver": depth} | {name: _ellipsoid(*np.array(shape)) for name, shape in ROUND_STRUCTURES.items()}
    moving = {name: imaged(solid, MOVING_SPACING) for name, solid in solids.items()}
    fixed = {name: _imaged_after(solid, to_moving) for name, solid in solids.items()}
    tissue = probes[:, depth(probes) > TIP_DEPTH].T
    for name, inlet in INLETS.items():
        tree = _vein(rng.permutation(tissue)[:TIPS], np.array(inlet), rng)
        moving[name] = rasterise_tree(tree, VEIN_VOXELS[0])
        fixed[name] = rasterise_tree(replace(tree, positions=_undone(to_moving, tree.positions.T).T), VEIN_VOXELS[1])
    landmarks = probes[:, depth(to_moving(probes)) > 3][:, :LANDMARKS]
    return AnatomyPair(moving, fixed, to_moving(landmarks).T, landmarks.T)


def _ellipsoid(centre: np.ndarray, radii: np.ndarray) -> Field:
    return lambda points: 1 - np.linalg.norm((points - centre[:, None]) / radii[:, None], axis=0)


def _imaged_after(solid: Field, to_moving: Field) -> sitk.Image:
    return imaged(lambda points: solid(to_moving(points)), FIXED_SPACING)


def _vein(tissue: np.ndarray, inlet: np.ndarray, rng: np.random.Generator) -> VesselGraph:
    heading = tissue.mean(axis=0) - inlet
    tree = tree_feeding(tissue, inlet, heading / np.linalg.norm(heading), rng)
    return replace(tree, radii=VEIN_WIDENING * tree.radii)


def _undone(to_moving: Field, goals: np.ndarray) -> np.ndarray:
    """The fixed positions of moving ones. The displacement's slope is under 1, so the iteration converges."""
    points = goals
    for _ in range(INVERSE_STEPS):
        points = points + goals - to_moving(points)
    return points
