"""Runs a peer on a case, in the direction and from the start that its setting names."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np
import SimpleITK as sitk
from cases import Case, Map, thinned
from scipy.spatial import KDTree
from vtkmodules.vtkFiltersCore import vtkQuadricDecimation

from anatreg.geometry.triangles import arrays_of, without_unused
from anatreg.points import main_points
from peers.coherent_drift import affine_drift
from peers.label_images import missing_overlap
from peers.peer import Peer, Setting
from peers.rigid import icp
from peers.voxel_based import VoxelFit

START_POINTS = 1000
NEWTON_STEPS, LONGEST_STEP, NUDGE, CLOSE_ENOUGH = 20, 5.0, 0.05, 0.005  # the last three in millimetres


def prepared(peer: Peer, case: Case, setting: Setting) -> Callable[[], Map]:
    """The call to time, which gives the map from fixed to moving. Thinning the input and inverting a field are free."""
    peer.warm_up()
    if peer.takes == "masks":
        return lambda: peer.run(case, _itk_start(setting["start"], case), setting)
    order = slice(None, None, -1 if setting["moves"] == "fixed" else 1)
    if peer.takes == "faces":
        (source, target), faces = zip(*decimated_meshes(case, setting["points"])[order], strict=True)
        more = [faces]
    else:
        source, target = (thinned(points, setting["points"]) for points in clouds_of(case)[order])
        more = []

    def register() -> Map:
        start, middle = _start(setting["start"], source, target), target.mean(axis=0)
        bend = peer.run(start(source) - middle, target - middle, setting, *more)

        def field(points: np.ndarray) -> np.ndarray:
            return bend(start(points) - middle) + middle

        return field if setting["moves"] == "fixed" else lambda points: _inverse(field, source, points)

    return register


def timed(register: Callable[[], Map]) -> tuple[Map, float]:
    """In processor seconds."""
    start = time.process_time()
    fit = register()
    return fit, fit.seconds if isinstance(fit, VoxelFit) else time.process_time() - start


def error_of(case: Case, fit: Map, most: int | None = None) -> float:
    """A case without true pairs is judged by the overlap that is missing."""
    return case.error(fit, most) if case.truth else missing_overlap(case, fit.transform)


def clouds_of(case: Case) -> list[np.ndarray]:
    """Each side's surfaces and centerlines together."""
    return [np.vstack([main_points(kind).positions for kind in side.fitted]) for side in case.anatomies]


@cache
def _itk_start(name: str, case: Case) -> sitk.Transform:
    moving, fixed = clouds_of(case)
    offset, *ends = _start(name, fixed, moving)(np.eye(4, 3, -1))
    return sitk.AffineTransform((ends - offset).T.ravel().tolist(), offset.tolist())


def _start(name: str, source: np.ndarray, target: np.ndarray) -> Map:
    if name == "affine":
        return affine_drift(thinned(source, START_POINTS), thinned(target, START_POINTS))
    shift = 0 if name == "as given" else target.mean(axis=0) - source.mean(axis=0)
    if name != "ICP":
        return lambda points: points + shift
    rigid = icp(thinned(source, START_POINTS) + shift, target)
    return lambda points: rigid(points + shift)


def _inverse(field: Map, samples: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The points that `field` takes to `goals`, by Newton's method from the sample that lands nearest."""
    samples = thinned(samples, START_POINTS)
    landed = field(samples)
    nearest = KDTree(landed).query(goals)[1]
    points, active = goals + (samples - landed)[nearest], np.arange(len(goals))
    for _ in range(NEWTON_STEPS):
        here = field(points[active])
        is_off = np.linalg.norm(here - goals[active], axis=1) > CLOSE_ENOUGH
        if not is_off.any():
            break
        active, here = active[is_off], here[is_off]
        slopes = np.stack([field(points[active] + NUDGE * axis) - here for axis in np.eye(3)], axis=-1) / NUDGE
        steps = (np.linalg.pinv(slopes) @ (goals[active] - here)[..., None])[..., 0]
        points[active] += steps / (np.linalg.norm(steps, axis=1, keepdims=True) / LONGEST_STEP).clip(1)
    return points


@cache
def decimated_meshes(case: Case, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Both surfaces with about `count` vertices at most."""
    meshes = []
    for side in case.anatomies:
        decimation = vtkQuadricDecimation()
        decimation.SetInputData(side.surfaces[0])
        decimation.SetTargetReduction(max(0, 1 - count / side.surfaces[0].GetNumberOfPoints()))
        decimation.VolumePreservationOn()
        # Without this, flat regions get a few long triangles, which a method that matches vertices cannot use.
        decimation.SetRegularize(True)
        decimation.Update()
        meshes.append(without_unused(*arrays_of(decimation.GetOutput())))
    return meshes
