"""A piece of anatomy as the user gave it."""

from dataclasses import dataclass

import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

FEWEST_POINTS = 4  # that span a volume


@dataclass(frozen=True)
class Structure:
    """One checked input, in LPS. `data` is never shared with the caller's own object."""

    name: str  # the file or node, for messages
    data: sitk.Image | vtkPolyData  # a uint8 mask of 0 and 1; or polygons, polylines or bare points
    notes: tuple[str, ...] = ()  # what was left out of the input
    label: str = ""  # its value in the label map that it came from
