"""A result in the scene: its transform node, and the object that the console gets."""

import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from anatreg.scene.nodes import Node, ancestors_of, nodes_of, remove, savable
from anatreg.scene.selection import Selection
from anatreg.scene.transforms import set_inverse, set_warp
from anatreg.space import flip_points

if TYPE_CHECKING:
    from anatreg.quality.measures import Quality
    from anatreg.result import Result

JOB, INVERSE = "AnatomyRegistration.Job", "AnatomyRegistration.Inverse"
SIDES = ("AnatomyRegistration.Moving", "AnatomyRegistration.Fixed")


class SceneResult:
    """An `anatreg.Result` in world RAS, with `transformNode`, which takes moving data to the fixed side."""

    def __init__(self, result: "Result", transform_node: Node) -> None:
        self._result, self.transformNode = result, transform_node

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("moving", "fixed", "warp", "landmarks"):  # these are in LPS
            raise AttributeError(name)
        return getattr(self._result, name)

    @cached_property
    def quality(self) -> "Quality":
        quality = self._result.quality
        moving, fixed = (
            replace(side, positions=flip_points(side.positions), carried=flip_points(side.carried))
            for side in (quality.moving, quality.fixed)
        )
        return replace(quality, moving=moving, fixed=fixed)


def transform_node(
    result: "Result", selections: tuple[Selection, Selection], start: Node | None, *, failed: bool
) -> Node:
    """Each pair of inputs has one node, which a new run fills again, so that data under it follows.

    A failed result has a node apart, so that it never reaches that data. So has a run whose inputs are under the
    pair's node, as filling that one would move them away from where they were registered, and a run that
    starts from the pair's node.
    """
    moving, fixed = selections
    scene = moving.node.GetScene()
    job = json.dumps([result.kind, failed, *([segment.identifier for segment in side.segments] for side in selections)])
    in_use = [*ancestors_of(moving.node), *ancestors_of(fixed.node), *([start, *ancestors_of(start)] if start else [])]
    reusable = (
        node
        for node in nodes_of(scene, "vtkMRMLTransformNode")
        if node.GetAttribute(JOB) == job and node not in in_use
        if [node.GetNodeReference(role) for role in SIDES] == [moving.node, fixed.node]
    )
    name = savable(f"{moving.name} to {fixed.name}") + " (failed)" * failed
    node = next(reusable, None) or scene.AddNewNodeByClass("vtkMRMLTransformNode", scene.GenerateUniqueName(name))
    node.SetAttribute(JOB, job)
    for role, side in zip(SIDES, selections, strict=True):
        node.SetNodeReferenceID(role, side.node.GetID())
    set_warp(node, result.warp)
    if node.GetNodeReference(INVERSE):
        inverse_node(node)
    return node


def inverse_node(transform: Node) -> Node:
    """The node that takes fixed data to the moving side."""
    inverse = transform.GetNodeReference(INVERSE) or transform.GetScene().AddNewNodeByClass("vtkMRMLTransformNode")
    set_inverse(inverse, transform)
    inverse.RemoveAttribute(JOB)
    inverse.SetName(savable(f"{transform.GetName()} (inverse)"))
    transform.SetNodeReferenceID(INVERSE, inverse.GetID())
    return inverse


def discard_if_failed(transform: Node) -> None:
    """A failed result goes once another takes its place, unless the user has put something under it."""
    children = nodes_of(transform.GetScene(), "vtkMRMLTransformableNode")
    failed = json.loads(transform.GetAttribute(JOB))[1]
    if failed and not any(child.GetParentTransformNode() is transform for child in children):
        remove(transform)
