"""Tells a ticked liver from the vessels beside it, by the moments of its voxels, which cost next to nothing."""

import numpy as np

from anatreg.files.segments import Segment
from anatreg.scene.label_images import LABELMAP, ijk_to_ras, placement_of
from anatreg.scene.label_summary import summarise
from anatreg.scene.nodes import Node
from anatreg.scene.selection import Selection

ELLIPSOID = 4 / 3 * np.pi * 5**1.5  # its volume, over the product of its three standard deviations
LEAST_FILL = 0.35  # of that ellipsoid; a tree or an arch fills far less
LEAST_WIDTH = 0.25  # over its length; a straight aorta fills its ellipsoid, but is slender
LEAST_VOLUME = 50_000  # cubic mm; a stub of a vessel is round too


def is_solid(selection: Selection) -> bool:
    """Whether it has segments, and all are solid organs."""
    return bool(selection.segments) and all(_is_solid_organ(selection.node, one) for one in selection.segments)


def without_solid_organs(selection: Selection) -> Selection:
    """All of it if nothing else would remain."""
    if len(selection.segments) < 2:
        return selection
    rest = tuple(one for one in selection.segments if not _is_solid_organ(selection.node, one))
    return Selection(selection.node, rest or selection.segments)


def _is_solid_organ(node: Node, segment: Segment) -> bool:
    is_label_map = node.IsA("vtkMRMLLabelMapVolumeNode")
    if is_label_map:
        image = node.GetImageData()
    else:
        image = node.GetSegmentation().GetSegment(segment.identifier).GetRepresentation(LABELMAP)
    if not (image and (summary := summarise(image, segment.label)).count):
        return False
    spacing = np.linalg.norm((ijk_to_ras(node) if is_label_map else placement_of(image))[:3, :3], axis=0)
    volume, spread = summary.count * spacing.prod(), summary.spread * spacing
    is_full = volume > max(LEAST_VOLUME, LEAST_FILL * ELLIPSOID * spread.prod())
    return bool(is_full and spread.min() > LEAST_WIDTH * spread.max())
