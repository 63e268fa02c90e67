"""One run as the scene keeps it: a parameter node that refers to its transform, its overlay and its inputs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

import numpy as np

from anatreg.options import ORGAN, VESSELS, Options
from anatreg.scene.carrying import ORIGINAL, copies_by
from anatreg.scene.centerlines import CENTERLINES_OF
from anatreg.scene.fingerprints import fingerprint_of, is_same
from anatreg.scene.job import Job, Outcome
from anatreg.scene.landmark_pairs import LandmarkPair
from anatreg.scene.nodes import MAP_SIDE, Node, ancestors_of, nodes_of
from anatreg.scene.overlay import Overlay
from anatreg.scene.results import INVERSE, JOB, input_roles, inverse_node
from anatreg.scene.scans import SCAN_OF, own_scans
from anatreg.scene.selection import Selection
from anatreg.scene.store import TAG, Store
from anatreg.scene.transforms import set_warp
from anatreg.scene.translation import tr as _

TITLES = {"vessels": "Vessels", "shape": "Shapes"}
LANDMARKS, SCANS = ("MovingLandmarks", "FixedLandmarks"), ("MovingScan", "FixedScan")
Input = tuple[Node | None, list[str]]  # a node, or None once it is deleted, and the IDs of its chosen segments


@dataclass(frozen=True)
class SavedResult:
    node: Node
    kind: str

    @property
    def store(self) -> Store:
        return Store(self.node.GetScene(), own=self.node)

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def transformNode(self) -> Node:
        return self.node.GetNodeReference("Transform")

    @property
    def report(self) -> dict[str, Any]:
        return self.store.values()["report"]

    @property
    def verdict(self) -> str:
        return self.report["verdict"]

    @property
    def histogram(self) -> dict[str, Any]:
        return self.store.values()["histogram"]

    @property
    def overlay(self) -> Overlay:
        return Overlay(self.store, f"{TITLES[self.kind]} overlay")

    @property
    def landmarks(self) -> list[LandmarkPair]:
        return [LandmarkPair(**pair) for pair in self.store.values().get("landmarks", [])]

    @property
    def scans(self) -> tuple[Node | None, Node | None]:
        return self.store.node(SCANS[0]), self.store.node(SCANS[1])

    @property
    def left_out(self) -> tuple[Node | None, list[str], str]:
        """The region's node, the IDs of its segments, and the side that it was left out of."""
        region = self.store.values().get("left_out") or {"segments": [], "side": "fixed"}
        return self.store.node("LeftOut"), region["segments"], region["side"]

    @property
    def inputs(self) -> list[Input]:
        """The moving and the fixed one, and so on for each further pair."""
        transform = self.transformNode
        segments, roles = json.loads(transform.GetAttribute(JOB))[2:], input_roles(transform)
        nodes = [transform.GetNodeReference(role) for role in roles]
        if self.browser and nodes[0] and nodes[0].IsA("vtkMRMLSegmentationNode"):
            segments = [Selection.by_names(nodes[0], self.store.values()["segment_names"]).identifiers] * 2
        return list(zip(nodes, segments, strict=True))

    @property
    def frame(self) -> int | None:
        """For a sequence, the number of the frame that the result is now that of."""
        return self.store.values().get("frame")

    @property
    def is_sequence(self) -> bool:
        return self.frame is not None

    @property
    def browser(self) -> Node | None:
        return self.node.GetNodeReference("Browser")

    @property
    def sequenceNode(self) -> Node | None:
        """For a sequence, the transforms from frame 0 to each frame. `transformNode` is their proxy."""
        return self.node.GetNodeReference("TransformFrames")

    @property
    def is_paired_by_name(self) -> bool:
        return self.store.values().get("pair_by_name", bool(self.report["paired_segments"]))

    @property
    def treatments(self) -> dict[str, str]:
        """What the user asked for, by structure. Older versions took every structure as the module's kind."""
        as_of_old = dict.fromkeys(self.report["paired_segments"], VESSELS if self.kind == "vessels" else ORGAN)
        return self.store.values().get("treatments", as_of_old)

    @property
    def further_treatments(self) -> list[str | None]:
        """One for each further pair."""
        return [self.treatments.get(name) for name in self.store.values().get("further_names", [])]

    @property
    def changedInputs(self) -> list[str]:
        """The names of those that were moved or edited since the run. With any, the result is out of date."""
        return [
            node.GetName()
            for (node, segments), old in zip(self.inputs, self.store.values()["fingerprints"], strict=True)
            if node and not is_same(old, fingerprint_of(node, segments, self.carriers()))
        ]

    @property
    def is_draft(self) -> bool:
        """A corrected result that nothing rests on yet, so that the next correction may take its place."""
        values = self.store.values()
        return values.get("draft_name") == self.name and not (self.users_nodes() or self.copies(live=False))

    def settle(self) -> None:
        """It has been exported, and must stay as it is."""
        self.store.update(draft_name=None)

    def carriers(self) -> list[Node]:
        """The transform, and its inverse if that has been needed."""
        return [node for node in (self.transformNode, self.transformNode.GetNodeReference(INVERSE)) if node]

    def copies(self, *, live: bool | None = None) -> list[Node]:
        every = [(copy, carrier) for carrier in self.carriers() for copy in copies_by(carrier)]
        return [copy for copy, carrier in every if live in (None, copy.GetParentTransformNode() is carrier)]

    def users_nodes(self) -> list[Node]:
        """What the user has put under the transform by hand."""
        nodes = nodes_of(self.node.GetScene(), "vtkMRMLTransformableNode")
        carriers, copies = self.carriers(), self.copies()
        under = [node for node in nodes if node.GetParentTransformNode() in carriers]
        return [node for node in under if node.GetSaveWithScene() and node not in copies]

    def carried(self) -> list[Node]:
        """What this result has carried, as it lies on the fixed side: the copy, or for a trip back the original."""
        originals = [
            copy.GetNodeReference(ORIGINAL) for copy in copies_by(self.transformNode.GetNodeReference(INVERSE))
        ]
        return copies_by(self.transformNode) + [node for node in dict.fromkeys(originals) if node]

    def side_of(self, node: Node) -> str | None:
        """Either "moving" or "fixed", where the scene tells."""
        if node in copies_by(self.transformNode) or self.transformNode in ancestors_of(node):
            return "fixed"
        if node in self.copies():
            return "moving"
        if self.browser and self.browser.IsProxyNodeID(node.GetID()):
            return "fixed"
        if side := node.GetAttribute(MAP_SIDE):
            return side
        node, inputs = node.GetNodeReference(CENTERLINES_OF) or node, [one for one, _segments in self.inputs]
        known = {
            side: [*inputs[index::2], self.scans[index], self.store.node(LANDMARKS[index])]
            for index, side in enumerate(("moving", "fixed"))
        }
        for clue in filter(None, (node, node.GetNodeReference(SCAN_OF))):
            if sides := [side for side, nodes in known.items() if clue in nodes]:
                return sides[0] if len(sides) == 1 else None
        return None

    def request(self) -> dict[str, Any]:
        """The arguments, other than the two nodes, that would give this result again before any correction."""
        values = self.store.values()
        settings, start = values["report"]["settings"], values.get("start")
        request = {one.name: settings[one.name] for one in fields(Options) if one.name in settings}
        sides = [(node, list(Selection.by_identifiers(node, segments).segments)) for node, segments in self.inputs]
        return request | {
            "moving_segment": sides[0][1],
            "fixed_segment": sides[1][1],
            "further_pairs": list(zip(sides[2::2], sides[3::2], strict=True)),
            "treat": self.treatments,
            "pair_by_name": self.is_paired_by_name,
            "initial_transform": start and np.array(start),
            "moving_scan": self.scans[0],
            "fixed_scan": self.scans[1],
        }

    def fill(self, job: Job, outcome: Outcome) -> None:
        transform, store = self.transformNode, self.store
        segments = [[segment.identifier for segment in side.segments] for side in job.selections]
        transform.SetAttribute(JOB, json.dumps([self.kind, outcome.report["verdict"] == "failed", *segments]))
        for role, side in zip(input_roles(transform), job.selections, strict=True):
            transform.SetNodeReferenceID(role, side.node.GetID())
        set_warp(transform, outcome.result.warp)
        if transform.GetNodeReference(INVERSE):
            inverse_node(transform)
        for role, node in job.nodes.items():
            store.refer(role, node)
        store.update(
            report=outcome.report,
            histogram=outcome.histogram,
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
            fingerprints=job.fingerprints,
            landmarks=[asdict(pair) for pair in outcome.landmarks],
            left_out=job.region and job.region.description,
            start=outcome.start,
            targets=[],
            segment_names=[one.name for one in job.selections[0].segments],
            pair_by_name=job.pairing.by_name,
            treatments=job.pairing.treatments,
            further_names=job.pairing.further_names,
        )
        self.overlay.replace_with(
            outcome.moving_mesh, outcome.fixed_mesh, [one["kind"] for one in outcome.report["structures"]]
        )
        outcome.error_map.store_in(store, TITLES[self.kind])

    def upgrade(self) -> None:
        """Version 0.3.0 kept no fingerprints and no scans, so its result counts from the inputs as they are now."""
        if "fingerprints" in self.store.values():
            return
        self.store.update(fingerprints=[fingerprint_of(*one, self.carriers()) if one[0] else [] for one in self.inputs])
        self.set_scans(own_scans(*(node for node, _segments in self.inputs)))
        if self.name == self.node.GetAttribute(TAG):
            self.node.SetName(_("Saved result"))

    def set_scans(self, scans: Sequence[Node | None]) -> None:
        for role, scan in zip(SCANS, scans, strict=True):
            self.store.refer(role, scan)
