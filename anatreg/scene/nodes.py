"""Small MRML chores, and the types that Slicer gives no annotations for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from vtkmodules.vtkCommonMath import vtkMatrix4x4

Node: TypeAlias = Any  # a vtkMRMLNode
Scene: TypeAlias = Any  # a vtkMRMLScene

HELPER = "AnatomyRegistration.Helper"  # the attribute of nodes that only serve to show a result
MAP_SIDE = "AnatomyRegistration.MapSide"  # the attribute of a map: the side that it lies on


def nodes_of(scene: Scene, class_name: str) -> list[Node]:
    return [scene.GetNthNodeByClass(index, class_name) for index in range(scene.GetNumberOfNodesByClass(class_name))]


def savable(name: str) -> str:
    """Slicer names a node's file after the node, and cannot reopen a scene that has "&" in a file name."""
    return name.replace("&", "+")


def displays_of(node: Node) -> list[Node]:
    count = node.GetNumberOfDisplayNodes() if node.IsA("vtkMRMLDisplayableNode") else 0
    return [display for index in range(count) if (display := node.GetNthDisplayNode(index))]


def remove(node: Node) -> None:
    """Removes the node with its display and storage nodes."""
    scene = node.GetScene()
    dependants = [*displays_of(node), node.GetStorageNode()]
    if node.IsA("vtkMRMLTransformNode"):  # its display has a colour map of its own
        maps = filter(None, (display.GetColorNode() for display in displays_of(node)))
        dependants += [one for one in maps if not one.GetSingletonTag()]
    scene.RemoveNode(node)
    for dependant in dependants:
        if dependant and dependant.GetScene():  # the application's logics may have done it already
            scene.RemoveNode(dependant)


def ancestors_of(node: Node) -> Iterator[Node]:
    """The transforms above a node, nearest first."""
    while node := node.GetParentTransformNode():
        yield node


@contextmanager
def modifying(node: Node) -> Iterator[Node]:
    """Observers hear of all the changes at once."""
    was_modifying = node.StartModify()
    try:
        yield node
    finally:
        node.EndModify(was_modifying)


def array_of(matrix: vtkMatrix4x4) -> np.ndarray:
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])


def matrix_of(array: np.ndarray) -> vtkMatrix4x4:
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(array.ravel().tolist())
    return matrix
