"""Centerlines of a mask as a graph with radii: the product, kimimaro and VMTK. Each gives its graph and its seconds."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.structure import Structure
from peers.measuring import PRODUCT, fastest
from peers.peer import Peer, Setting

VMTK_SECONDS = 30  # on some surfaces it never ends


def _product(mask: sitk.Image, _: Setting) -> tuple[VesselGraph, float]:
    points, seconds = fastest(lambda: extract_centerlines(Structure("The mask", mask)))
    return VesselGraph(points.positions, points.radii, points.edges), seconds


def _kimimaro(mask: sitk.Image, setting: Setting) -> tuple[VesselGraph, float]:
    import kimimaro

    skeletons, seconds = fastest(
        lambda: kimimaro.skeletonize(
            sitk.GetArrayViewFromImage(mask).T,
            teasar_params=kimimaro.intake.DEFAULT_TEASAR_PARAMS | {key: setting[key] for key in ("scale", "const")},
            anisotropy=mask.GetSpacing(),
            dust_threshold=setting["dust"],
            fix_branching=setting["fix branching"],
            fix_borders=False,
            parallel=setting["processes"],
            progress=False,
        )
    )
    return _placed(mask, skeletons[1].vertices, skeletons[1].radii, skeletons[1].edges), seconds


def _vmtk(python: str, mask: sitk.Image, setting: Setting) -> tuple[VesselGraph, float]:
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "mask.npz"), Path(scratch, "lines.npz")
        np.savez(files[0], voxels=sitk.GetArrayViewFromImage(mask), spacing=mask.GetSpacing())
        numbers = str(setting["advancement"]), str(setting["smoothing"])
        command = [python, Path(__file__).with_name("vmtk_worker.py"), *files, *numbers]
        try:
            subprocess.run(command, capture_output=True, check=True, timeout=VMTK_SECONDS)
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"it did not finish in {VMTK_SECONDS} s") from None
        except subprocess.CalledProcessError as error:
            raise RuntimeError(f"it ended with status {error.returncode}") from None
        with np.load(files[1]) as lines:
            return _placed(mask, lines["positions"], lines["radii"], lines["edges"]), float(lines["seconds"])


def _placed(mask: sitk.Image, positions: np.ndarray, radii: np.ndarray, edges: np.ndarray) -> VesselGraph:
    positions = positions @ np.reshape(mask.GetDirection(), (3, 3)).T + mask.GetOrigin()
    return VesselGraph(positions, radii.astype(float), edges.astype(int))


OURS = Peer(name=PRODUCT, module="anatreg", run=_product, first={}, choices={})


def skeleton_peers(vmtk_python: str) -> tuple[Peer, Peer]:
    return (
        Peer(
            name="kimimaro",
            module="kimimaro",
            run=_kimimaro,
            first={"scale": 1.5, "const": 2, "dust": 10, "fix branching": False, "processes": 1},
            choices={
                "const": (0.5, 1, 2, 4),
                "scale": (1, 1.5, 3),
                "fix branching": (False, True),
                "processes": (1, 2),
            },
        ),
        Peer(
            name="VMTK",
            module="vmtk.vtkvmtk",
            python=vmtk_python,
            run=partial(_vmtk, vmtk_python),
            first={"advancement": 1.05, "smoothing": 10},
            choices={"advancement": (1.001, 1.05, 1.2, 1.5), "smoothing": (0, 10, 30)},
        ),
    )
