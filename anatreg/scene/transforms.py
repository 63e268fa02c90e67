"""A warp as Slicer holds it."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform, vtkGeneralTransform

from anatreg.errors import InputError
from anatreg.scene.nodes import Node
from anatreg.scene.translation import tr as _

if TYPE_CHECKING:
    from anatreg.transform.warp import Warp


def set_warp(node: Node, warp: "Warp") -> None:
    """The node then takes moving data to the fixed side.

    Slicer's own reader builds it from the file that `Result.save` would write, so the two cannot differ. It holds an
    oriented B-spline and an affine map from-parent, the only direction that other tools can read once it is saved.
    """
    from anatreg.files.transforms import to_itk  # it brings in torch

    reader = slicer.vtkMRMLTransformStorageNode()
    with tempfile.TemporaryDirectory() as folder:
        reader.SetFileName(str(Path(folder) / "transform.h5"))
        sitk.WriteTransform(to_itk(warp), reader.GetFileName())
        if not reader.ReadData(node):
            raise OSError(f"Slicer could not read the transform back from {folder}.")


def itk_transform_of(node: Node) -> sitk.Transform:
    """As Slicer saves it: from fixed to moving, in LPS."""
    writer = slicer.vtkMRMLTransformStorageNode()
    with tempfile.TemporaryDirectory() as folder:
        writer.SetFileName(str(Path(folder) / "transform.h5"))
        if not writer.WriteData(node):
            raise OSError(f"Slicer could not write the transform to {folder}.")
        return sitk.ReadTransform(writer.GetFileName())


def warp_of(transform: sitk.Transform) -> "Warp":
    from anatreg.files.transforms import from_itk  # it brings in torch
    from anatreg.transform.warp import Warp

    if not isinstance(warp := from_itk(transform), Warp):
        raise InputError(_("This result's transform was changed by hand. Register again."))
    return warp


def set_inverse(node: Node, original: Node) -> None:
    node.CopyContent(original)
    node.Inverse()


def to_world(node: Node) -> vtkAbstractTransform:
    """From a node's own coordinates, through all of its parents."""
    return node_to_world(node.GetParentTransformNode())


def through(transform: vtkAbstractTransform, points: np.ndarray) -> np.ndarray:
    """For a few points (..., 3)."""
    mapped = [transform.TransformDoublePoint(point) for point in np.reshape(points, (-1, 3)).tolist()]
    return np.reshape(mapped, np.shape(points))


def node_to_world(transform_node: Node | None) -> vtkAbstractTransform:
    """What a transform node and its parents do together; the identity for None."""
    transform = vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(transform_node, None, transform)
    return transform
