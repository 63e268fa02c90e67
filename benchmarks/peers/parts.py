"""The parts of the comparison. Each measures its rows, and can search for its peers' settings."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cases import Case, read_cases, thinned

from anatreg.points import main_points
from anatreg.registration import register as register_files
from peers.coherent_drift import POINT_PEERS, RUSTCPD
from peers.enlarging import with_more_points, with_more_vertices
from peers.measuring import (
    PRODUCT,
    REFERENCE,
    Row,
    command_figures,
    mask_figures,
    peer_row,
    product_row,
    recorded_setting,
    register,
)
from peers.peer import Peer
from peers.rigid import ICP, RIGID_PEERS, best_rigid_fit
from peers.scikit_shapes import SCIKIT_SHAPES
from peers.search import search_registration
from peers.skeleton_rows import search_skeletons, skeleton_rows
from peers.skeletons import skeleton_peers
from peers.viscoelastic import MESHMONK
from peers.voxel_based import ELASTIX, ants_peer

LUNG, LIVER = "lung-copd1", "liver-bent-1"
MASKS = ("lung-breathing", "brain")
BEST_RIGID = "best rigid fit"
VESSEL_PEERS = (*POINT_PEERS, SCIKIT_SHAPES)
SHAPE_PEERS = (*VESSEL_PEERS, MESHMONK, *RIGID_PEERS)
# scikit-shapes is too slow to search on every case. It gets one setting for each part, from these.
SEARCHED_ON = {"lung": [LUNG], "vessels": ["lung-breathing-1"], "shapes": [LIVER]}
# For each group in field/: how many of its cases are run, and what a peer can be given. A peer gets one setting for
# the group. A prostate has one or two landmarks, so it takes several cases to say anything.
FIELD = {
    "patch": (2, {"points"}),
    "prostate": (3, {"points", "faces", "masks"}),
    "surgery": (1, {"points"}),
    "followup": (1, {"points", "masks"}),
    "inhale": (1, {"points", "masks"}),
    "outline": (1, {"points", "faces", "masks"}),
    "skull": (1, {"points", "faces"}),
    "abdomen": (1, {"masks"}),
}
REFERENCE_PEER = replace(RUSTCPD, name=REFERENCE)
# The reference that the goal for the lung was first set against. It is too slow to search.
REFERENCE_SETTING = RUSTCPD.first | {"alpha": 20, "beta": 1, "neighbours": 30, "rank": 300, "outliers": 0.1}
REFERENCE_SETTING |= {"moves": "moving", "points": 60_000, "iterations": 200, "tolerance": 0}
# A fifth of the points costs it little accuracy, so the picture would flatter the product without this one.
THINNED_PEER, THINNED_POINTS = replace(RUSTCPD, name="rustcpd, thinned"), 12_000
SAME_POINTS_SETTING = {"points": 3000, "rank": 300, "iterations": 100, "tolerance": 0, "neighbours": 10}
MORE_POINTS, MESH_VERTICES = 10, 1_000_000


@dataclass(frozen=True)
class Comparison:
    data: Path
    cases: Sequence[Case]
    vmtk_python: str
    ants_python: str

    def lung(self) -> Iterator[Row]:
        yield from _beside(VESSEL_PEERS, self._named(LUNG), "lung")
        for case in self._named(LUNG):
            yield peer_row(REFERENCE_PEER, case, REFERENCE_SETTING)
            tuned = recorded_setting(RUSTCPD, case.name)
            yield peer_row(THINNED_PEER, case, tuned and tuned | {"points": THINNED_POINTS})

    def vessels(self) -> Iterator[Row]:
        return _beside(VESSEL_PEERS, self._of_kind("vessels"), "vessels")

    def shapes(self) -> Iterator[Row]:
        yield from _beside(SHAPE_PEERS, self._of_kind("shape"), "shapes")
        for case in self._of_kind("shape"):
            error = case.error(best_rigid_fit(case.truth.fixed, case.truth.moving))
            yield {"subject": case.name, "method": BEST_RIGID, "error": error}

    def field(self, group: str) -> Iterator[Row]:
        for case in _warmed(self._field_cases(group)):
            yield product_row(case) | (mask_figures(case) if "masks" in FIELD[group][1] else {})
            yield from (peer_row(peer, case, recorded_setting(peer, group)) for peer in self._field_peers(group))

    def same_points(self) -> Iterator[Row]:
        count = SAME_POINTS_SETTING["points"]
        for case in _warmed(self._of_kind("shape")):
            clouds = tuple(thinned(main_points(side.points).positions, count) for side in case.anatomies)
            bare, tuned = replace(case, sources=clouds), recorded_setting(RUSTCPD, case.name)
            yield product_row(bare)
            yield peer_row(RUSTCPD, bare, tuned and tuned | SAME_POINTS_SETTING)

    def centerlines(self) -> Iterator[Row]:
        return skeleton_rows(skeleton_peers(self.vmtk_python), self._named(*MASKS), self.data)

    def more_points(self) -> Iterator[Row]:
        for case in _warmed(self._named(LUNG)):
            yield product_row(case)
            with tempfile.TemporaryDirectory() as scratch:
                larger = with_more_points(case, MORE_POINTS, Path(scratch))
                yield product_row(larger) | command_figures(larger)

    def large_mesh(self) -> Iterator[Row]:
        for case in self._named(LIVER):
            with tempfile.TemporaryDirectory() as scratch:
                larger = with_more_vertices(case, MESH_VERTICES, Path(scratch))
                vertices = min(side[""].data.GetNumberOfPoints() for side in larger.inputs)
                yield {"subject": larger.name, "method": PRODUCT, "points": vertices} | command_figures(larger)

    def stages(self) -> Iterator[Row]:
        for index, case in enumerate(self.cases):
            if index == 0:
                _stage_seconds(case)  # imports what measuring and writing need
            yield {"subject": case.name, "method": PRODUCT} | _stage_seconds(case)

    def search(self, part: str, names: Sequence[str]) -> None:
        """For the peers with these names, or for all."""
        cases = {"lung": self._named(LUNG), "vessels": self._of_kind("vessels"), "shapes": self._of_kind("shape")}
        peers = {"lung": VESSEL_PEERS, "vessels": VESSEL_PEERS, "shapes": SHAPE_PEERS}
        peers |= {group: self._field_peers(group) for group in FIELD}
        for peer in (peers | {"centerlines": skeleton_peers(self.vmtk_python)}).get(part, ()):
            if names and peer.name not in names:
                continue
            if reason := peer.why_missing():
                print(f"{peer.name} is skipped: {reason}")
            elif part == "centerlines":
                search_skeletons(peer, self.data)
            elif part in FIELD:
                search_registration(peer, part, self._field_cases(part))
            elif peer is SCIKIT_SHAPES:
                search_registration(peer, part, read_cases(self.data, SEARCHED_ON[part]))
            else:
                for case in cases[part]:
                    search_registration(peer, case.name, [case])

    def _field_cases(self, group: str) -> list[Case]:
        return [Case.read(self.data / f"field/{group}-{number + 1}") for number in range(FIELD[group][0])]

    def _field_peers(self, group: str) -> list[Peer]:
        """The other three drifts solve rustcpd's equations, more slowly or on fewer points."""
        peers = RUSTCPD, SCIKIT_SHAPES, MESHMONK, ICP, ants_peer(self.ants_python), ELASTIX
        return [peer for peer in peers if peer.takes in FIELD[group][1]]

    def _named(self, *starts: str) -> list[Case]:
        return [case for case in self.cases if case.name.startswith(starts)]

    def _of_kind(self, kind: str) -> list[Case]:
        return [case for case in self.cases if case.kind == kind and case.name != LUNG]


PARTS: dict[str, Callable[[Comparison], Iterator[Row]]] = {
    "lung": Comparison.lung,
    "vessels": Comparison.vessels,
    "shapes": Comparison.shapes,
    **{group: partial(Comparison.field, group=group) for group in FIELD},
    "same-points": Comparison.same_points,
    "centerlines": Comparison.centerlines,
    "more-points": Comparison.more_points,
    "large-mesh": Comparison.large_mesh,
    "stages": Comparison.stages,
}


def _warmed(cases: Sequence[Case]) -> Sequence[Case]:
    """A first registration loads the network and fills torch's caches."""
    if cases:
        register(cases[0])
    return cases


def _beside(peers: Sequence[Peer], cases: Sequence[Case], part: str) -> Iterator[Row]:
    for case in _warmed(cases):
        yield product_row(case) | command_figures(case)
        for peer in peers:
            yield peer_row(peer, case, recorded_setting(peer, case.name) or recorded_setting(peer, part))


def _stage_seconds(case: Case) -> dict[str, float]:
    result = register_files(case.kind, *case.sources, device="cpu")
    assert result.quality.verdict
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        result.save(scratch)
        return result.seconds | {"writing": time.perf_counter() - start}
