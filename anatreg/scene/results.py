"""A result in the scene: its transform node, and the object that the console gets."""

import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from anatreg.scene.nodes import Node, savable
from anatreg.scene.transforms import set_inverse
from anatreg.space import flip_points

if TYPE_CHECKING:
    from anatreg.motion.series import Series
    from anatreg.quality.measures import Quality
    from anatreg.result import Result

JOB, INVERSE = "AnatomyRegistration.Job", "AnatomyRegistration.Inverse"
SIDES = ("AnatomyRegistration.Moving", "AnatomyRegistration.Fixed")


def input_roles(transform: Node) -> list[str]:
    """Under which a result's transform refers to its inputs: moving and fixed, and so on for each further pair."""
    count = len(json.loads(transform.GetAttribute(JOB) or "[]")[2:])
    return [f"{SIDES[index % 2]}{index // 2 or ''}" for index in range(count)]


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


class SceneSeries:
    """An `anatreg` series in world RAS. `sequenceNode` holds its transforms, and `transformNode` is their proxy."""

    def __init__(self, series: "Series", transform_node: Node, sequence_node: Node) -> None:
        self._series, self.transformNode, self.sequenceNode = series, transform_node, sequence_node

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._series, name)

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, frame: int) -> SceneResult:
        return SceneResult(self._series[frame], self.sequenceNode.GetNthDataNode(frame % len(self)))


def inverse_node(transform: Node) -> Node:
    """The node that takes fixed data to the moving side."""
    inverse = transform.GetNodeReference(INVERSE) or transform.GetScene().AddNewNodeByClass("vtkMRMLTransformNode")
    set_inverse(inverse, transform)
    inverse.RemoveAttribute(JOB)
    inverse.SetName(savable(f"{transform.GetName()} (inverse)"))
    transform.SetNodeReferenceID(INVERSE, inverse.GetID())
    return inverse
