"""Centerlines compared: their time on real masks, and their error on masks drawn from known trees."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from cases import Case
from centerlines import GRIDS, TRUTH_STEP, read_tree
from scipy.spatial import KDTree

from anatreg.geometry.graph import VesselGraph
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import vessel_tree
from peers.measuring import Row, recorded_setting, why_skipped
from peers.peer import Peer, Setting
from peers.search import search
from peers.skeletons import OURS

ALL_MASKS = "all masks"  # one setting serves them all
TRUE_GRIDS = ("0.5 isotropic", "0.65 x 0.65 x 2.5")
FOUND_STEP = 0.1  # mm
TIME_POWER = 0.5  # the goal here is speed, so it weighs more than in registration


def skeleton_rows(peers: Sequence[Peer], cases: Sequence[Case], data: Path) -> Iterator[Row]:
    settings = [recorded_setting(peer, ALL_MASKS) for peer in peers]
    plans = [
        ({}, None),
        *((setting, why_skipped(peer, setting)) for peer, setting in zip(peers, settings, strict=True)),
    ]
    masks = [(case.name, case.inputs[0][""].data, None) for case in cases]
    for subject, mask, tree in (*masks, *_drawn_trees(data)):
        for peer, (setting, reason) in zip((OURS, *peers), plans, strict=True):
            figures = {"skipped": reason} if reason else _figures(peer, setting, mask, tree)
            yield {"subject": subject, "method": peer.name, "is_drawn": tree is not None} | figures


def search_skeletons(peer: Peer, data: Path) -> None:
    _, mask, tree = next(_drawn_trees(data))

    def cost(setting: Setting) -> float:
        row = _figures(peer, setting, mask, tree)
        return np.inf if "skipped" in row else (row["error"] + row["missed"]) * row["seconds"] ** TIME_POWER

    search(peer, ALL_MASKS, cost, peer.first)


def _drawn_trees(data: Path) -> Iterator[tuple[str, sitk.Image, VesselGraph]]:
    files = sorted(data.glob("data/test/brava/*.swc"))
    name, tree = ("BraVa", read_tree(files[0])) if files else ("phantom", vessel_tree())
    for grid in TRUE_GRIDS:
        yield f"{name}, {grid}", rasterise_tree(tree, *GRIDS[grid]), tree


def _figures(peer: Peer, setting: Setting, mask: sitk.Image, tree: VesselGraph | None) -> Row:
    try:
        graph, seconds = peer.run(mask, setting)
    except RuntimeError as error:
        return {"skipped": str(error)}
    row = {"seconds": seconds, "length": float(graph.edge_lengths.sum())}
    if tree is None:
        return row
    # Both ways, since a method that finds only the trunk would otherwise look exact.
    truth, found = tree.resampled(TRUTH_STEP).positions, graph.resampled(FOUND_STEP).positions
    error, missed = KDTree(truth).query(found)[0].mean(), KDTree(found).query(truth[::10])[0].mean()
    return row | {"error": float(error), "missed": float(missed)}
