"""A sequence's result in the scene. It is the result of the frame on show, and keeps the other frames in sequences.

Slicer's browser plays the transform, and with it the live copies. `follow_browser` brings the rest along.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import slicer

from anatreg.scene.arrays import copy_of
from anatreg.scene.error_map import BOUND_ROLE, ROLE, fill_volume, grid_in
from anatreg.scene.job import Outcome
from anatreg.scene.nodes import Node, modifying, remove
from anatreg.scene.results import JOB
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.sequences import SequenceJob
from anatreg.scene.steps import Steps
from anatreg.scene.transforms import set_warp

TRANSFORM = "Transform"
ROLES = TRANSFORM, "Before", "Fixed", ROLE, BOUND_ROLE


@dataclass(frozen=True)
class Frames:
    """Not yet in the scene."""

    browser: Node
    sequences: dict[str, Node]  # by role
    values: list[dict[str, Any]]  # for the result's store

    def attach_to(self, result: SavedResult) -> None:
        store, scene, transform = result.store, result.node.GetScene(), result.transformNode
        transforms = self.sequences[TRANSFORM]
        for number, values in enumerate(self.values):
            result.node.SetParameter(f"Frame{number}", json.dumps(values))
            transforms.GetNthDataNode(number).SetAttribute(JOB, transform.GetAttribute(JOB))  # the proxy takes them on
        for role, sequence in self.sequences.items():
            sequence.SetName(f"{transform.GetName()} ({role.lower()} sequence)")
            sequence.SetHideFromEditors(False)  # the Save dialog skips hidden nodes
            scene.AddNode(sequence)
            # The more compact formats lose attributes, and need the same grid in every frame.
            sequence.SetAndObserveStorageNodeID(scene.AddNewNodeByClass("vtkMRMLSequenceStorageNode").GetID())
            store.refer(f"{role}Frames", sequence)
            if role != TRANSFORM:
                store.file_away(sequence)
        store.refer("Browser", self.browser)
        store.update(frame=-1)
        with modifying(self.browser) as browser:
            browser.AddProxyNode(transform, transforms, False)
            browser.SetSaveChanges(transforms, False)
            browser.SetRecording(transforms, False)
            browser.SetOverwriteProxyName(transforms, False)
        follow_browser(result)


def making_frames(job: SequenceJob, outcomes: Sequence[Outcome]) -> Steps[Frames]:
    master, sequences = job.playback.browser.GetMasterSequenceNode(), dict[str, Node]()
    for number, outcome in enumerate(outcomes):
        yield "Drawing", number / len(outcomes)
        for role, node in _nodes_of(outcome).items():
            if role not in sequences:
                sequences[role] = slicer.vtkMRMLSequenceNode()
                sequences[role].SetIndexName(master.GetIndexName())
                sequences[role].SetIndexUnit(master.GetIndexUnit())
                sequences[role].SetIndexType(master.GetIndexType())
            node.SetName(f"{role} {number}")
            sequences[role].SetDataNodeAtValue(node, master.GetNthIndexValue(number))
    top = max(one.error_map.top for one in outcomes)  # one scale of colours for all frames
    values = [
        {"report": one.report, "histogram": one.histogram, "fingerprints": [own, own], "error_top": top, "targets": []}
        for one, own in zip(outcomes, job.fingerprints, strict=True)
    ]
    return Frames(job.playback.browser, sequences, values)


def follow_browser(result: SavedResult) -> bool:
    """Whether it had to change to another frame."""
    store, number = result.store, result.browser.GetSelectedItemNumber() if result.browser else -1
    if not (values := result.node.GetParameter(f"Frame{number}")) or number == result.frame:
        return False
    store.update(**json.loads(values), frame=number)
    nodes = {role: sequence.GetNthDataNode(number) for role, sequence in _sequences_of(result).items()}
    if nodes.get("Before") and nodes.get("Fixed"):
        result.overlay.show_meshes(*(copy_of(nodes[role].GetPolyData()) for role in ("Before", "Fixed")))
    for role in (ROLE, BOUND_ROLE):
        if (volume := store.node(role)) and (sampled := grid_in(nodes.get(role))):
            fill_volume(volume, sampled)
    return True


def remove_frames(result: SavedResult) -> None:
    """Before its transform goes, which the browser would otherwise make again."""
    for role, sequence in _sequences_of(result).items():
        if role == TRANSFORM and result.browser:
            result.browser.RemoveSynchronizedSequenceNode(sequence.GetID())
        remove(sequence)


def _sequences_of(result: SavedResult) -> dict[str, Node]:
    return {role: sequence for role in ROLES if (sequence := result.store.node(f"{role}Frames"))}


def _nodes_of(outcome: Outcome) -> dict[str, Node]:
    nodes = {TRANSFORM: slicer.vtkMRMLTransformNode()}
    set_warp(nodes[TRANSFORM], outcome.result.warp)
    for role, mesh in (("Before", outcome.moving_mesh), ("Fixed", outcome.fixed_mesh)):
        nodes[role] = slicer.vtkMRMLModelNode()
        nodes[role].SetAndObservePolyData(mesh)
    for role, sampled in ((ROLE, outcome.error_map.sampled), (BOUND_ROLE, outcome.error_map.bounds)):
        if sampled:
            nodes[role] = slicer.vtkMRMLScalarVolumeNode()
            fill_volume(nodes[role], sampled)
    return nodes
