"""A transform node as the start of a registration."""

import numpy as np
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from anatreg.errors import InputError
from anatreg.scene.handedness import mirrors
from anatreg.scene.nodes import Node, ancestors_of, array_of
from anatreg.scene.transforms import node_to_world


def remaining_matrix(start: Node, moving: Node) -> np.ndarray:
    """(4, 4), in world RAS, from moving to fixed: what `start` and its parents do that `moving` is not yet under."""
    if not start.IsA("vtkMRMLTransformNode"):
        raise InputError(f"{start.GetName()} is not a transform, so the registration cannot start from it.")
    if start.GetScene() is None:
        raise InputError(f"{start.GetName()} is not in the scene.")
    shared = _shared_ancestor(start, moving)
    if not start.IsLinear():
        raise InputError(f"{start.GetName()} bends space, but a registration can only start from a linear transform.")
    if shared is start:
        return np.eye(4)
    if not start.IsTransformToWorldLinear():
        raise InputError(
            f"{start.GetName()} is under a transform that bends space, but a registration can only start from a "
            "linear transform."
        )
    matrix = _matrix_to_world(start)
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError(f"{start.GetName()} flattens space, so the registration cannot start from it.")
    return matrix @ np.linalg.inv(_matrix_to_world(shared)) if shared else matrix


def has_mirrored(start: Node, moving: Node) -> bool:
    """Whether the part of `start` that `moving` is already under is the start's mirror."""
    return mirrors(node_to_world(start)) and mirrors(node_to_world(_shared_ancestor(start, moving)))


def _shared_ancestor(start: Node, moving: Node) -> Node | None:
    applied = list(ancestors_of(moving))
    return next((one for one in (start, *ancestors_of(start)) if one in applied), None)


def _matrix_to_world(transform: Node) -> np.ndarray:
    transform.GetMatrixTransformToWorld(matrix := vtkMatrix4x4())
    return array_of(matrix)
